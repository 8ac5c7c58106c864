"""The Accuracy page's controls."""

import streamlit as st

from survcore.analysis import Analysis, steps
from survcore.analysis.steps import scoring
from survcore.analysis.steps.predicting import scorable_patients
from survcore.report.sections import accuracy, validation
from survcore.report.sections.validation import Subject
from survcore.runtime import InputError
from survcore.runtime.paths import page_path
from survcore.ui import jobs, render, state, widgets
from survcore.ui.text import alert

ASK_FOR_EXTERNAL = "new-patients"


def link_to_external(label: str) -> None:
    """A link that opens Accuracy on the new patients, whatever it showed last."""
    st.page_link(
        page_path("accuracy"), label=label, icon=":material/arrow_forward:", query_params={ASK_FOR_EXTERNAL: "yes"}
    )


def choose_patients(analysis: Analysis) -> Subject:
    """New patients with outcomes are the better test, so they are scored unless the user says otherwise."""
    asked = st.query_params.pop(ASK_FOR_EXTERNAL, None)
    if analysis.new_patients is None:
        return Subject.of(analysis)
    key = state.widget_key(f"external-{hash(analysis.new_patients)}")
    if asked or key not in st.session_state:
        st.session_state[key] = bool(asked) or _have_outcomes(analysis)
    external = st.toggle("Score the new patients (external validation)", key=key, persist_state="session")
    return Subject.of(analysis, external)


def require_models(analysis: Analysis, subject: Subject) -> None:
    """Stop the page until the models have patients to score. The user's own risks need neither."""
    if not subject.external:
        return
    if jobs.request(scorable_patients(analysis), "Checking the new patients") is None:
        widgets.next_step("predict", "See the new patients")
        st.stop()
    render.show(accuracy.file_warnings(analysis, True))


def _have_outcomes(analysis: Analysis) -> bool:
    try:
        return bool(steps.new_patients(analysis).get().has_outcome.any())
    except InputError:  # turning the switch on tells why
        return False


def at_one_time(analysis: Analysis, subject: Subject) -> None:
    """The models' validation or, once one is chosen, that of the user's own column."""
    settings, columns = analysis.settings, list(scoring.risk_columns(analysis, subject.external))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.time_setting(
            analysis, "calibration_time", "Validate at", "When predicted and observed risk are compared."
        )
        widgets.setting(
            analysis, "risk_column", st.selectbox, "Also validate your own predicted risks", index=None,
            options=list(dict.fromkeys([*columns[: widgets.MAX_LISTED], *filter(None, [settings.risk_column])])),
            placeholder="Choose a column",
            help="A column of risks by that time, from any model.",
        )  # fmt: skip
    if settings.risk_column is not None:
        _own_risks(analysis, settings.risk_column, subject)
    if analysis.analysed.X.shape[1]:
        require_models(analysis, subject)
        found = jobs.request(scoring.validation(analysis, subject.external), "Validating the models")
        render.show([] if found is None else validation.of_models(found, subject, settings.calibration_time))
        render.show(accuracy.caveats(analysis, subject.external))


def _own_risks(analysis: Analysis, column: str, subject: Subject) -> None:
    try:
        found = scoring.own_risks(analysis, subject.external).get()
    except InputError as problem:
        alert(str(problem), "warning")
    else:
        render.show(validation.of_column(found, column, subject))
