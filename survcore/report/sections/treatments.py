"""A treatment's effect: adjusted by the propensity score, and within subgroups."""

from collections.abc import Iterator

import pandas as pd

from survcore.analysis.steps import describing, modelling
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.wording import listing, p_clause, p_value
from survcore.describe.groups import Comparison
from survcore.describe.subgroups import SMALLEST_TESTED, USUAL_PREDICTORS, Subgroups
from survcore.describe.treatments import METHODS, TreatmentComparison
from survcore.figures.curves import balance_figure, overlap_figure
from survcore.figures.ratios import forest_figure
from survcore.regression.checks import beyond_chance
from survcore.regression.hazard_ratios import ratio_text
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, catalogued, sentences
from survcore.report.sections import curves, groups
from survcore.report.sections.groups import ESTIMATE, GROUPING

ADJUSTING = (*GROUPING, "treated", "against", "decided", "weighting", "confounders", "curves_from")
LEVELS = ("subgroups", "subgroup_cuts")
PROPENSITY = Method(
    "Patients of a kind that only one arm had were left out. The propensity score came from a logistic model with "
    "penalised splines and products of the confounders, and a held-out prognostic score {} from a dipolar survival "
    "forest. Balance was judged by standardised differences. Limits were robust, and took the weights as fixed.",
    ("Hansen BB. The prognostic analogue of the propensity score. Biometrika 2008;95:481-8.",),
)
WEIGHTINGS = {
    "overlap": Method(
        "Overlap weights {} were used, so estimates are for the patients who could have had either treatment.",
        (
            "Li F, Morgan KL, Zaslavsky AM. Balancing covariates via propensity score weighting. "
            "J Am Stat Assoc 2018;113:390-400.",
        ),
    ),
    "matching": Method(
        "Patients were matched 1:1 to their nearest neighbour without replacement, within 0.2 standard deviations of "
        "the log odds of treatment."
    ),
    "inverse": Method("Inverse probability weights were used, untrimmed, so estimates are for all who were compared."),
}
E_VALUE = Method(
    "Sensitivity to an unrecorded confounder was given by the E-value {}.",
    (
        "VanderWeele TJ, Ding P. Sensitivity analysis in observational research: introducing the E-value. "
        "Ann Intern Med 2017;167:268-74.",
    ),
)


def _adjusted(request: Request) -> tuple[TreatmentComparison, Comparison, list[Block]]:
    """The comparison, its adjusted arms as they are shown, and its warnings."""
    found = request.get(describing.treatments(request.analysis))
    return found, groups.shown_groups(request, found.adjusted), [Text(words, "warning") for words in found.cautions]


def _adjustment(found: TreatmentComparison) -> str:
    return f"After {METHODS[found.method]} for {listing(found.confounders, 30)}"


def _methods(request: Request, found: TreatmentComparison) -> Iterator[Block]:
    name = found.adjusted.predictor
    timing = "taken to have been decided at time zero"
    if name in request.cohort.during:
        timing = (
            f"compared at a landmark of {request.scale.format(found.landmark or 0)}: among those event-free then, the "
            "patients who had begun it against all others, including those who began it later"
        )
    yield Method(f"The treatment ({name}) was {timing}. The confounders were {listing(found.confounders, 200)}.")
    yield from (PROPENSITY, WEIGHTINGS[found.method])
    if found.confounders.isna().any(axis=None):
        how = "once" if found.method == "matching" else "several times, and the weights averaged"
        yield Method(f"Gaps in confounders were imputed {how}; having a gap was balanced too.")


