"""Outliers. Anything that shows one patient needs `with_patients`."""

from collections.abc import Iterator

import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.cohort.wording import p_value
from survcore.figures.outliers import histogram_figure, overview_figure
from survcore.outliers import Outliers, ranked_table
from survcore.report.blocks import Block, Chart, Method, Table, Text
from survcore.report.request import Request

LISTED = 20


def ranking(analysis: Analysis, found: Outliers, with_patients: bool) -> list[Block]:
    cohort, scale = analysis.cohort, analysis.time_scale
    blocks: list[Block] = [Text(found.finding, "finding"), *map(Text, found.notes)]
    if found.ph_warning:
        blocks.append(Text(found.ph_warning, "warning"))
    if not with_patients:
        return blocks
    top = ranked_table(found, cohort, scale, found.order[: max(LISTED, found.table["flagged"].sum())])
    shown = pd.DataFrame({
        "Rank": top["rank"], "Patient ID": top["id"], "Why": top["reason"], "Unusual values": top["unusual_values"],
        "Flagged": top["flagged"].map({True: "Yes", False: "No"}), "q": top["q_value"].map(p_value),
        "DBHT rank": dbht_ranks(top), "DBHT p": top["dbht_p"].map(p_value),
    })  # fmt: skip
    return [
        *blocks,
        Chart("outlier-overview", overview_figure(found, cohort, scale)),
        Table("Most unusual", shown),
        Chart("outlier-histograms", histogram_figure(found, cohort, int(found.order[0]))),
    ]


def dbht_ranks(table: pd.DataFrame) -> list[str]:
    """Each DBHT rank, with the range of ranks that Monte Carlo error cannot tell from it."""
    ranks = table[["dbht_rank", "dbht_rank_low", "dbht_rank_high"]].to_numpy()
    return [f"{rank:,}" if low == high else f"{rank:,} ({low:,}–{high:,})" for rank, low, high in ranks]


def chapter(request: Request) -> Iterator[Block]:
    yield from ranking(request.analysis, request.get(steps.outliers(request.analysis)), request.with_patients)
    yield Method(
        "Outliers were ranked by Survcore's combined score beside the dual bootstrap hypothesis test, DBHT {} "
        f"({request.analysis.settings.n_bootstrap:,} samples a side), and flagged at a false discovery rate of 10%.",
        (
            "Pinto JD, Carvalho AM, Vinga S. Outlier detection in Cox proportional hazards models based on the "
            "concordance c-index. MOD 2015.",
        ),
    )
