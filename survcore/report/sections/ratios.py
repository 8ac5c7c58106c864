"""Hazard ratios: the whole model's table, one variable's effect, each predictor alone, and the model's equation."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis.steps import modelling
from survcore.analysis.steps.modelling import CoxSpec, SideBySide
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.wording import count, listing, p_clause, p_value, percent
from survcore.figures.ratios import MOST_PLOTTED, spline_figure
from survcore.regression.cox_model import EVENTS_PER_DEGREE, MAX_TERMS, CoxModel
from survcore.regression.design import product_name
from survcore.regression.estimates import LATE
from survcore.regression.hazard_ratios import HazardRatios, ratio_text
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, catalogued
from survcore.runtime import InputError

MODEL_SETTINGS = (*CoxSpec._fields, "per")
MOST_MOVES = 3
NOTABLE_MOVE = 0.2  # of the distance from a log ratio to its limit
MOST_LISTED = 40


@catalogued("hazard-ratios", "Hazard ratios", own=MODEL_SETTINGS)
def hazard_ratios(request: Request) -> Iterator[Block]:
    models = request.shown(request.get(modelling.side_by_side(request.analysis)))
    found = models.adjusted
    yield Text(finding(found), "finding")
    if found.curved:
        yield Text(_bend_warning(found, found.curved), "warning")
    for pair, p in zip(found.sample.design.interactions, found.interactions, strict=True):
        verb = "depend" if p < 0.05 else "do not clearly depend"
        if not np.isnan(p):
            yield Text(f"The effects of {listing(pair)} {verb} on each other (interaction {p_clause(p)}).", "info")
    if found.table["hazard_ratio"].notna().any():
        cut = f" The plot shows the {MOST_PLOTTED} with the smallest p." if len(found.table) > MOST_PLOTTED else ""
        yield Chart("hazard-ratios", found.plot(), f"Adjusted {found.kind.lower()} ratios", _legend(found) + cut)
    yield _table("Hazard ratios", request, models, " ".join(_explanations(models)))
    yield from (Text(note, "info") for note in found.notes)
    yield Text(proportionality(found), "warning" if found.changing else "aside")
    yield from _splines(found)
    yield from _methods(models)
    yield Method("Predictors were called related after Holm's correction.")


def finding(found: HazardRatios) -> str:
    """It names only what survives a correction for the number of predictors."""
    tests, hazard = found.tests.dropna(), f"the {found.kind.lower()}"
    if found.n_candidates:
        return (
            f"The lasso kept {len(found.tests):,} of {found.n_candidates:,} predictors. They were chosen on these "
            "outcomes, so their ratios are exaggerated, and their limits and p are no evidence of an effect."
        )
    if tests.empty:
        return "No hazard ratio can be estimated from these predictors. The notes below say why."
    size = f"too large for the data ({count(found.n_events, 'event')} for {count(found.n_coefficients, 'coefficient')})"
    if found.too_large and not found.related and not found.p < 0.01:
        return (
            f"This model is {size}, and could miss even a strong effect. Keep to one coefficient for every ten events, "
            "chosen on what was known beforehand."
        )
    curves = f", with a curve for {listing(found.bending)}" if found.bending else ""
    if found.n_events < EVENTS_PER_DEGREE * found.n_coefficients:
        curves += f"; but the model is {size}"
    best = found.curved or found
    if len(tests) == 1:
        verb = "is" if found.related else "is not clearly"
        return f"{tests.index[0]} {verb} related to {hazard} ({p_clause(best.tests[tests.index[0]])}){curves}."
    if found.related:
        verb = "is" if len(found.related) == 1 else "are"
        return f"{listing(found.related)} {verb} clearly related to {hazard}, adjusted for the rest{curves}."
    if best.p < 0.01:
        return (
            f"Together the predictors are related to {hazard} ({p_clause(best.p)}), but none stands out once adjusted "
            f"for the others{curves}."
        )
    return f"No predictor is clearly related to {hazard}, allowing for the {len(tests):,} tested{curves}."


def proportionality(found: HazardRatios) -> str:
    if found.changing:
        return (
            f"Hazards are not proportional: effects change over time, most clearly for {listing(found.changing)}. Such "
            "a ratio is an average over follow-up. Ratios by period, time ratios or strata allow for the change."
        )
    if np.isnan(found.ph_p):
        return "These events cannot show whether an effect changes over time."
    p = (found.curved or found).ph_p
    curves = f", with a curve for {listing(found.bending)}" if found.curved else ""
    doubt = ", but the change is slight or rests on few events" if p < 0.05 else ""
    return f"There is no clear sign that effects change over time{curves} (global {p_clause(p)}{doubt})."


def _bend_warning(found: HazardRatios, curved: HazardRatios) -> str:
    """Where a straight line fails, and how the other ratios move with its curve."""
    words = f"A straight line clearly fails for {listing(found.bending)}, so the ratios below may mislead."
    before, after = (model.table.set_index(model.names) for model in (found, curved))
    with np.errstate(all="ignore"):
        moves = np.log(after["hazard_ratio"] / before["hazard_ratio"]) / np.log(
            before["upper"] / before["hazard_ratio"]
        )
    moved = [
        f"from {before['hazard_ratio'][name]:.2f} to {after['hazard_ratio'][name]:.2f} for {name}"
        for name, move in moves.abs().nlargest(MOST_MOVES).items()
        if move > NOTABLE_MOVE
    ]
    return f"{words} With curves, " + (f"the ratio goes {'; '.join(moved)}." if moved else "no other ratio moves much.")


def _legend(found: HazardRatios) -> str:
    return f"{found.heading} A ratio above 1 means a higher rate of the event. Limits are 95%."


def _table(name: str, request: Request, models: SideBySide, note: str, only: str = "") -> Table:
    """Each kind of ratio side by side. For `only` one variable, the rows also have their counts."""
    found, table = models.adjusted, models.adjusted.table
    kind = "" if found.kind == "Hazard" else " cause-specific"
    adjusted = "Unadjusted" if only and len(found.tests) + len(found.sample.stratified_by) == 1 else "Adjusted"
    sides = {f"Unadjusted{kind}": (models.unadjusted.loc[table.index], 0.0), adjusted + kind: (table, 0.0)}
    if models.fine_gray:
        sides[f"{adjusted} Fine-Gray"] = models.fine_gray.table, models.fine_gray.start
    shown = pd.DataFrame({"Predictor": table["predictor"], "Comparison": [row.words for row in found.rows]})
    shown.loc[table["predictor"].isin(found.bending), "Comparison"] += " (a straight line fails)"
    exact = shown.copy()
    exact[["Events", "Patients"]] = [row.counts[0] for row in found.rows]
    if only:
        sizes = (row.counts[: 2 if only in found.sample.design.levels else 1] for row in found.rows)
        shown["Events/patients"] = [" vs ".join("{:,}/{:,}".format(*side) for side in each) for each in sizes]
    for title, (side, start) in sides.items():
        given = request.scale.condition(start)
        shown[f"{title} ratio (95% limits){given}"] = ratio_text(side)
        headers = [f"{title} ratio{given}", f"{title} lower limit", f"{title} upper limit", f"{title} p"]
        exact[headers] = side[["hazard_ratio", "lower", "upper", "p"]]
        if side is table:
            shown["p"] = table["p"].map(p_value)
            exact["Overall p"] = table["predictor"].map(found.tests)
            first_of_several = table["predictor"].duplicated(keep="last") & ~table["predictor"].duplicated()
            if first_of_several.any() and not only:
                shown["Overall p"] = exact["Overall p"].map(p_value).where(first_of_several, "")
    exact[["Proportional hazards p", "Not estimable because"]] = table[["ph_p", "reason"]]
    listed = (table["predictor"] == only) | (not only)
    title = f"{found.kind} ratios" + (f" for {only}" if only else "")
    return Table(name, shown[listed], exact[listed], title=title, note=f"{_legend(found)} {note}")


def _explanations(models: SideBySide) -> Iterator[str]:
    found = models.adjusted
    yield (
        "An unadjusted ratio is from a model of that predictor alone, in the patients who have a value. Any overall p "
        "tests all of a predictor's rows together. Only predictors that pass Holm's correction are called related; a "
        "comparison that was planned beforehand needs no such correction."
    )
    if len(found.table) < len(found.sample.rows):
        yield f"Levels of under {SMALLEST_SHARED} patients are in the model, but are not shown."
    if models.fine_gray:
        yield (
            "A cause-specific ratio compares the rate of the event in those still free of both events. Fine and Gray's "
            "says whether the absolute risk is higher, which also depends on the competing event."
        )
        if len(late := found.names[models.fine_gray.table["reason"] == LATE]):
            yield f"Fine and Gray's ratio is not estimable for {listing(late)}, because {LATE}."
    elif models.why_no_fine_gray:
        yield models.why_no_fine_gray


def _splines(found: HazardRatios) -> Iterator[Block]:
    """A curve for each spline, and for each level that it interacts with."""
    drawn = {(row.predictor, row.within): row for row in found.rows if row.predictor in found.sample.design.splines}
    for place, ((name, within), row) in enumerate(drawn.items()):
        if not found.estimates.reason(row.columns):
            bend, curve = found.bend_p(name), found.curve(name, row.at)
            verb = "bends" if bend < 0.05 else "does not clearly depart from a straight line"
            yield Text(f"The effect of {name} {verb} ({p_clause(bend)}).", "finding")
            title = f"{found.kind} ratio by {name}" + (f", if {within}" if within else "")
            note = f"{found.heading} Shading shows 95% limits."
            yield Chart(f"spline-{place}", spline_figure(curve, row.reference), title, note)
            exact = curve.reset_index().set_axis([name, "Hazard ratio", "Lower limit", "Upper limit"], axis=1)
            yield Table(f"Curved effect {place + 1}", pd.DataFrame(), exact, title=title)


def _methods(models: SideBySide) -> Iterator[Method]:
    found, sample = models.adjusted, models.adjusted.sample
    strata = f", stratified by {listing(sample.stratified_by)}," if sample.stratified_by else ""
    yield Method(
        f"{found.kind} ratios are from a Cox model {{}}{strata} with Efron's ties, checked for proportional hazards on "
        "Schoenfeld residuals {}.",
        (
            "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.",
            "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
            "Biometrika 1994;81:515-26.",
        ),
    )
    if found.n_candidates:
        yield Method(
            "Predictors were selected by the lasso {}, at the penalty of highest five-fold cross-validated partial "
            "likelihood, and were refitted without it for their ratios.",
            ("Tibshirani R. The lasso method for variable selection in the Cox model. Stat Med 1997;16:385-95.",),
        )
    if sample.is_split:
        yield Method(
            "Follow-up was divided into intervals, so that each value counted only while it held, and any repeated "
            "event counted each time {}.",
            ("Andersen PK, Gill RD. Cox's regression model for counting processes. Ann Stat 1982;10:1100-20.",),
        )
    if sample.outcome.is_sampled:
        yield Method(
            "Limits and Wald tests used the robust variance {}, to allow for weights or clustering.",
            (
                "Lin DY, Wei LJ. The robust inference for the Cox proportional hazards model. J Am Stat Assoc "
                "1989;84:1074-8.",
            ),
        )
    if len(found.interactions):
        yield Method(f"The model held the interaction {listing(found.interactions.index)}, with numbers as lines.")
    if len(found.linearity):
        failed = f" It failed for {listing(sorted(found.bending))}, so proportional hazards were checked with splines."
        yield Method(
            "Each number's straight line was tested against a natural cubic spline." + (failed if found.curved else "")
        )
    if sample.design.splines:
        yield Method(f"Natural cubic splines with up to four knots were used for {listing(sample.design.splines)}.")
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
    if sample.donors:
        yield Method(
            f"For these ratios, missing predictors were imputed {len(sample.donors)} times by chained equations with "
            "predictive mean matching on bootstrap samples, for numbers and categories alike. The imputation model "
            "held the other predictors, any strata, entry time and sampling weight, and for each kind of event its "
            "indicator and the patient's cumulative hazard from a Cox model of those predictors, which extends the "
            "advice of White and Royston {}. Estimates were pooled by Rubin's rules.",
            ("White IR, Royston P. Imputing missing covariate values for the Cox model. Stat Med 2009;28:1982-98.",),
        )


@catalogued("effect", "The main variable's hazard ratio", own=("group", *MODEL_SETTINGS))
def effect(request: Request) -> Iterator[Block]:
    """A trial leads with the unadjusted ratio, and is adjusted only for what its author chose."""
    analysis, settings = request.analysis, request.analysis.settings
    name, trial = str(settings.group), settings.paper == "trial"
    others = settings.terms or (() if trial else analysis.analysed.X)
    alone = settings.complete_cases or not len(others)  # then nothing is imputed
    plain = analysis.variant(terms=[name, *others], interactions=(), select=False, complete_cases=alone)
    models = request.shown(request.get(modelling.side_by_side(plain)))
    found = models.adjusted
    own = found.table[found.table["predictor"] == name]
    if own.empty:
        raise InputError(f"{name} has no ratio here: it divides the strata, or its levels are too rare to show.")
    adjusted_for = listing([*found.tests.index.drop(name), *found.sample.stratified_by])
    leading = models.unadjusted.loc[own.index] if trial else own
    names = found.names[own.index].str.replace(": per ", " per ")
    parts = zip(ratio_text(leading), names, leading["p"].map(p_clause), strict=True)
    kind = "adjusted" if adjusted_for and not trial else "unadjusted"
    estimates = "; ".join(f"{ratio} for {row} ({p})" for ratio, row, p in parts)
    yield Text(f"The {kind} {found.kind.lower()} ratio (95% limits) was {estimates}.", "lead")
    note = f"The test of proportional hazards for {name} has {p_clause(own['ph_p'].min())}."
    yield _table("Effect", request, models, f"Adjusted for {adjusted_for}. {note}" if adjusted_for else note, name)
    yield from (Text(note, "info") for note in found.notes)
    if name in found.changing + found.bending:
        yield Text(f"One ratio does not describe {name}: its effect bends, or changes over time.", "warning")
    yield from _methods(models)


@catalogued("univariable-ratios", "Each predictor alone", own=("terms", "per", "select"))
def univariable_ratios(request: Request) -> Iterator[Block]:
    if not request.analysis.settings.select:
        return
    found = request.get(modelling.univariable_ratios(request.analysis))
    table = found.table[[request.with_patients or found.rows[place].shareable for place in found.table.index]]
    shown = pd.DataFrame(
        {
            "Predictor": [found.rows[place].name for place in table.index],
            "Hazard ratio (95% limits)": ratio_text(table),
            "p": table["overall_p"].map(p_value),
            "False discovery rate": table["fdr"].map(p_value),
        }
    )
    note = (
        f"Unadjusted ratios, in the patients who have a value; up to {MOST_LISTED} with the smallest p. A false "
        "discovery rate is the expected share of false ones among a predictor and all those above it."
    )
    yield Text(found.heading, "finding")
    yield Table("Each predictor alone", shown[:MOST_LISTED], table, note=note)
    yield Method(
        "Each predictor was also tested alone, with false discovery rates {}.",
        ("Benjamini Y, Hochberg Y. Controlling the false discovery rate. J R Stat Soc B 1995;57:289-300.",),
    )


@catalogued("equation", "The model's equation", own=(*CoxSpec._fields, "survival_times"))
def equation(request: Request) -> Iterator[Block]:
    """The coefficients that predict. With competing events there are two equations, one for each cause."""
    model = request.get(modelling.cox_model(request.analysis))
    if not 0 < np.count_nonzero(model.coef_) < min(MAX_TERMS, model.sample_.n_patients):
        raise InputError("This model has no term to print, or too many. Choose its predictors, or let the lasso.")
    if model.competing_ is None:
        yield Text("Add up a patient's terms: their survival is then the baseline to the power of exp(sum).", "finding")
        yield from _equation(request, model, "")
    else:
        yield Text(
            "Add up a patient's terms for each cause: its cumulative hazard H is then −log(baseline) × exp(sum). The "
            "absolute risk adds up, over short intervals, each fall in exp(−H₁ − H₂) times the event's share of the "
            "rise in H₁ + H₂.",
            "finding",
        )
        yield from _equation(request, model, " of the event")
        yield from _equation(request, model.competing_, " of the competing event")
    yield from (Text(note, "info") for note in model.notes)
    differ = "These coefficients can differ from the logarithms of the hazard ratios, because"
    if model.sample_.gaps:
        yield Text(f"{differ} gaps are filled as a new patient's are. Complete cases only would agree.", "info")
    if not model.fit_.sets.ties_in_turn:
        yield Text(f"{differ} times this coarse are treated as intervals, which keeps the risks true.", "info")
    yield Text("These are the coefficients that Accuracy scores, that Predict uses and that a saved Cox model holds.")


def _equation(request: Request, model: CoxModel, cause: str) -> Iterator[Block]:
    sample, terms, scale = model.sample_, model.coefficients, request.scale
    headers = [f"At {scale.format(time)}{scale.condition(model.start_)}" for time in request.times]
    baseline = model.baseline_survival(request.times).set_axis(headers, axis=1)
    if not request.with_patients:
        if model.fit_.sets.event.sum() < SMALLEST_SHARED:
            raise InputError(f"With under {SMALLEST_SHARED} events an equation would describe those who had them.")
        for row in sample.rows:
            if not row.shareable:
                products = terms["predictor"].isin(map(product_name, sample.design.pairs_with(row.predictor)))
                terms = terms[~products & ((terms["predictor"] != row.predictor) | (terms["level"] != row.level))]
        if sample.strata is not None:
            counts = np.array([np.bincount(sample.strata), np.bincount(sample.strata, sample.outcome.event)])
            baseline = baseline[~((counts > 0) & (counts < SMALLEST_SHARED)).any(axis=0)]
    exact = terms[["predictor", "coefficient", "term", "se", "share"]]
    exact.columns = ["Predictor", "Coefficient", "Term", "Standard error", "Share"]
    note = (
        "A reference level adds nothing. A missing number adds only its term for not being recorded, if it has one; a "
        "missing category also adds each coefficient times its share. For a curve, read its height from the natural "
        "cubic spline through its rows, straight beyond them. A level that is not named here is not served."
    )
    yield Table(f"Coefficients{cause}", exact.map(_digits), exact, note=note)
    heading = f"Baseline survival{cause}"
    percents = baseline.map(percent, decimals=2)
    yield Table(heading, percents.reset_index(names=heading), baseline.reset_index(names=heading))


def _digits(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:z.5g}".replace("nan", "")
