"""Outliers. Anything that shows one patient needs `with_patients`, and so do the published methods' rankings."""

from collections.abc import Iterator

from survcore.analysis import steps
from survcore.figures.outliers import histogram_figure, overview_figure
from survcore.outliers import Dbht, ranked_table
from survcore.outliers.outcomes.flags import FALSE_DISCOVERY_RATE
from survcore.report.blocks import Block, Chart, Method, Table, Text
from survcore.report.request import Request

LISTED = 20
CAUTION = "Someone always comes first, and even a flag is a reason to check the record, not to remove it."


def how_to_read(test: Dbht, row: int) -> str:
    rank, low, high = test.table[["dbht_rank", "dbht_rank_low", "dbht_rank_high"]].iloc[row]
    noise = "" if low == high else f" ({low:,} to {high:,} by resampling noise)"
    return (
        "The further blue lies to the right of red, the better a Cox model orders the cohort (C) without this "
        f"patient. Rank by this bootstrap test (DBHT): {rank:,} of {len(test.table):,}{noise}."
    )


def chapter(request: Request) -> Iterator[Block]:
    found = request.get(steps.outlier_ranking(request.analysis), 0, 0.2 if request.with_patients else 1)
    yield Text(found.finding, "finding")
    if len(found.values.wrong):
        yield Text(
            f"{found.values.finding} Curves and models use values as typed, unless the patient is excluded.", "warning"
        )
    yield from map(Text, found.values.notes)
    yield Method(
        "Predictors were screened for impossible and contradictory values. Outcomes were screened under an additive "
        "Cox model, on predictions that left each patient out, at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%}."
    )
    if request.with_patients:
        yield from _patients(request)


def _patients(request: Request) -> Iterator[Block]:
    analysis = request.analysis
    cohort, scale = analysis.cohort, analysis.time_scale.as_recorded
    found, test = request.get(steps.outlier_ranking(analysis)), request.get(steps.dual_bootstrap(analysis), 0.2, 1)
    top = ranked_table(found, cohort, scale, found.order[: max(LISTED, found.table["flagged"].sum())])
    yield Text(CAUTION)
    yield Table("Most unusual", top.join(test.table["dbht_rank"].rename("DBHT rank")).reset_index(drop=True))
    title = "Predicted risk and outcome. A patient far off the scale is drawn at its edge"
    yield Chart("outlier-overview", overview_figure(found, cohort, scale), title)
    first = int(found.order[0])
    yield Chart("outlier-histograms", histogram_figure(test, cohort, first), "DBHT for the most unusual patient")
    yield from map(Text, (how_to_read(test, first), *test.notes))
    yield Method(
        f"Patients were also ranked by the dual bootstrap hypothesis test, DBHT {{}} ({test.n_bootstrap:,} samples a "
        "side).",
        (
            "Pinto JD, Carvalho AM, Vinga S. Outlier detection in Cox proportional hazards models based on the "
            "concordance c-index. MOD 2015.",
        ),
    )
