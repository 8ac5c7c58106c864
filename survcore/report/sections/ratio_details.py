"""Hazard ratios over time and in subgroups, and the model's equation."""

import numpy as np
import pandas as pd

from survcore.analysis.steps.describing import SideBySide
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import listing, p_clause, p_value, percent, short_number
from survcore.describe.subgroups import USUAL_PREDICTORS, Subgroups
from survcore.figures.ratios import forest_figure, over_time_figure
from survcore.regression.checks import beyond_chance
from survcore.regression.ratios import HazardRatios, ratio_text
from survcore.report.blocks import Block, Chart, Table, Text
from survcore.stats.risk_sets import curve_start

MAX_CHANGING, MAX_LINES = 4, 6  # predictors drawn over time, and levels of each
_RATIO = {"hazard_ratio": "Hazard ratio", "lower": "Lower limit", "upper": "Upper limit", "p": "p"}


def competes(found: HazardRatios) -> bool:
    return found.sample.outcome.competing is not None


def comparisons(found: HazardRatios) -> pd.Series:
    """What each row of the table compares, such as "III vs I" or "per 10"."""
    return pd.Series([
        f"{row.level} vs {row.reference}" if row.level
        else row.pair or ("per unit" if row.unit == 1 else f"per {row.unit:,.10g}")
        for row in found.sample.comparisons.rows
    ])  # fmt: skip


def row_names(found: HazardRatios) -> pd.Series:
    compared = comparisons(found)
    return found.table["predictor"] + (": " + compared).where(compared != "per unit", "")


def _drift_tests(found: HazardRatios) -> pd.Series:
    return found.table.groupby("predictor", sort=False)["ph_p"].first()


def proportional_hazards(found: HazardRatios) -> list[Block]:
    if not found.changing:
        return [] if np.isnan(found.ph_p) else [Text(drift_finding(found).text)]
    return [
        Text(
            f"Hazards are not proportional, most clearly for {listing(found.changing)}. Read such a ratio as an "
            "average over follow-up, see its effect over time, or stratify by that predictor.",
            "warning",
        )
    ]


def drift_finding(found: HazardRatios) -> Text:
    if found.changing:
        return Text(f"Effects change over time, most clearly for {listing(found.changing)}.", "finding")
    if np.isnan(found.ph_p):
        return Text("These events cannot show whether an effect changes over time.", "finding")
    doubt = ", but the change is slight or rests on few events" if found.ph_p < 0.05 else ""
    return Text(
        f"There is no clear sign that effects change over time (global {p_clause(found.ph_p)}{doubt}).", "finding"
    )


def drift_table(found: HazardRatios) -> Table:
    exact = pd.concat([_drift_tests(found), pd.Series({"All together": found.ph_p})])
    exact = exact.rename_axis("Predictor").reset_index(name="p for a change over time")
    return Table("Proportional hazards", exact.assign(**{exact.columns[1]: exact.iloc[:, 1].map(p_value)}), exact)


def over_time(found: HazardRatios, periods: pd.DataFrame, scale: TimeScale, with_patients: bool = True) -> list[Block]:
    names = found.changing[:MAX_CHANGING]
    periods = periods[periods["predictor"].isin(names) & (found.shareable | with_patients)[periods.index]]
    periods = periods.assign(name=row_names(found), comparison=comparisons(found)).sort_index(kind="stable")
    blocks: list[Block] = []
    for place, name in enumerate(names):
        own = periods[(periods["predictor"] == name)]
        own = own.loc[own.index.unique()[:MAX_LINES]]
        if own["p"].notna().any():
            figure = over_time_figure(own, own["name"], scale)
            blocks.append(Chart(f"over-time-{place}", figure, f"Hazard ratio of {name} over time"))
    first = pd.DataFrame({"Predictor": periods["predictor"], "Comparison": periods["comparison"]})
    start, end = scale.show(periods[["start", "end"]].to_numpy().T)
    spans = [f"{short_number(a)} to {short_number(b)}" for a, b in zip(start, end, strict=True)]
    shown = first.assign(**{f"Period ({scale.name})": spans, "Hazard ratio (95% limits)": ratio_text(periods)})
    exact = first.assign(**{f"From ({scale.name})": start, f"To ({scale.name})": end})
    exact[list(_RATIO.values())] = periods[list(_RATIO)].to_numpy()
    empty = " A ratio is not estimable if a group had no events then." * bool(periods["p"].isna().any())
    return [
        *blocks,
        Text(f"The same model, fitted to each period alone. Periods have about equal numbers of events.{empty}"),
        Table("Hazard ratios over time", shown, exact),
    ]


