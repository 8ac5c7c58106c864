import json
from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import Any

import streamlit as st

from survcore.analysis import Analysis, storage
from survcore.analysis.settings import MODELS, PaperItem, Settings
from survcore.cohort.wording import listing
from survcore.report import contents, reproduce
from survcore.report.blocks import CATALOGUE, Chart, Table, Text
from survcore.report.manuscript import KINDS, Part
from survcore.report.queries import make_query_list
from survcore.runtime import Progress, Result
from survcore.ui import downloads, jobs, render, state, widgets
from survcore.ui.downloads import offer_file
from survcore.ui.text import alert, aside, finding, literal

analysis = render.begin("Report")
settings, items = analysis.settings, contents.items(analysis)
kind = KINDS.get(settings.paper or "")
variables = [*analysis.cohort.X, *analysis.cohort.during]
stem = PurePath(analysis.cohort.name).stem


def choose_kind(paper: str) -> None:
    """Results that were added from the pages stay. The main variable no longer follows the Groups page."""
    added = [item for item in items if item.endpoint]
    analysis.change(paper=paper or None, paper_variable=contents.main_variable(analysis) if paper else None)
    analysis.change(contents=[*contents.usual_items(analysis), *added] if added else None)


def choose_variable(name: str | None) -> None:
    if name is None or name in variables:
        analysis.change(group=name, paper_variable=name if kind else None)


def ask_about_the_paper() -> None:
    names = {"": "No paper: the full report"} | {key: each.name for key, each in KINDS.items()}
    widgets.bound(
        st.selectbox, "What is the paper?", state.widget_key("paper"), settings.paper or "", choose_kind,
        options=list(names), format_func=names.get,
    )  # fmt: skip
    if kind and not kind.variable:
        widgets.setting(analysis, "predict_with", st.selectbox, "Model", options=list(MODELS), format_func=MODELS.get)
        return
    variable = contents.main_variable(analysis)
    widgets.bound(
        st.selectbox, kind.variable if kind else "Compare groups by", state.widget_key("paper-variable"), variable,
        choose_variable, index=None, placeholder="Choose a column" if kind else "No comparison",
        **widgets.listed(variables, [variable]),
    )  # fmt: skip


def replace_items(start: int, stop: int, *new: PaperItem) -> None:
    analysis.change(contents=[*items[:start], *new, *items[stop:]])


def preview(part: Part) -> None:
    """Two items may show the same figure, so each download is named after its place in the paper."""
    render.show(
        block._replace(name=f"{block.title.partition('.')[0]} {block.name}") if isinstance(block, Chart | Table)
        else block._replace(kind="finding") if isinstance(block, Text) and block.kind == "lead"
        else block
        for block in sorted(part.blocks, key=lambda block: not isinstance(block, Text))
    )  # fmt: skip


def label_of(part: Part) -> str:
    failed = any(contents.NOT_AVAILABLE in block.text for block in part.blocks if isinstance(block, Text))
    endpoint = part.item.endpoint if len(analysis.endpoints) > 1 else ""
    changed = Settings(**part.item.settings).changed
    own = [f"{name.replace('_', ' ')}: {json.dumps(value, ensure_ascii=False)}" for name, value in changed.items()]
    return " · ".join(filter(None, ["Not available" if failed else "", part.cited, part.title, endpoint, *own]))


def show_item(place: int, part: Part, above: int | None) -> None:
    """One row of the list. `above` is the place of the row that it can move in front of."""
    item, button = part.item, partial(st.button, type="tertiary", on_click=replace_items)
    row, buttons = st.columns([3, 1.3])
    with row:
        widgets.folded(literal(label_of(part)), partial(preview, part), key=f"item-{place}-{item.result}")
    with buttons, st.container(horizontal=True):
        button("Up", f"up-{place}", disabled=above is None, args=(above, place + 1, item, *items[above:place]))
        if kind:
            label = "To Results" if item.supplement else "To supplement"
            button(label, f"move-{place}", args=(place, place + 1, item._replace(supplement=not item.supplement)))
        button("Remove", f"remove-{place}", args=(place, place + 1))