@catalogued("treatment-effect", "The adjusted comparison", (*ADJUSTING, *curves.DRAWING, "compare_at"))
def effect(request: Request) -> Iterator[Block]:
    found, adjusted, _ = _adjusted(request)
    crude = groups.shown_groups(request, found.crude)
    reference, treated = adjusted.members
    name, given = adjusted.predictor, request.scale.condition(found.landmark or 0)
    ratio = f"{'cause-specific ' if request.cohort.n_competing else ''}hazard ratio"
    estimate, unadjusted = (
        ratio_text(each.ratios.table)[0] if each.ratios else "not estimable" for each in (adjusted, crude)
    )
    finding = (
        f"After {METHODS[found.method]}, the {ratio} of {name} ({treated} against {reference}){given} was {estimate}, "
        f"{p_clause(found.table['p'].iloc[0])}; unadjusted it was {unadjusted}"
    )
    if name in request.cohort.during:
        # A landmark leaves out what happens before it, so the two can point different ways.
        model = request.analysis.variant(terms=list(found.confounders), interactions=(), select=False)
        table = request.get(modelling.hazard_ratios(model)).table
        finding += (
            ". That leaves out events before the landmark, and counts later starters as not begun. Over all follow-up, "
            "with each patient counted from the day they began, a Cox model with the confounders gave "
            f"{ratio_text(table[table['predictor'] == name])[0]}"
        )
    yield Text(sentences(*found.cautions, finding), "finding")
    yield Text(sentences(finding, *found.cautions), "lead")
    note = sentences(_adjustment(found), *found.cautions)
    yield from curves.late_entry_note(adjusted.arms, request.scale, found.landmark)
    yield from curves.curve_chart(
        request, adjusted.arms, "adjusted-curves", f"Adjusted curves by {name}", f"{note} Numbers at risk are patients",
        legend_title=name, caption=[f"Adjusted {ratio} {estimate}"],
    )  # fmt: skip

    time, notes = groups.comparing_time(request, adjusted.arms)
    table, before = (groups.difference_table(request, each, time, found.landmark) for each in (adjusted, crude))
    if table.shown["Measure"].equals(before.shown["Measure"]):  # with late entry, their curves may start apart
        table.shown["Unadjusted"] = before.shown[ESTIMATE]
    title = f"Adjusted differences by {name}"
    yield from (table._replace(name="Adjusted differences", title=title, note=sentences(note, table.note)), *notes)
    strength, least = found.e_values
    if strength >= 1:
        limits = f"of {least:.2f} to bring the limits to 1" if least > 1 else "the limits already hold 1"
        yield Text(
            "No adjustment allows for what was not recorded. To explain this ratio away, such a confounder would need "
            f"a risk ratio of {strength:.2f} with both the treatment and the outcome (the E-value), and {limits}.",
            "info",
        )
    yield from _methods(request, found)
    yield Method(
        "The hazard ratio came from a weighted Cox model of the treatment alone, and the differences at "
        f"{request.scale.format(time)} from the weighted curves."
    )
    yield E_VALUE


@catalogued("overlap", "Patients compared", ADJUSTING, by_endpoint=False)
def overlap(request: Request) -> Iterator[Block]:
    found, adjusted, warnings = _adjusted(request)
    scores = [found.propensity.filter(rows) for rows in found.members.values()]
    table = pd.DataFrame(
        {
            "Patients": map(len, found.members.values()),
            "Could have had either": map(len, scores),
            "Compared": map(len, adjusted.members.values()),
            "Effective number": found.effective_sizes,
        },
        pd.Index(list(adjusted.members), name="Arm"),
    )
    yield from (*warnings, Text(f"The comparison is of {table['Compared'].sum():,} patients.", "finding"))
    title = f"Chance of {adjusted.predictor} ({table.index[1]}) in each arm, before any adjustment"
    yield Chart("overlap", overlap_figure(dict(zip(table.index, scores, strict=True))), title)
    note = sentences(
        "The effective number is how many unweighted patients would tell as much",
        *(f"Left out, as only one arm has them: {number:,} with {kind}" for kind, number in found.apart.items()),
    )
    yield Table("Patients compared", table.map("{:,.0f}".format).reset_index(), table.reset_index(), note=note)
    yield from _methods(request, found)


@catalogued("balance", "Balance", ADJUSTING, by_endpoint=False)
def balance(request: Request) -> Iterator[Block]:
    found, adjusted, warnings = _adjusted(request)
    before, after = (groups.shown_baseline(request, table) for table in found.baseline_tables)
    finding = "The largest standardised difference was {:.2f} before, and {:.2f} after.".format(*found.balance.max())
    yield from (*warnings, Text(finding, "finding"))
    title = f"Balance between the arms of {adjusted.predictor}, before and after {METHODS[found.method]}"
    figure = balance_figure(before.differences, after.differences)
    yield Chart("balance", figure, title, "Under 0.1, the dotted line, is usually called balanced.")
    table = before.table.iloc[:, :2]
    for stage, own in ("before", before), ("after", after):
        headers = [f"{name}, {stage}" for name in (*adjusted.members, "Standardised difference")]
        table = table.join(own.table.iloc[:, 3:].set_axis(headers, axis=1))
    table.iloc[table["Value"] == "Missing", 5:] = ""
    note = sentences("There were {:,} and {:,} patients".format(*before.sizes[1:]), groups.baseline_note(before.table))
    yield Table("Balance", table, title=title, note=note)
    yield from _methods(request, found)


