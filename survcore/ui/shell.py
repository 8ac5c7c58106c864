"""What surrounds every page: the navigation, notices, and the sidebar with what is in use."""

from functools import partial
from html import escape

import streamlit as st

from survcore.analysis import Analysis, storage
from survcore.analysis.endpoints import own_keywords
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import count
from survcore.runtime import InputError
from survcore.runtime.paths import page_path
from survcore.ui import downloads, jobs, state
from survcore.ui.server import gate, visitors, warm_up
from survcore.ui.server.workspace import Work, keep_hours
from survcore.ui.text import STYLE, alert, aside, literal
from survcore.ui.widgets import bound, setting, time_setting

_SCRIPT = r"""<script>
if (!window.survcoreLabels) {
  // Screen readers are given a label's Markdown. This takes out our bold, and the fences of `text.literal`.
  window.survcoreLabels = new MutationObserver(() => {
    for (const element of document.querySelectorAll('[aria-label*="` "], [aria-label^="**"]')) {
      const label = element.getAttribute("aria-label");
      if (label === element.survcoreSpoken) continue;
      element.survcoreSpoken = label.replace(/(`+) (.*?) \1(?!`)|\*\*/g, "$2");
      element.setAttribute("aria-label", element.survcoreSpoken);
    }
  });
  window.survcoreLabels.observe(document.body, {subtree: true, childList: true, attributeFilter: ["aria-label"]});
  // A sample far down the list would otherwise open at the foot of its page.
  document.addEventListener("click", ({target}) => {
    if (target.closest('[class*="st-key-sample-"] button')) target.closest('[data-testid="stMain"]').scrollTo(0, 0);
  });

  // On a change of page the server forgets any edit that it has not yet applied. So a link waits for the end of the run
  // that an edit asked for, or until it is clear that no run follows.
  const LINK = '[data-testid="stSidebarNavLink"], [data-testid="stPageLink-NavLink"]';
  const isIdle = () => document.querySelector('[data-test-script-state="notRunning"]');
  let editedAt = 0, patience = 0, typedIn = null, waiting = null;
  const isPending = () => editedAt && Date.now() - editedAt < (isIdle() ? patience : 20000);
  const commit = ({target}) => { if (target === typedIn) [editedAt, patience, typedIn] = [Date.now(), 5000, null]; };
  const follow = address => {
    if (isPending()) return waiting = setTimeout(follow, 30, address);
    [...document.querySelectorAll(LINK)].find(link => link.href === address)?.click();
  };
  new MutationObserver(() => { if (isIdle() && Date.now() - editedAt > 50) editedAt = 0; })
    .observe(document.body, {subtree: true, attributeFilter: ["data-test-script-state"]});
  document.addEventListener("input", ({target}) => { if (target.type !== "file") typedIn = target; }, true);
  document.addEventListener("focusout", commit, true);
  document.addEventListener("keydown", event => event.key === "Enter" && commit(event), true);
  document.addEventListener("click", event => {
    const link = event.target.closest(LINK);
    if (!link && event.target.closest('button, label, [role="option"]') && !isPending()) {
      [editedAt, patience] = [Date.now(), 1000];
    }
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    typedIn?.blur();  // a tap does not move the focus on every device
    clearTimeout(waiting);
    if (!isPending()) return;
    event.preventDefault();
    event.stopPropagation();
    follow(link.href);
  }, true);
}
</script>"""
# Tight enough that the pages, what is in use and Save all fit a window 720 pixels high.
_COMPACT = """<style>
[data-testid="stSidebarHeader"] {height: 2rem; margin-bottom: 0}
[data-testid="stSidebarNavLink"] {margin-block: 0; line-height: 1.6rem}
[data-testid="stNavSectionHeader"] {margin-block: 0.2rem 0; line-height: 1.3rem; font-size: 0.75rem}
[data-testid="stSidebarNavSeparator"] {padding-top: 0.4rem}
[data-testid="stSidebarUserContent"] {padding-top: 0.5rem}
</style>"""


def show_page(sections: dict[str, dict[str, tuple[str, str]]]) -> None:
    """Run the chosen page. `sections` holds each page's title and icon; the very first is the front page."""
    tab, notice = visitors.this_tab(), state.attach()
    page = st.navigation(
        {
            section: [
                st.Page(page_path(name), title=title, icon=f":material/{icon}:")
                for name, (title, icon) in pages.items()
            ]
            for section, pages in sections.items()
        }
    )
    st.html(STYLE + _COMPACT)
    st.container(key="page-script").html(_SCRIPT, unsafe_allow_javascript=True)
    _show_sidebar(tab.work)
    with st.container(key="notice"):
        if notice:
            alert(notice, "info" if tab.work else "warning")
            st.button("Dismiss", on_click=state.show, args=(tab.work,), type="tertiary")
        cohorts = tab.work.analysis.endpoint_cohorts.values() if tab.work else ()
        if len({repr(own_keywords(cohort)) for cohort in cohorts}) < len(cohorts):
            alert("Two endpoints are still the same. Choose the new one's Outcome on the Data page.", "warning")
    tab.seal()  # what the last click did, since the page may take a while
    if page.url_path:
        warm_up.wait_for_libraries()
    try:
        page.run()
    except InputError as error:
        alert(str(error), "error")
    finally:
        tab.seal()
        warm_up.start()  # after the front page is drawn, so as not to slow it


