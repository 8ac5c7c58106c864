"""Whether hazard ratios change over time, and two ways to describe effects that do: by period, and as time ratios."""

from collections.abc import Iterator

import pandas as pd

from survcore.analysis.steps import modelling
from survcore.cohort.wording import p_clause, p_value
from survcore.figures.ratios import over_time_figure
from survcore.regression.hazard_ratios import HazardRatios, ratio_text
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, catalogued
from survcore.report.sections.ratios import MODEL_SETTINGS, proportionality
from survcore.runtime import InputError

MAX_CHANGING, MAX_LINES = 4, 6  # predictors drawn over time, and levels of each


@catalogued("proportional-hazards", "Effects over time", own=MODEL_SETTINGS)
def proportional_hazards(request: Request) -> Iterator[Block]:
    found = request.shown(request.get(modelling.side_by_side(request.analysis))).adjusted
    yield Text(proportionality(found), "finding")
    if found.changing:
        try:
            yield from _by_period(request, found)
        except InputError as error:
            yield Text(str(error), "info")
    # A bend that is not allowed for looks like a change over time, so these are the tests with the curves.
    found = found.curved or found
    tests = found.table.groupby("predictor", sort=False)["ph_p"].first()
    tests["All together"] = found.ph_p
    tests = tests.rename_axis("Predictor").rename("p for a change over time")
    note = "Score tests on Schoenfeld residuals, against the Kaplan-Meier scale of time."
    yield Table("Proportional hazards", tests.map(p_value).reset_index(), tests.reset_index(), note=note)


def _by_period(request: Request, found: HazardRatios) -> Iterator[Block]:
    periods, scale = request.get(modelling.ratios_over_time(request.analysis)), request.scale
    names = found.changing[:MAX_CHANGING]
    periods = periods[periods["predictor"].isin(names) & periods.index.isin(found.table.index)]
    periods = periods.assign(name=found.names).sort_index(kind="stable")
    note = (
        f"{found.heading} It was fitted to each period alone, and periods have about equal numbers of events. A ratio "
        "is not estimable if a group had no events then."
    )
    for place, name in enumerate(names):
        own = periods[periods["predictor"] == name]
        own = own.loc[own.index.unique()[:MAX_LINES]]
        if own["p"].notna().any():
            yield Chart(
                f"over-time-{place}", over_time_figure(own, scale), f"Hazard ratio of {name} over time",
                "Each cross spans a period and its ratio's 95% limits.",
            )  # fmt: skip
    first = pd.DataFrame({"Predictor": periods["name"]})
    first[[f"From ({scale.name})", f"To ({scale.name})"]] = scale.show(periods[["start", "end"]].to_numpy())
    shown = first.round(2).astype(str).assign(**{"Hazard ratio (95% limits)": ratio_text(periods)})
    first[["Hazard ratio", "Lower limit", "Upper limit", "p"]] = periods.loc[:, "hazard_ratio":"p"].to_numpy()
    yield Table("Hazard ratios over time", shown, first, note=note)


@catalogued("time-ratios", "Time ratios", own=(*MODEL_SETTINGS, "time_ratios"))
def time_ratios(request: Request) -> Iterator[Block]:
    analysis = request.analysis
    if not analysis.settings.time_ratios:
        return
    cox = request.shown(request.get(modelling.side_by_side(analysis))).adjusted
    names = cox.names
    found = request.get(modelling.time_ratios(analysis))
    yield Text(found.heading, "finding")
    if found.constant_p < 0.05:
        yield Text(
            f"These effects are not constant as time ratios either ({p_clause(found.constant_p)}), as when curves "
            "cross. The hazard ratios by period describe them better.",
            "warning",
        )
    if cox.bending or cox.n_candidates:
        fault = "straight lines that clearly fail" if cox.bending else "selected predictors, with limits too narrow"
        yield Text(f"These ratios have the Cox model's {fault}.", "warning")
    ratios = found.ratios.loc[names.index]
    shown = pd.DataFrame(
        {"Predictor": names, "Time ratio (95% limits)": ratio_text(ratios), "p": ratios["p"].map(p_value)}
    )
    yield Table("Time ratios", shown, found.table.loc[names.index], note=found.heading)
    note = "Each patient is followed on the scale of their own predicted risk. A model that fits keeps to the diagonal."
    yield Chart("time-ratios-fit", found.plot(), "Fit of the accelerated failure time models", note)
    yield Method(
        f"Time ratios are from a {found.family} accelerated failure time model, with the least AIC of the Weibull, "
        "log-normal and log-logistic, fitted with lifelines {}. Any strata were covariates.",
        ("Davidson-Pilon C. lifelines: survival analysis in Python. J Open Source Softw 2019;4:1317.",),
    )
