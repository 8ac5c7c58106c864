"""The Accuracy page's controls."""

from functools import partial

import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.analysis.settings import MODELS
from survcore.report.sections import marker, new_patients, validation
from survcore.runtime.paths import page_path
from survcore.ui import jobs, render, state, widgets
from survcore.ui.text import aside

ASK_FOR_EXTERNAL = "new-patients"


def link_to_external(label: str) -> None:
    """A link that opens Accuracy on the new patients, whatever it showed last."""
    st.page_link(
        page_path("accuracy"), label=label, icon=":material/arrow_forward:", query_params={ASK_FOR_EXTERNAL: "yes"}
    )


def choose_patients(analysis: Analysis) -> bool:
    """Whether to score the new patients. With outcomes they are the better test, so that is the default."""
    asked = st.query_params.pop(ASK_FOR_EXTERNAL, None)
    if analysis.new_patients is None:
        return False
    key = state.widget_key(f"external-{hash(analysis.new_patients)}")
    scorable = validation.has_new_outcomes(analysis)
    if asked or key not in st.session_state:
        st.session_state[key] = bool(asked) or scorable
    external = st.toggle("Score the new patients (external validation)", key=key, persist_state="session")
    if external and not scorable:
        jobs.request(steps.scorable_patients(analysis), "Checking the new patients")  # it tells why not
        widgets.next_step("predict", "See the new patients")
    return external


def settings(analysis: Analysis) -> None:
    widgets.setting(
        analysis, "predict_with", st.selectbox, "The model that your paper is about", options=list(MODELS),
        format_func=MODELS.get, help="It heads each finding, and Predict uses it. The others are comparisons.",
    )  # fmt: skip
    help = "Scores cover follow-up to here: by default a study's last day, or when nine in ten events have happened."
    widgets.time_setting(analysis, "horizon", "Horizon", help)
    if analysis.cohort.split is not None:
        widgets.setting(
            analysis, "test_set", st.selectbox, "Test set", index=None, placeholder="Automatic",
            **widgets.listed(analysis.cohort.split.dropna().unique(), [analysis.settings.test_set]),
            help="By default the names decide, or it is the smaller of two sets. More are each left out in turn.",
        )  # fmt: skip
    if analysis.new_patients or analysis.settings.recalibrate:
        widgets.setting(analysis, "recalibrate", st.checkbox, "Predict with the model recalibrated to the new patients")
    widgets.setting(analysis, "compare_random_forest", st.checkbox, "Add scikit-survival's forest", help="It is slow.")


def at_one_time(analysis: Analysis, external: bool) -> None:
    """The user's own column once one is chosen, the models, and more about whichever comes first."""
    readable = not external or validation.has_new_outcomes(analysis)
    columns = list(steps.risk_columns(analysis, external)) if readable else []
    chosen = analysis.settings.risk_column
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _time(analysis)
        widgets.setting(
            analysis, "risk_column", st.selectbox, "Also validate your own predicted risks", index=None,
            options=list(dict.fromkeys([*columns[: widgets.MAX_LISTED], *filter(None, [chosen])])),
            placeholder="Choose a column", help="A column of risks by that time, from any model.",
        )  # fmt: skip
    render.result(analysis, validation.of_column[external])
    if analysis.analysed.X.shape[1]:
        render.result(analysis, validation.of_models[external])
    widgets.folded("ROC curve and net benefit", partial(render.result, analysis, validation.thresholds[external]))
    widgets.folded("Scores by subgroup", partial(_by_subgroup, analysis, external))
    if external:
        widgets.folded("Recalibrate to the new patients", partial(render.result, analysis, new_patients.recalibration))


def a_marker(analysis: Analysis) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _choose_predictor(analysis, "marker", "Marker")
        _time(analysis)
        widgets.setting(
            analysis, "threshold", st.number_input, "Treat above a risk of", min_value=0.0, max_value=0.99, value=None,
            placeholder="Automatic", help="For net benefit, from 0 to 1. By default the overall risk.",
        )  # fmt: skip
    aside("Choose a marker to see its curve of risk, and what it adds to the Cox model on Hazard ratios.")
    render.result(analysis, marker.added_value)
    widgets.setting(analysis, "find_cut", st.checkbox, "Find a cut-point", help="Cutting a number loses information.")
    render.result(analysis, marker.cut_point)


def _time(analysis: Analysis) -> None:
    widgets.time_setting(analysis, "calibration_time", "Validate at", "When predicted and observed risk are compared.")


def _choose_predictor(analysis: Analysis, name: str, label: str) -> None:
    options = widgets.listed(analysis.cohort.X.columns, [getattr(analysis.settings, name)])
    widgets.setting(analysis, name, st.selectbox, label, index=None, placeholder="Choose a column", **options)


def _by_subgroup(analysis: Analysis, external: bool) -> None:
    _choose_predictor(analysis, "score_by", "Score by")
    render.result(analysis, validation.by_subgroup[external])