def show_failure(error: Exception) -> bool:
    """A sentence in place of Streamlit's traceback."""
    alert(jobs.describe(error), "error")
    return True


def _show_sidebar(work: Work | None) -> None:
    with st.sidebar:
        downloads.deliver(work)
        _run_on_reconnecting()
        with st.container(gap="xsmall"):
            if work:
                _in_use(work.analysis)
                _saving(work)
                _exclusions(work.analysis)
                _closing(work)
            _other_work(work)
        if work:
            _display(work.analysis)
        st.caption("A research tool, not a medical device.")


def _in_use(analysis: Analysis) -> None:
    cohort, applied = analysis.cohort, len(analysis.applied_exclusions)
    events = analysis.analysed.n_events if applied < len(cohort) else 0
    after = f", after excluding {applied:,} of {len(cohort):,}" if applied else ""
    with st.container(gap="xxsmall", key="in-use"):
        st.html(f'<p class="aside" style="opacity: 1"><b>{escape(cohort.name)}</b></p>')
        if len(analysis.endpoints) > 1:
            bound(
                st.selectbox, "Endpoint in use", state.widget_key("endpoint"), analysis.endpoint,
                partial(state.amend, Analysis.use_endpoint), options=analysis.endpoints, label_visibility="collapsed",
            )  # fmt: skip
        else:
            aside(f"Endpoint: {cohort.endpoint}")
        if cohort.subgroup:
            aside(f"Subgroup: {cohort.subgroup}")
        aside(f"{count(len(cohort) - applied, 'patient')}, {count(events, 'event')}{after}")


def _exclusions(analysis: Analysis) -> None:
    with st.container():
        if excluded := len(analysis.excluded_ids):
            setting(
                analysis, "apply_exclusions", st.toggle, f"Leave out the {excluded:,} excluded",
                help="Applies to every page but Data and Outliers, which always show the whole cohort.",
            )  # fmt: skip


def _saving(work: Work) -> None:
    downloads.save_button("save-in-sidebar", type="primary" if work.unsaved else "secondary", width="stretch")
    st.caption(
        "Unsaved changes" if work.unsaved else "All changes saved" if work.saved_as else "No changes to save",
        help=f"Survcore keeps your analysis in memory for {keep_hours():g} hours after you last had it open, unless "
        f"it is stopped. {gate.on_disk()} Saving downloads a file that opens it again. {storage.WARNING}",
    )
    if work.sealing_failed:
        alert("Survcore cannot write to its disk, so a restart would lose your changes. Save the analysis.", "warning")


def _closing(work: Work) -> None:
    if not work.unsaved:
        st.button("Close this analysis", on_click=state.close, icon=":material/close:", type="tertiary")
        return
    with st.popover("Close this analysis", icon=":material/close:", type="tertiary"):
        aside("Your unsaved changes will be lost, and there is no way back.")
        st.button("Close without saving", on_click=state.close)


def _other_work(in_use: Work | None) -> None:
    for other in reversed(state.workspace().works):
        if other is not in_use:
            label = f"Back to {literal(other.analysis.cohort.name)}"
            if other.analysis.reviews:
                label += f", {count(len(other.analysis.reviews), 'decision')}"
            st.button(
                f"{label} (unsaved)" if other.unsaved else label, key=f"back-{other.number}", on_click=state.show,
                args=(other,), icon=":material/undo:", type="tertiary", wrap=True,
            )  # fmt: skip


def _display(analysis: Analysis) -> None:
    with st.expander("Display"):
        if analysis.cohort.unit in DAYS_IN:
            setting(
                analysis, "shown_unit", st.selectbox, "Show time in", options=list(DAYS_IN), index=None,
                placeholder=analysis.time_scale.unit,
            )  # fmt: skip
        time_setting(analysis, "axis_end", "Axis end", "Where time axes stop. It changes no result.")


@st.fragment(run_every=24 * 3600)
def _run_on_reconnecting() -> None:
    """Only a page with a timer asks for a run when its connection returns.

    After a long break the server has forgotten the page's widgets, and would ignore the first click or note.
    """
