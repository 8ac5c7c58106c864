"""The analysis that this tab shows. It belongs to the browser's workspace, and so outlives the tab."""

import hashlib
import time
from typing import Any

import streamlit as st

from survcore.analysis import Analysis, Upload
from survcore.runtime.paths import page_path
from survcore.ui.server import patches, recovery, visitors
from survcore.ui.server.workspace import STORE, Work, Workspace
from survcore.ui.text import alert


def current() -> Analysis | None:
    return st.session_state.get("analysis")


def work() -> Work | None:
    return visitors.this_tab().work


def workspace() -> Workspace:
    return visitors.this_tab().workspace


def attach() -> str:
    """Catch up with what other tabs and the clock have done. Returns what to say of work that is gone."""
    tab = visitors.this_tab()
    if tab.work is None and (analysis := current()) is not None:
        use(analysis)
    tab.notice = STORE.take_notice(tab.token) or tab.notice
    show(tab.work if tab.work in tab.workspace.works else None, tab.notice)
    return tab.notice


def use(analysis: Analysis) -> None:
    """Show this as new work. The analysis that was in use stays in the workspace, as the way back."""
    show(_add(Work.of(analysis)))


def use_saved(analysis: Analysis, saved: bytes) -> None:
    """Show a saved analysis, with whatever was done to this very file since. Other work on its data is set aside."""
    digest = hashlib.sha256(saved).hexdigest()
    if not bring_back(analysis.data, digest, analysis.new_patients):
        use(analysis)
    if in_use := work():
        in_use.saved_as = digest
        in_use.analysis.saved_name = analysis.saved_name


def bring_back(data: bytes, saved_as: str | None = None, second: Upload | None = None) -> bool:
    """Show this browser's sealed work on this upload, if it has any. With `saved_as`, only work on that saved file."""
    tab = visitors.this_tab()
    found = recovery.bring_back(tab.token, tab.workspace, data, second) if tab.has_cookie else []
    wanted = [each for each in found if saved_as in (None, each.work.saved_as)]
    for each in found:
        _add(each.work)
    if wanted:
        show(_add(wanted[-1].work), wanted[-1].words)
    return bool(wanted)


def _add(new: Work) -> Work:
    tab = visitors.this_tab()
    with STORE.lock:
        tab.workspace.remove(new)
        return tab.workspace.add(new, [*visitors.shown_work(), *filter(None, [tab.work])])


def revise(analysis: Analysis) -> None:
    """Show this as the next state of the work in use, in every tab that shows it."""
    if (in_use := work()) is None:
        use(analysis)
    else:
        in_use.move_on(analysis)
        show(in_use)


def show(chosen: Work | None, notice: str = "") -> None:
    tab = visitors.this_tab()
    for shown in filter(None, (tab.work, chosen)):
        shown.last_shown = time.time()
    tab.work, tab.notice = chosen, notice
    if chosen and current() is chosen.analysis and st.session_state.get("cohort") is not chosen.analysis.cohort:
        st.session_state.pop("draft_beside", None)  # something was renamed, so the Data page reads the choices again
    st.session_state["cohort"] = chosen.analysis.cohort if chosen else None
    if current() is (chosen.analysis if chosen else None) and _number() == (chosen.number if chosen else 0):
        return
    tab.end_jobs()
    if chosen is None:
        st.session_state.clear()
        st.session_state["tab"] = tab
    else:
        st.session_state.update(analysis=chosen.analysis, analysis_number=chosen.number, views={})
    patches.forget_old_widgets()


def close() -> None:
    tab = visitors.this_tab()
    tab.workspace.extras.pop("draft", None)
    if tab.work:
        visitors.close(tab.work, tab)
    show(None)


def remember(name: str, value: Any) -> None:
    """Keep something that only decides what a page shows, such as the selected patient, for after a reload."""
    st.session_state.setdefault("views", {})[name] = value
    if in_use := work():
        in_use.views[name] = value


def recall(name: str, default: Any = None) -> Any:
    """What this tab remembered; or at first, what any tab did. The cohort may have been read again since."""
    in_use = work()
    found = st.session_state.setdefault("views", {}).setdefault(name, in_use.views.get(name) if in_use else None)
    return default if found is None else found


def widget_key(name: str) -> str:
    """A key for a widget whose value must not outlive the analysis."""
    return f"{name}-{_number()}"


def _number() -> int:
    return st.session_state.get("analysis_number", 0)


def require_analysis() -> Analysis:
    """The analysis; without one, say so, link to the Data page and stop."""
    analysis = current()
    if analysis is None:
        alert("No data is open yet. Upload a file or open a sample first.")
        st.page_link(page_path("data"), label="Go to Data", icon=":material/arrow_forward:")
        st.stop()
    return analysis
