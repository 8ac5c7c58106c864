"""Outliers and the decisions about them. Anything that shows one patient needs `with_patients`."""

import pandas as pd

from survcore.analysis import Analysis
from survcore.cohort.wording import p_value
from survcore.evaluation.exclusions import ExclusionComparison
from survcore.figures.outliers import histogram_figure, overview_figure
from survcore.outliers import Outliers, ranked_table
from survcore.report.blocks import Block, Chart, Table, Text

LISTED = 20
BY_CONSTRUCTION = (
    "C rises by construction when the patients who fit worst are left out. That is no "
    "evidence of a better model. Exclude only records that you know to be wrong, and report both results."
)


def exclusion_label(analysis: Analysis) -> list[Block]:
    if not (count := len(analysis.applied_exclusions)):
        return []
    return [
        Text(
            f"After exclusions: {count:,} of {len(analysis.cohort):,} patients were excluded in outlier review. "
            "Leaving out patients who fit badly raises scores by construction.",
            "warning",
        )
    ]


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


def decisions(analysis: Analysis, with_patients: bool) -> list[Block]:
    if not analysis.reviews:
        return [Text("No review decisions were recorded.")]
    rows = [(patient, decision.capitalize(), note) for patient, (decision, note) in analysis.reviews.items()]
    table = pd.DataFrame(rows, columns=["Patient ID", "Decision", "Note"])
    counts = table["Decision"].value_counts().reset_index(name="Patients")
    return [Text("Decisions so far", "heading"), Table("Review decisions", table if with_patients else counts, table)]


def comparison(found: ExclusionComparison) -> list[Block]:
    names = ["Predictor", "Everyone", "After exclusions"]
    return [
        Text(found.finding, "finding"),
        Text(BY_CONSTRUCTION, "warning"),
        Table("With and without the excluded", found.table.set_axis(names, axis=1)),
        Text("Hazard ratios, with 95% limits. That of a number is for one unit of it."),
        *map(Text, dict.fromkeys(found.before.notes + found.after.notes)),
    ]
