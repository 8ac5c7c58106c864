"""Outliers. Anything that names a patient needs `with_patients`."""

from collections.abc import Iterator

from survcore.analysis import steps
from survcore.figures.outliers import histogram_figure, overview_figure, statistic_figure
from survcore.outliers import Dbht, Ranking, ranked_table
from survcore.outliers.outcomes.flags import FALSE_DISCOVERY_RATE
from survcore.report.blocks import Block, Chart, Method, Table, Text
from survcore.report.request import Request

LISTED = 20
CAUTION = "Someone always comes first, and even a flag is a reason to check the record, not to remove it."
HISTOGRAMS = "The further blue lies to the right of red, the better a Cox model orders the cohort (C) without this"
PINTO = (
    "Pinto JD, Carvalho AM, Vinga S. Outlier detection in Cox proportional hazards models based on the concordance "
    "c-index. MOD 2015."
)


def how_to_read(test: Dbht, row: int) -> str:
    rank, low, high = test.table[["dbht_rank", "dbht_rank_low", "dbht_rank_high"]].iloc[row]
    noise = "" if low == high else f" ({low:,} to {high:,} by resampling noise)"
    return f"{HISTOGRAMS} patient. Rank by this bootstrap test (DBHT): {rank:,} of {len(test.table):,}{noise}."


def dbht_verdict(test: Dbht, row: int) -> str:
    """The statistic, and how sure the rank is."""
    low, high = test.table[["dbht_rank_low", "dbht_rank_high"]].iloc[row]
    sure = "would seldom move this rank" if low == high else f"could rank it {low:,} to {high:,}"
    return f"DBHT statistic {test.table['dbht_statistic'][row]:.1f}. Other resamples {sure}."


def chapter(request: Request) -> Iterator[Block]:
    found = request.get(steps.outlier_ranking(request.analysis), 0, 0.2)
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
    test = request.get(steps.dual_bootstrap(request.analysis), 0.2, 1)
    if request.with_patients:
        yield from _patients(request, found, test)
    yield from _dbht(test)


def _patients(request: Request, found: Ranking, test: Dbht) -> Iterator[Block]:
    cohort, scale = request.analysis.cohort, request.analysis.time_scale.as_recorded
    top = ranked_table(found, cohort, scale, found.order[: max(LISTED, found.table["flagged"].sum())])
    yield Text(CAUTION)
    yield Table("Most unusual", top.join(test.table["dbht_rank"].rename("DBHT rank")).reset_index(drop=True))
    title = "Predicted risk and outcome. A patient far off the scale is drawn at its edge"
    yield Chart("outlier-overview", overview_figure(found, cohort, scale), title)
    yield Text(f"DBHT, below, ranks patient {cohort.ids[test.order[0]]} first. {dbht_verdict(test, test.order[0])}")
    yield from map(Text, test.notes)


def _dbht(test: Dbht) -> Iterator[Block]:
    """It names nobody."""
    first = int(test.order[0])
    highest, typical = test.table["dbht_statistic"][[first, test.typical_row]]
    yield Text("Dual bootstrap hypothesis test (DBHT)", "heading")
    yield Text(
        "For each record, DBHT compares a Cox model's concordance (C) in bootstrap samples without the record "
        f"(antidote) and with it (poison). Its statistic is {highest:.1f} for the most unusual of the "
        f"{len(test.table):,} records, and {typical:.1f} for a typical one. It grows with the number of samples, so it "
        "ranks records and does not show that any is an outlier."
    )
    yield Chart("dbht-statistics", statistic_figure(test), "DBHT's statistic in all records")
    histograms = histogram_figure(test, first, "The most unusual record")
    yield Chart("outlier-histograms", histograms, "Antidote and poison samples")
    yield Text(f"{HISTOGRAMS} record.")
    yield Method(
        f"Patients were also ranked by the dual bootstrap hypothesis test, DBHT {{}} ({test.n_bootstrap:,} samples a "
        "side).",
        (PINTO,),
    )
