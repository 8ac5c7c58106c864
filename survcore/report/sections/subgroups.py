"""One hazard ratio within subgroups."""

from survcore.analysis import Analysis
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.wording import listing, p_clause, p_value
from survcore.describe.subgroups import SMALLEST_TESTED, USUAL_PREDICTORS, Subgroups
from survcore.describe.table_one import HIDDEN
from survcore.figures.ratios import forest_figure
from survcore.regression.checks import beyond_chance
from survcore.regression.hazard_ratios import ratio_text
from survcore.report.blocks import Block, Chart, Table, Text
from survcore.report.sections.ratio_rows import HEADERS


def subgroups(analysis: Analysis, found: Subgroups) -> list[Block]:
    label_of, cause_specific = analysis.settings.label_of, bool(analysis.analysed.n_competing)
    table, tests = found.table, found.interactions.dropna()
    effect = f"{label_of(found.treated)} against {label_of(found.reference)}"
    subject = f"The effect of {found.predictor} ({effect})"
    if tests.empty:
        return [Text(f"{subject} cannot be compared across subgroups of these predictors.", "finding")]
    if clear := beyond_chance(tests):
        verdict = f"differs by {listing(clear)}."
    else:
        among = f", allowing for the {len(tests)} predictors tested" if len(tests) > 1 else ""
        verdict = f"does not clearly differ between subgroups{among}."
    interaction, first = table["predictor"].map(found.interactions), ~table["predictor"].duplicated()
    names = (table["predictor"] + ": ").where(table["predictor"] != "", "") + table["level"]
    notes = ("interaction " + interaction.map(p_clause)).where(first & interaction.notna(), "")
    ratio = "Cause-specific hazard ratio" if cause_specific else "Hazard ratio"
    exact = table.set_axis(["Predictor", "Subgroup", "Patients", "Events", ratio, *list(HEADERS.values())[1:]], axis=1)
    shown = exact.iloc[:, :4].assign(
        Predictor=table["predictor"].where(first, ""),
        Patients=table["patients"].map("{:,.0f}".format),
        Events=table["events"].map("{:,.0f}".format),
        **{
            f"{ratio} (95% limits)": ratio_text(table),
            "Interaction p": interaction.map(p_value).where(notes != "", ""),
        },
    )
    drawn = table["patients"].notna()
    shown.loc[~drawn, shown.columns[2:5]] = HIDDEN
    figure = forest_figure(list(names[drawn]), table[drawn], ratio, list(notes[drawn]), table["hazard_ratio"].iloc[0])
    cut = f" Only the first {USUAL_PREDICTORS} predictors are listed unless you choose others." * bool(found.n_unlisted)
    if not drawn.all():
        cut += (
            f" A level is hidden if either group has under {SMALLEST_SHARED} patients or events in it, or if it would "
            "give such a level away by subtraction. The tests are the same, and the dashboard and workbook show all."
        )
    return [
        Text(f"{subject} {verdict}", "finding"),
        Chart("subgroup-ratios", figure, f"{found.predictor}, {effect}, in subgroups"),
        Text(
            "Unadjusted ratios with 95% limits; the dashed line is that of all patients. Judge a difference by the "
            "interaction p, not by whether one subgroup's limits cross 1. Numbers are cut at their median. Patients "
            f"with no value are left out, and the test leaves out levels of under {SMALLEST_TESTED}.{cut}"
        ),
        Table("Subgroups", shown, exact.assign(**{"Interaction p": interaction})),
    ]
