"""A marker: its curve of risk, what it adds to the clinical model, and on request its best cut-point."""

from collections.abc import Iterator

import pandas as pd

from survcore.analysis.steps import scoring
from survcore.analysis.steps.modelling import CoxSpec
from survcore.cohort.wording import count, listing, p_clause, percent, with_limits
from survcore.figures.accuracy import cut_figure, decision_figure, marker_figure
from survcore.regression.hazard_ratios import ratio_text
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, catalogued
from survcore.report.sections.validation import HEADERS, time_zero_only
from survcore.validation.marker import WITH, WITHOUT

LAUSEN = "Lausen B, Schumacher M. Maximally selected rank statistics. Biometrics 1992;48:73-85."


@catalogued("added-value", "What a marker adds", ("marker", "calibration_time", "threshold", *CoxSpec._fields))
def added_value(request: Request) -> Iterator[Block]:
    marker = request.analysis.settings.marker
    if not marker:
        return
    found = request.get(scoring.added_value(request.analysis))
    sample = found.ratios.sample
    when = request.scale.format(found.time)
    others = listing(name for name in (*sample.frame, *sample.stratified_by) if name != marker) or "no predictors"
    test = "robust Wald test" if sample.outcome.is_sampled else "likelihood-ratio test"
    form = " as a spline" if marker in sample.design.splines else ""
    adds = "added information to" if found.p < 0.05 else "did not clearly add information to"
    auc = found.estimate("auc")
    before, after = (found.models[name].estimate("auc").value for name in (WITHOUT, WITH))
    sentence = (
        f"{marker} {adds} a Cox model of {others} ({test}, {p_clause(found.p)}). In cross-validation the AUC at {when} "
        f"was {before:.3f} without it and {after:.3f} with it, a change of {with_limits(*auc, '.3f')}"
        f"{'' if auc.lower > 0 else ', which is no clear gain'}."
    )
    yield from (Text(sentence, kind) for kind in ("finding", "lead"))
    whose = (
        f"{count(sample.n_patients, 'patient')} of {len(request.cohort):,}, with "
        f"{count(found.ratios.n_events, 'event')}; any with no value of {marker} are left out. Risks are by {when}"
        f"{request.scale.condition(found.models[WITH].start)}."
    )
    if found.risk_curve:
        yield Chart(
            "marker-risk", marker_figure(found, request.scale), f"Risk by {when} against {marker}",
            f"Unadjusted, with 95% limits: a natural spline of its percentiles, and groups of like values. {whose}",
        )  # fmt: skip
    table = found.table.assign(measure=["AUC", "IPA", f"Net benefit, treating above {percent(found.threshold, 1)}"])
    shown = {"Measure": table["measure"], "Gain": [with_limits(*gain, ".3f") for gain in found.estimates.values()]}
    competing = " The test is of the event's own hazard, and risks are absolute." if request.cohort.n_competing else ""
    yield Table(
        "Added value", pd.DataFrame(shown), table.rename(columns=HEADERS), title=f"What {marker} adds at {when}",
        note=f"Held-out gains, with 95% limits. {whose}{competing} If the marker was picked from many for how it did "
        "in these patients, its p and gains are too good.",
    )  # fmt: skip
    yield Chart(
        "marker-decisions", decision_figure(found.models, when),
        f"Decision curves at {when}, with and without {marker}",
        "Cross-validated. The band holds 95% limits for the model with the marker.",
    )  # fmt: skip
    yield from time_zero_only(request.cohort)
    imputed = ", pooled over multiple imputations of the other predictors" if sample.donors else ""
    yield Method(
        f"{marker} was added{form} to a Cox model of {others}, and judged by a {test}{imputed}. Gains in AUC, IPA and "
        f"net benefit at {when} came from five-fold cross-validation of both models, with limits that allow for their "
        "being nested."
    )


@catalogued("best-cut", "A marker's best cut-point", ("marker", "find_cut"))
def cut_point(request: Request) -> Iterator[Block]:
    marker = request.analysis.settings.marker
    if not (marker and request.analysis.settings.find_cut):
        return
    found = request.get(scoring.best_cut(request.analysis))
    corrected = ratio_text(found.table)[0]
    p = f"{p_clause(found.p)}, allowing for the search"
    best = (
        f"The best cut-point of {marker} was {found.cut:.10g} ({p}). The hazard ratio above it, against the rest, was "
        f"{corrected} once corrected for the search."
    )
    yield Text(best if found.p < 0.05 else f"No cut-point of {marker} clearly divided the patients ({p}).", "finding")
    yield Chart(
        "cut-point", cut_figure(found), f"The search for a cut-point of {marker}",
        f"Chance alone reaches the level line in 5% of cohorts. The best cut has {found.sizes[0]:,} patients up to "
        f"it and {found.sizes[1]:,} above, and an unadjusted{' cause-specific' if request.cohort.n_competing else ''} "
        f"hazard ratio of {found.table['uncorrected'][0]:.2f} as found. A best cut does not show that risk jumps "
        "there, and any ordinary test or model of these groups in these patients will overstate their difference.",
    )  # fmt: skip
    yield Method(
        f"The cut-point of {marker} maximised the log-rank statistic between its 10th and 90th percentiles {{}}. Its p "
        "came from 1,999 permutations of that search, which also gave the ratio's shrinkage and simultaneous limits.",
        (LAUSEN,),
    )