def subgroups(found: Subgroups, cause_specific: bool) -> list[Block]:
    table, tests, effect = found.table, found.interactions.dropna(), f"{found.treated} against {found.reference}"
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
    exact = table.set_axis(["Predictor", "Subgroup", "Patients", "Events", ratio, *list(_RATIO.values())[1:]], axis=1)
    shown = exact.iloc[:, :4].assign(
        Predictor=table["predictor"].where(first, ""),
        Patients=table["patients"].map("{:,}".format),
        Events=table["events"].map("{:,}".format),
        **{
            f"{ratio} (95% limits)": ratio_text(table),
            "Interaction p": interaction.map(p_value).where(notes != "", ""),
        },
    )
    figure = forest_figure(list(names), table, ratio, list(notes), table["hazard_ratio"].iloc[0])
    cut = f" Only the first {USUAL_PREDICTORS} predictors are listed unless you choose others." * bool(found.n_unlisted)
    return [
        Text(f"{subject} {verdict}", "finding"),
        Chart("subgroup-ratios", figure, f"{found.predictor}, {effect}, in subgroups"),
        Text(
            "Unadjusted ratios with 95% limits; the dashed line is that of all patients. Judge a difference by the "
            "interaction p, not by whether one subgroup's limits cross 1. Numbers are cut at their median. Patients "
            f"with no value, and subgroups of under {SMALLEST_SHARED}, are left out.{cut}"
        ),
        Table("Subgroups", shown, exact.assign(**{"Interaction p": interaction})),
    ]


def equation(models: SideBySide, times: np.ndarray, scale: TimeScale, with_patients: bool = True) -> list[Block]:
    """With competing events only Fine and Gray's model gives an absolute risk from one equation."""
    found = models.fine_gray or models.adjusted
    sample, terms = found.sample, found.coefficients
    if found.table["p"].isna().all():
        return [Text("This model has no equation, since none of its ratios can be estimated.", "finding")]
    hidden = set(map(tuple, found.table.loc[~(found.shareable | with_patients), ["predictor", "level"]].to_numpy()))
    terms = terms[[key not in hidden for key in zip(terms["predictor"], terms["level"], strict=True)]]
    references = found.table.groupby("predictor")["reference"].first()
    words = [
        f"{level}, against {centre:g}" if name in sample.comparisons.splines
        else f"if {level}, not {references[name]}" if level else f"× (value − {centre:g})"
        for name, level, centre in terms[["predictor", "level", "centre"]].to_numpy()
    ]  # fmt: skip
    exact = pd.DataFrame(
        {
            "Predictor": terms["predictor"],
            "Coefficient": terms["coefficient"],
            "Term": words,
            "Standard error": terms["se"],
        }
    )
    shown = exact.assign(**{name: exact[name].map(_digits) for name in ("Coefficient", "Standard error")})

    baseline = found.baseline_survival(times).set_axis([f"At {scale.format(t)}" for t in times], axis=1)
    if sample.strata is not None and not with_patients:
        baseline = baseline[np.bincount(sample.strata) >= SMALLEST_SHARED]
    heading = "One minus baseline risk" if models.fine_gray else "Baseline survival"
    baseline = baseline.rename_axis(heading).reset_index()
    percents = baseline.assign(**{name: [percent(v, 2) for v in baseline[name]] for name in baseline.columns[1:]})
    what = "one minus their absolute risk, by Fine and Gray's model," if models.fine_gray else "their survival"
    start = curve_start(sample.outcome)
    caveats = [
        "A reference level adds nothing.",
        "For a curve, read its height from the natural cubic spline through its rows, straight beyond them."
        * bool(sample.comparisons.splines),
        f"It is for those still free of the event at {scale.format(start)}." * bool(start),
        "It does not serve a patient in a level that has no coefficient here."
        * bool(hidden or terms["se"].isna().any()),
        "Nothing is shrunk, so check it on other patients before it is used.",
    ]
    return [
        Text(f"Add up a patient's terms: {what} is then the baseline to the power of exp(sum).", "finding"),
        Table("Coefficients", shown, exact),
        Table("Baseline survival", percents, baseline),
        Text(" ".join(filter(None, caveats))),
    ]


def _digits(value: float) -> str:
    return "not estimable" if np.isnan(value) else f"{value:z.5g}"
