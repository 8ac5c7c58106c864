"""The two papers' experiments, run live."""

import pandas as pd
import streamlit as st

from survcore.analysis import Analysis
from survcore.cohort.wording import percent
from survcore.figures.simulations import scenario_figure, sweep_figure
from survcore.report.sections.outliers import exclusion_label
from survcore.runtime import Results
from survcore.runtime.paths import page_path
from survcore.simulate import kretowska, pinto
from survcore.ui import jobs, render, state, widgets
from survcore.ui.text import aside, finding

SEED = 0
MEASURES = {
    "explained": "Explained variation",
    "model_error": "Mean absolute error (Dx)",
    "medians_not_reached": "Medians not reached",
}


def censoring_experiment() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox(
            "Model, as its log hazard", list(kretowska.MODELS), 2, lambda key: f"({key})  {kretowska.MODELS[key]}",
            key="model", persist_state="session",
        )  # fmt: skip
        noise_free = st.toggle(
            "Noise-free times", True, key="noise-free", persist_state="session",
            help="Each patient fails at exactly their median time. Otherwise times are random, as in real life.",
        )  # fmt: skip
    result = _results().of("sweep", lambda: kretowska.sweep_model(model, noise_free, SEED))
    _show_sweep(jobs.require(result, "The experiment"), "model")
    aside(
        "Krętowska's experiment, on 400 simulated patients, each scored by trees that never saw them. The paper's "
        "values are reached only with noise-free times. With random times the true model itself explains far less, "
        "and a forest that scores clearly above it is overconfident."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        share = st.selectbox("Share censored", kretowska.CENSORING, 3, percent, width=200)
        if st.button("Open this cohort in the other pages"):
            cohort = kretowska.simulate(model, share, noise_free, SEED)
            _open(Analysis.from_simulation(f"model-{model}.csv", cohort.X, cohort.y))


def own_cohort_experiment() -> None:
    analysis = state.require_analysis()
    render.show(exclusion_label(analysis))
    seed = analysis.settings.seed
    result = analysis.result("sweep", lambda cohort: kretowska.sweep_cohort(cohort.X, cohort.y, seed))
    _show_sweep(jobs.require(result, "Adding censoring"), "cohort")
    most = kretowska.MAX_PATIENTS
    sample = f" It uses a random {most:,} of your patients." if len(analysis.analysed) > most else ""
    aside(
        f"Follow-up is cut short at random, in a copy of your cohort, and the forests are trained again.{sample} "
        "Overconfident curves raise this score, so a higher line does not make the published forest more accurate."
    )


def outlier_experiment() -> None:
    number = st.selectbox(
        "Scenario", list(pinto.SCENARIOS), format_func=lambda key: f"{key}. {pinto.SCENARIOS[key].description}",
        key="scenario", persist_state="session",
    )  # fmt: skip
    independent = st.toggle(
        "Realistic censoring", key="independent", persist_state="session",
        help="Follow-up ends at an independent time. Otherwise random times are only marked as censored, which "
        "reproduces the paper's table but favours the combined score.",
    )  # fmt: skip
    result = _results().of(
        "scenario",
        lambda: pinto.run_scenario(number, random_state=SEED, independent=independent),
    )
    table = jobs.require(result, "The scenario")
    finding(
        f"The combined score puts {percent(table['tpr']['combined'])} of the planted outliers at the top, and DBHT "
        f"{percent(table['tpr']['dbht'])}. The best published result is {percent(table['published_tpr'].max())}."
    )
    widgets.chart(scenario_figure(table, "tpr", "Planted outliers found"), "true-positive-rate")
    widgets.chart(scenario_figure(table, "auc", "AUC"), "outlier-auc")
    aside(
        "Pinto's experiment, on cohorts of 100 patients with 5 or 10 planted outliers. By chance each rate varies "
        f"by about {100 * table['tpr_error'].mean():.0f} percentage points. The combined score orders the Outliers "
        "page; DBHT and BHT are the paper's bootstrap tests. One-step deletion gives no score, so it has no AUC."
    )
    if st.button("Open this cohort in the other pages"):
        _open(
            Analysis.from_simulation(
                f"scenario-{number}.csv", *pinto.simulate_scenario(number, SEED, independent=independent)
            )
        )


def _results() -> Results:
    return st.session_state.setdefault("simulations", Results())


def _show_sweep(sweep: pd.DataFrame, name: str) -> None:
    top = st.container()
    estimator = st.radio(
        "Estimator", ["direct", "indirect"], format_func=str.capitalize, horizontal=True, key=f"by-{name}",
        help="Direct compares the curves with what happened. Indirect takes the curves to be right.",
    )  # fmt: skip
    rows = sweep[sweep["estimator"] == estimator]
    source = kretowska.PUBLISHED if name == "model" else kretowska.DEFAULT
    first, last = rows[rows["source"] == source].iloc[[0, -1]].to_dict("records")
    with top:
        finding(
            f"The {source.lower()} explains {percent(first['explained'])} of the variation at "
            f"{percent(first['censoring'])} censoring, and {percent(last['explained'])} at "
            f"{percent(last['censoring'])}."
        )
    for measure, title in MEASURES.items():
        widgets.chart(sweep_figure(rows, measure, title), f"{name}-{measure}")


def _open(analysis: Analysis) -> None:
    state.use(analysis)
    st.switch_page(page_path("outliers" if analysis.planted else "censoring"))
