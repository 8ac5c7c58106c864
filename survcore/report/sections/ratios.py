"""Hazard ratios: the model's table, its splines, and the chapter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import Settings, steps
from survcore.analysis.steps.modelling import SideBySide
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, p_clause, p_value, percent
from survcore.figures.ratios import forest_figure, spline_figure
from survcore.regression.cox_model import EVENTS_PER_COEFFICIENT, EVENTS_PER_DEGREE
from survcore.regression.estimates import INFINITE, LATE
from survcore.regression.hazard_ratios import NO_SHARED_TIME, HazardRatios, ratio_text
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text
from survcore.report.sections import over_time
from survcore.report.sections.ratio_rows import comparisons, competes, row_names
from survcore.runtime import InputError
from survcore.stats.risk_sets import curve_start

MOST_PLOTTED = 40
MOST_MOVES = 3
NOTABLE_MOVE = 0.2  # of the distance from a log ratio to its limit


def equation(models: SideBySide, times: np.ndarray, scale: TimeScale) -> list[Block]:
    """With competing events only Fine and Gray's model gives an absolute risk from one equation."""
    found = models.fine_gray or models.adjusted
    sample, terms = found.sample, found.coefficients
    if sample.outcome.competing is not None and models.fine_gray is None:
        return [Text(NO_SHARED_TIME, "finding")]
    if found.table["p"].isna().all():
        return [Text("This model has no equation, since none of its ratios can be estimated.", "finding")]
    hidden = {(row.predictor, row.level) for row in sample.comparisons.rows}
    hidden -= {(row.predictor, row.level) for row in found.rows}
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

    start = curve_start(sample.outcome)
    headers = [f"At {scale.format(time)}{scale.condition(start)}" for time in times]
    baseline = found.baseline_survival(times).set_axis(headers, axis=1).iloc[models.shown_strata]
    heading = "One minus baseline risk" if models.fine_gray else "Baseline survival"
    baseline = baseline.rename_axis(heading).reset_index()
    percents = baseline.assign(**{name: [percent(v, 2) for v in baseline[name]] for name in baseline.columns[1:]})
    what = "one minus their absolute risk, by Fine and Gray's model," if models.fine_gray else "their survival"
    caveats = [
        "A reference level adds nothing.",
        "For a curve, read its height from the natural cubic spline through its rows, straight beyond them."
        * bool(sample.comparisons.splines),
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


def finding(found: HazardRatios) -> Text:
    """It names only what survives a correction for the number of predictors."""
    tests, hazard = found.tests.dropna(), "the cause-specific hazard" if competes(found) else "the hazard"
    if tests.empty:
        return Text("No hazard ratio can be estimated from these predictors. The notes below say why.", "finding")
    size = f"{count(found.n_events, 'event')} for {count(found.n_coefficients, 'coefficient')}"
    if found.too_large and not found.related and not found.p < 0.01:
        room = found.n_events // EVENTS_PER_COEFFICIENT
        advice = f" Choose {room:,} or fewer, on what was known beforehand." if room else ""
        return Text(
            f"This model is too large for the data ({size}), and could miss even a strong effect.{advice}", "finding"
        )
    curves = f", with a curve for {listing(found.bending)}" if found.bending else ""
    if found.n_events < EVENTS_PER_DEGREE * found.n_coefficients:
        curves += f"; but the model is too large for the data ({size})"
    if len(tests) == 1:
        verb, p = "is" if found.related else "is not clearly", (found.curved or found).tests[tests.index[0]]
        return Text(f"{tests.index[0]} {verb} related to {hazard} ({p_clause(p)}){curves}.", "finding")
    if found.related:
        verb = "is" if len(found.related) == 1 else "are"
        words = f"{listing(found.related)} {verb} clearly related to {hazard}, adjusted for the rest{curves}."
        return Text(words, "finding")
    if (p := (found.curved or found).p) < 0.01:
        return Text(
            f"Together the predictors are related to {hazard} ({p_clause(p)}), but none stands out once adjusted for "
            f"the others{curves}.",
            "finding",
        )
    return Text(
        f"No predictor is clearly related to {hazard}, allowing for the {len(tests):,} tested{curves}.", "finding"
    )


def bends(found: HazardRatios) -> list[Block]:
    """Where a straight line fails: a warning, and the other ratios with and without the curve."""
    if found.curved is None:
        return []
    names = listing(found.bending)
    words = f"A straight line clearly fails for {names}, so the ratios below may mislead."
    straight, curved = (model.table[~model.table["predictor"].isin(found.bending)] for model in (found, found.curved))
    if straight.empty:
        return [Text(words, "warning")]
    rows, before, after = row_names(found)[straight.index], ratio_text(straight), ratio_text(curved)
    with np.errstate(all="ignore"):
        logs = np.log([straight["hazard_ratio"], straight["upper"], curved["hazard_ratio"]])
        moves = np.nan_to_num(np.abs(logs[2] - logs[0]) / (logs[1] - logs[0]))
    moved = [
        f"from {before[row].split(' (')[0]} to {after[row].split(' (')[0]} for {rows.iloc[row]}"
        for row in np.argsort(-moves)[:MOST_MOVES]
        if moves[row] > NOTABLE_MOVE
    ]
    change = f"the ratio goes {'; '.join(moved)}" if moved else "the other ratios hardly move"
    return [
        Text(f"{words} With curves, {change}.", "warning"),
        Text("The other ratios, with curves", "heading"),
        Table("Ratios with curves", pd.DataFrame({"Predictor": rows, "Straight lines": before, "Curves": after})),
    ]


def hazard_ratios(models: SideBySide, scale: TimeScale) -> list[Block]:
    """What follows the `finding`."""
    found = models.adjusted
    table, names, bent = found.table, row_names(found), bends(found)
    plotted = table[table["reason"] == ""].nsmallest(MOST_PLOTTED, "p").sort_index()
    title = f"{'Cause-specific hazard' if competes(found) else 'Hazard'} ratio, with 95% limits"
    blocks = bent[:1]
    if len(plotted):
        figure = forest_figure(list(names[plotted.index]), plotted, title)
        blocks.append(Chart("hazard-ratios", figure, "Adjusted hazard ratios"))
    blocks += [Text(_legend(found, len(table))), _table(models, scale), *map(Text, _explanations(models))]
    if len(table) < len(found.sample.comparisons.rows):
        blocks.append(Text(f"Levels of under {SMALLEST_SHARED} patients are in the model, but are not shown."))
    blocks += [Text(note, "info") for note in found.notes]
    return [*blocks, *over_time.proportional_hazards(found), *_splines(found), *bent[1:]]


def unused_units(found: HazardRatios, settings: Settings) -> list[Block]:
    numbers = found.table.loc[found.table["level"] == "", "predictor"].tolist()
    unused = [name for name in settings.per if name not in numbers]
    words = f"The unit given for {listing(unused)} is not used: only a number with a straight-line effect has one."
    return [Text(words, "info")] if unused else []


def _legend(found: HazardRatios, n_rows: int) -> str:
    strata = f", stratified by {listing(found.sample.stratified_by)}" if found.sample.stratified_by else ""
    strata += ", with gaps imputed" * bool(found.sample.gaps)
    cut = f" The plot shows the {MOST_PLOTTED} with the smallest p." if n_rows > MOST_PLOTTED else ""
    means = "a higher rate of the event" if competes(found) else "that the event comes sooner"
    return (
        f"One Cox model of {count(found.n_patients, 'patient')} with {count(found.n_events, 'event')}{strata}. A ratio "
        f"above 1 means {means}.{cut}"
    )


def _table(models: SideBySide, scale: TimeScale) -> Table:
    found, table = models.adjusted, models.adjusted.table
    kind = " cause-specific" * competes(found)
    sides = {f"Unadjusted{kind}": models.unadjusted.loc[table.index], f"Adjusted{kind}": table}
    if models.fine_gray is not None:
        sides["Adjusted Fine-Gray"] = models.fine_gray.table
    starts = {"Adjusted Fine-Gray": models.fine_gray.start} if models.fine_gray else {}
    rows = found.rows
    shown = pd.DataFrame({"Predictor": table["predictor"], "Comparison": comparisons(found)})
    shown.loc[table["predictor"].isin(found.bending), "Comparison"] += " (a straight line fails)"
    exact = shown.assign(Patients=[row.patients for row in rows], Events=[row.events for row in rows])
    for name, side in sides.items():
        given = scale.condition(starts.get(name, 0))
        shown[f"{name} ratio (95% limits){given}"] = ratio_text(side)
        if side is table:
            shown["p"] = table["p"].map(p_value)
        headers = [f"{name} ratio{given}", f"{name} lower limit", f"{name} upper limit", f"{name} p"]
        exact[headers] = side[["hazard_ratio", "lower", "upper", "p"]]
    overall = table["predictor"].map(found.tests)
    several, first = table["predictor"].duplicated(keep=False), ~table["predictor"].duplicated()
    if several.any():
        shown.insert(5, "Overall p", overall.map(p_value).where(several & first, ""))
    exact = exact.assign(
        **{"Overall p": overall, "Proportional hazards p": table["ph_p"], "Not estimable because": table["reason"]}
    )
    return Table("Hazard ratios", shown, exact)


def _explanations(models: SideBySide) -> Iterator[str]:
    found = models.adjusted
    tests, who = found.tests.dropna(), ", in the patients who have a value" * bool(found.sample.gaps)
    overall = " Overall p tests all of a predictor's rows together." * (not found.table["predictor"].is_unique)
    yield f"An unadjusted ratio is from a model of that predictor alone{who}.{overall}"
    if (tests < 0.05).sum() > len(found.related):
        yield (
            f"Among {len(tests):,} predictors a p under 0.05 may come by chance, so the opening sentence names only "
            "those that pass Holm's correction. A comparison that you planned beforehand needs no such correction."
        )
    if (found.table["reason"] == INFINITE).any():
        yield "Where a group has no events its ratio cannot be estimated, but a likelihood-ratio test still gives p."
    if models.fine_gray is not None:
        yield (
            "A cause-specific ratio compares the rate of the event in those still free of both events. Fine and Gray's "
            "says whether the absolute risk is higher, which also depends on the competing event."
        )
        if len(late := row_names(found)[models.fine_gray.table["reason"] == LATE]):
            yield f"Fine and Gray's ratio is not estimable for {listing(late)}, because {LATE}."
    elif competes(found):
        yield NO_SHARED_TIME


def _splines(found: HazardRatios) -> Iterator[Block]:
    for place, name in enumerate(found.sample.comparisons.splines):
        row = found.table[found.table["predictor"] == name].iloc[0]
        if not row["reason"]:
            bend, curve = found.bend_p(name), found.curve(name)
            verb = "bends" if bend < 0.05 else "does not clearly depart from a straight line"
            yield Text(f"The effect of {name} {verb} ({p_clause(bend)}). Shading shows 95% limits.", "finding")
            yield Chart(f"spline-{place}", spline_figure(curve, row["reference"]), f"Hazard ratio by {name}")
            exact = curve.reset_index().set_axis([name, "Hazard ratio", "Lower limit", "Upper limit"], axis=1)
            yield Table(f"Curved effect {place + 1}", pd.DataFrame(), exact)


def chapter(request: Request) -> Iterator[Block]:
    analysis = request.analysis
    models = request.shown(request.get(steps.side_by_side(analysis), 0, 0.6))
    found = models.adjusted
    yield finding(found)
    yield from hazard_ratios(models, request.scale)
    yield from unused_units(found, analysis.settings)
    yield from _methods(models)
    if found.changing:
        yield Text("Effects over time", "heading")
        try:
            periods = request.get(steps.ratios_over_time(analysis), 0.6, 0.8)
            yield from over_time.by_period(found, periods, request.scale)
        except InputError as error:
            yield Text(str(error), "info")
    yield Text("The model's equation", "heading")
    yield from equation(models, steps.tabulated_times(analysis), request.scale)


def _methods(models: SideBySide) -> Iterator[Method]:
    sample = models.adjusted.sample
    kind = "Cause-specific hazard" if competes(models.adjusted) else "Hazard"
    strata = f", stratified by {listing(sample.stratified_by)}," if sample.stratified_by else ""
    yield Method(
        f"{kind} ratios are from a Cox model {{}}{strata} with Efron's ties, checked for proportional hazards on "
        "Schoenfeld residuals {}. Predictors were called related after Holm's correction.",
        (
            "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.",
            "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
            "Biometrika 1994;81:515-26.",
        ),
    )
    if len(models.adjusted.linearity):
        bending = models.adjusted.bending
        failed = f" It failed for {listing(bending)}, so proportional hazards were checked with splines." * bool(
            bending
        )
        yield Method(f"Each number's straight line was tested against a natural cubic spline.{failed}")
    if sample.comparisons.splines:
        yield Method(
            f"Natural cubic splines with up to four knots were used for {listing(sample.comparisons.splines)}."
        )
    if models.fine_gray:
        yield Method(
            "Subdistribution hazard ratios are from Fine and Gray's model {}, with robust limits. Its weights were "
            "estimated within classes of any predictors on which entry or censoring depended, if that moved a ratio by "
            "a third of its standard error.",
            (
                "Fine JP, Gray RJ. A proportional hazards model for the subdistribution of a competing risk. "
                "J Am Stat Assoc 1999;94:496-509.",
            ),
        )
    if sample.gaps:
        clues = ", the strata" * bool(sample.stratified_by) + ", the entry time" * (sample.outcome.entry is not None)
        yield Method(
            f"For these ratios, missing predictors were imputed {len(sample.donors)} times by chained equations with "
            "predictive mean matching on bootstrap samples, for numbers and categories alike. The imputation model "
            f"held the other predictors{clues}, and for each kind of event its indicator and the patient's cumulative "
            "hazard from a Cox model of those predictors, which extends the advice of White and Royston {}. Estimates "
            "were pooled by Rubin's rules.",
            ("White IR, Royston P. Imputing missing covariate values for the Cox model. Stat Med 2009;28:1982-98.",),
        )
    if sample.n_left_out:
        yield Method(f"These ratios leave out {count(sample.n_left_out, 'patient')} with missing values.")
