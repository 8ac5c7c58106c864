"""What surrounds every page."""

import streamlit as st

from survcore.analysis.endpoints import own_keywords
from survcore.runtime import InputError
from survcore.runtime.paths import page_path
from survcore.ui import jobs, state
from survcore.ui.server import visitors, warm_up
from survcore.ui.sidebar import show_sidebar
from survcore.ui.text import STYLE, alert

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
    st.html(STYLE)
    st.container(key="page-script").html(_SCRIPT, unsafe_allow_javascript=True)
    show_sidebar()
    with st.container(key="notice"):
        if notice:
            alert(notice, "info" if state.work() else "warning")
            st.button("Dismiss", on_click=state.show, args=(state.work(),), type="tertiary")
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
