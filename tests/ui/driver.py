"""Drive the pages without a browser."""

import html
import re
from xml.etree import ElementTree

import pandas as pd
from streamlit.testing.v1 import AppTest

from survcore.runtime.paths import page_path


def _shell():
    from unittest.mock import patch

    import app

    with patch("survcore.ui.widgets.is_open", lambda _: True):  # AppTest cannot open an expander
        app.main()


def open_page(name, analysis=None):
    """The finished page `name`, with this analysis in use."""
    app = AppTest.from_function(_shell, default_timeout=120)
    if analysis is not None:
        app.session_state["analysis"] = analysis
    app.run()
    return settle(app if name == "data" else app.switch_page(page_path(name)))


def open_tab(app, page, label):
    return settle(app, {f"tabs-{page}-{app.session_state['analysis_number']}": label})


def settle(app, held=None):
    """Run the page until no job is under way, and check that nothing was raised.

    AppTest forgets the open tab from one run to the next, so the values in `held` are set before each.
    """

    def run():
        for key, value in (held or {}).items():
            app.session_state[key] = value
        app.run()

    run()
    while busy := [job for job in app.session_state["jobs"].values() if not (job.failure or job.cancelled.is_set())]:
        for job in busy:
            job.thread.join()
        run()
        if all(job in app.session_state["jobs"].values() for job in busy) and all(job.result.ready for job in busy):
            break
    assert not app.exception, [(error.message, error.stack_trace) for error in app.exception]
    return app


def sentences(app):
    """The page's findings, asides and alerts, as one text."""
    bodies = [element.proto.body for element in app.get("html")]
    return "\n".join(html.unescape(re.sub("<[^>]*>", "", body)) for body in bodies if not body.startswith("<style"))


def tables(app):
    """The page's plain tables, as text."""
    bodies = [element.proto.body for element in app.get("html") if element.proto.body.startswith('<div class="table"')]
    rows = [[[cell.text or "" for cell in row] for row in ElementTree.fromstring(body).iter("tr")] for body in bodies]
    return [pd.DataFrame(cells, columns=names) for names, *cells in rows]