@catalogued("treatment-subgroups", "Adjusted subgroups", (*ADJUSTING, *LEVELS))
def adjusted_subgroups(request: Request) -> Iterator[Block]:
    found, _, warnings = _adjusted(request)
    effects = request.get(describing.adjusted_subgroups(request.analysis))
    yield from warnings
    yield from _subgroups(request, effects, "adjusted", f"{_adjustment(found)}, and balanced again within each level")
    yield from _methods(request, found)
    yield Method("Within subgroups the arms were balanced again by overlap weights, with robust tests of interaction.")


@catalogued("subgroups", "Subgroups", (*GROUPING, *LEVELS, "treated", "against", "randomised"))
def subgroups(request: Request) -> Iterator[Block]:
    effects = request.get(describing.subgroups(request.analysis))
    yield from _subgroups(request, effects, "unadjusted", groups.unlike_at_baseline(request))
    tests = "robust Wald" if request.cohort.outcome.is_sampled else "likelihood-ratio"
    yield Method(f"Within subgroups, ratios were unadjusted, with {tests} tests of interaction.")


def _subgroups(request: Request, found: Subgroups, kind: str, note: str = "") -> Iterator[Block]:
    """The forest plot, of "adjusted" or "unadjusted" ratios. Only a trial's are said to be an effect."""
    settings = request.analysis.settings
    found = request.shown(found)
    name = describing.grouped_by(request.analysis)
    treated, reference = settings.label_of(found.treated), settings.label_of(found.reference)
    ratio = f"{kind} {'cause-specific ' if request.cohort.n_competing else ''}hazard ratio"
    subject = f"The {'effect' if settings.is_randomised else ratio} of {name} ({treated} against {reference})"
    tests = found.interactions.dropna()
    if tests.empty:
        yield Text(f"{subject} cannot be compared across subgroups of these predictors.", "finding")
        return
    verdict = "does not clearly differ between subgroups, allowing for the number of tests"
    if clear := beyond_chance(tests):
        verdict = f"differs by {listing(clear)}"
    yield Text(sentences(f"{subject} {verdict}", note if kind == "unadjusted" else ""), "finding")

    table = found.table.dropna(subset="patients")
    interaction = table["predictor"].map(tests)
    columns = {
        "Events/patients": ["{3:,}/{1:,} v {2:,}/{0:,}".format(*row) for row in found.counts[table.index]],
        "Interaction p": list(interaction.map(p_value).mask(table["predictor"].duplicated() | interaction.isna(), "")),
    }
    names = [f"All of {treated} and {reference}", *(table["predictor"] + ": " + table["level"])[1:]]
    side = "Favours" if settings.is_randomised or kind == "adjusted" else "Lower with"
    sides = f"{side} {treated}", f"{side} {reference}"
    figure = forest_figure(names, table, ratio.capitalize(), columns, table["hazard_ratio"].iloc[0], sides)
    hidden = (
        f"A level is hidden if either group has under {SMALLEST_SHARED} patients or events in it, or if it would give "
        "such a level away by subtraction. The tests are the same, and the dashboard and workbook show all"
    )
    note = sentences(
        note,
        f"Counts are for {treated} v {reference}",
        "Brackets hold 95% limits. The dashed line is the first row's ratio. Judge "
        "a difference by the interaction p, not by whether one subgroup's limits cross 1. Patients with no value are "
        f"left out, and the test leaves out levels of under {SMALLEST_TESTED}",
        "" if settings.subgroups else f"Up to {USUAL_PREDICTORS} predictors are listed, in the order of the file",
        hidden if len(table) < len(found.table) else "",
    )
    title = f"The {ratio} of {name}, {treated} against {reference}, in subgroups"
    yield Chart(f"{kind}-subgroup-ratios", figure, title, note)
    headers = ["Predictor", "Subgroup", "Patients", "Events", "Hazard ratio", *curves.LIMITS[1:], "p", "Interaction p"]
    exact = table.assign(interaction=interaction).set_axis(headers, axis=1)
    yield Table("Subgroups" if kind == "unadjusted" else "Adjusted subgroups", pd.DataFrame(), exact, title=title)