def show_list(parts: list[Part] | None) -> None:
    """Until the results are ready the list has no numbers, and still shows those that this cohort has no use for."""
    above: dict[bool, int | None] = {False: None, True: None}
    for place, part in enumerate(parts or [Part(item, contents.entry_of(item).title, []) for item in items]):
        if parts and not part.blocks and not part.item.endpoint:
            continue
        if part.item.supplement and above[True] is None:
            aside("In the supplement")
        show_item(place, part, above[part.item.supplement])
        above[part.item.supplement] = place


def offer_more() -> None:
    titles = {key: entry.title for key, entry in CATALOGUE.items()}
    widgets.bound(
        st.selectbox, "Add a result, with the settings that its page has now", state.widget_key("add"), None,
        lambda key: analysis.change(contents=[*items, contents.as_it_stands(analysis, CATALOGUE[key])]),
        options=sorted(titles, key=titles.__getitem__), format_func=titles.get, index=None,
        placeholder="Or press Add to paper on any page",
    )  # fmt: skip
    if settings.contents is not None:
        st.button("Restore the usual list", on_click=lambda: analysis.change(contents=None))


def written(name: str, make: Callable[[Analysis, bool, Progress], Any]) -> Result[Any]:
    shown = with_patients
    return analysis.written(name, shown, lambda copy, progress: make(copy, shown, progress))


finding(
    f"A manuscript on {listing(analysis.endpoints)}: Methods, Results and a supplement, with blanks to fill."
    if kind
    else "The full report holds every result and its methods. Say what the paper is to get a short manuscript instead."
)
with st.container(horizontal=True):
    ask_about_the_paper()
files = st.container()
with_patients = st.checkbox(
    "Show counts under five" if kind else "List single patients in the report",
    key=state.widget_key("with-patients"), persist_state="session",
    help="Shows small counts, and names by ID the patients of any result that lists them.",
)  # fmt: skip
problem = contents.lacking(analysis)
ready = not problem
with st.container():
    if problem:
        alert(problem)
    elif kind or items:
        if settings.paper == "treatment" and not settings.decided and settings.group not in analysis.cohort.during:
            widgets.next_step("treatments", "Say when the treatment was decided. Until then, time zero is assumed")
        with files:
            parts = jobs.request(written("paper", contents.paper_parts), "Computing the results")
        ready = parts is not None
        with st.container(gap="small"):
            show_list(parts)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            offer_more()

st.subheader("Files that hold patient data", anchor=False)
workbook, queries, saved = (column.container(gap="small") for column in st.columns(3, border=True))
with saved:
    downloads.save_button("save-on-page")
    aside("The upload, your choices and your notes. Open it on the Data page to carry on.")

with st.expander("The same without a browser"):
    choices = reproduce.choices_of(analysis)
    where, command, python = reproduce.recipe(analysis, with_patients, bool(choices))
    if choices:
        st.download_button("Download choices file", choices, reproduce.choices_name(analysis), on_click="ignore")
        aside("How the file is read, the endpoints and every setting. It holds no ID, but quotes the values you named.")
    elif (work := state.work()) and (work.unsaved or not analysis.saved_name):
        alert(f"Save the analysis first, as {storage.file_name(analysis)}.")
    aside(where)
    st.code(command, None, wrap_lines=True)
    st.code(python, "python", wrap_lines=True)

documents = [("report", "html", contents.make_report), ("Word file", "docx", contents.make_word)]
if kind:
    documents.reverse()
with files, st.container(horizontal=True):
    for place, (what, suffix, make) in enumerate(documents if ready else ()):
        name = f"{stem}-{'paper' if kind else 'report'}.{suffix}"
        ready = offer_file(written(what, make), what, name, start=ready, type="secondary" if place else "primary")
with workbook:
    offer_file(analysis.written("workbook", None, contents.make_workbook), "workbook", f"{stem}.xlsx", start=ready)
    aside("Every table at full precision, and a row for each patient.")
with queries:
    offer_file(analysis.written("queries", None, make_query_list), "query list", f"{stem}-queries.xlsx")
    aside('For the data manager: each row left out, warning and patient marked "check", with its row in the sheet.')
