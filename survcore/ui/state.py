"""The analysis that this tab shows. It belongs to the browser's workspace, and so outlives the tab."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

import streamlit as st

from survcore.analysis import Analysis, Upload
from survcore.runtime import InputError
from survcore.runtime.paths import page_path
from survcore.ui.server import patches, recovery, visitors
from survcore.ui.server.workspace import STORE, Work, Workspace
from survcore.ui.text import alert, literal


def current() -> Analysis | None:
    return st.session_state.get("analysis")


def work() -> Work | None:
    return visitors.this_tab().work


def workspace() -> Workspace:
    return visitors.this_tab().workspace


def attach() -> str:
    """Catch up with what other tabs and the clock have done. Returns what to say of work that is gone."""
    tab = visitors.this_tab()
    if tab.work is None and (analysis := current()):
        use(analysis)
    show(tab.work if tab.work in tab.workspace.works else None, tab.workspace.notice or tab.notice)
    tab.workspace.notice = ""
    return tab.notice


def use(analysis: Analysis) -> None:
    """Show this as new work. The analysis that was in use stays in the workspace, as the way back."""
    show(_add(Work(analysis)))


def use_saved(analysis: Analysis, saved: bytes) -> None:
    """Show a saved analysis, with whatever was done to this very file since. Other work on its data is set aside."""
    digest = hashlib.sha256(saved).hexdigest()
    if not bring_back(analysis.data, digest, analysis.new_patients):
        show(_add(Work(analysis, saved_as=digest)))
    require_analysis().saved_name = analysis.saved_name


def bring_back(data: bytes, saved_as: str | None = None, second: Upload | None = None) -> bool:
    """Show this browser's sealed work on this upload, if it has any. With `saved_as`, only work on that saved file."""
    is_shown = False
    for found, words in recovery.bring_back(visitors.this_tab().token, workspace(), data, second):
        _add(found)
        if saved_as in (None, found.saved_as):
            show(found, words)
            is_shown = True
    return is_shown


def _add(new: Work) -> Work:
    with STORE.lock:
        return workspace().add(new, [*visitors.shown_work(), work()])


def revise(analysis: Analysis) -> None:
    """Show this as the next state of the work in use, in every tab that shows it."""
    if in_use := work():
        in_use.move_on(analysis)
        show(in_use)


def amend(change: Callable[..., None], *arguments: Any) -> None:
    """Call this method of the analysis in use, and draw every widget afresh. A refusal becomes a notice."""
    try:
        analysis = require_analysis()
        change(analysis, *arguments)
        revise(analysis)
    except InputError as problem:
        st.toast(literal(str(problem)))


def show(chosen: Work | None, notice: str = "") -> None:
    tab, session = visitors.this_tab(), st.session_state
    for shown in filter(None, (tab.work, chosen)):
        shown.last_shown = time.time()
    tab.work, tab.notice = chosen, notice
    if chosen:
        if session.get("cohort") is not chosen.analysis.cohort and _number() == chosen.number:
            session.pop("draft_beside", None)  # something was renamed, so the Data page reads the choices again
        session["cohort"] = chosen.analysis.cohort
    if _number() == (chosen and chosen.number):
        return
    tab.end_jobs()
    if chosen:
        session.update(analysis=chosen.analysis, analysis_number=chosen.number, views={})
    else:
        session.clear()
        session["tab"] = tab
    patches.forget_old_widgets()


def close() -> None:
    workspace().extras.pop("draft", None)
    visitors.close(visitors.this_tab())
    show(None)


def remember(name: str, value: Any) -> None:
    """Keep something that only decides what a page shows, such as the selected patient, for after a reload."""
    st.session_state.setdefault("views", {})[name] = value
    if in_use := work():
        in_use.views[name] = value


def recall(name: str, default: Any = None) -> Any:
    """What this tab remembered; or at first, what any tab did. The cohort may have been read again since."""
    in_use = work()
    found = st.session_state.setdefault("views", {}).setdefault(name, in_use and in_use.views.get(name))
    return default if found is None else found


def widget_key(name: str) -> str:
    """A key for a widget whose value must not outlive the analysis."""
    return f"{name}-{_number()}"


def _number() -> int | None:
    return st.session_state.get("analysis_number")


def require_analysis() -> Analysis:
    """The analysis; without one, say so, link to the Data page and stop."""
    analysis = current()
    if analysis is None:
        alert("No data is open yet. Upload a file or open a sample first.")
        st.page_link(page_path("data"), label="Go to Data", icon=":material/arrow_forward:")
        st.stop()
    return analysis
