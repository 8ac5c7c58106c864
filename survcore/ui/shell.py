"""What surrounds every page."""

import streamlit as st

from survcore.runtime import InputError
from survcore.runtime.paths import page_path
from survcore.ui import jobs, state
from survcore.ui.page_script import add_page_script
from survcore.ui.server import visitors, warm_up
from survcore.ui.sidebar import show_sidebar
from survcore.ui.text import STYLE, alert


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
    add_page_script()
    show_sidebar()
    with st.container(key="notice"):
        if notice:
            alert(notice, "info" if state.work() else "warning")
            st.button("Dismiss", on_click=state.show, args=(state.work(),), type="tertiary")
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
