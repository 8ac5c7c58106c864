"""Preparing the data: the sampling design, a composite endpoint, a landmark, and changes to predictors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import listing
from survcore.importer import Attempt
from survcore.importer.cells.column import Column
from survcore.importer.checks import check_span, typed_cuts
from survcore.importer.prepare.changes import group_names
from survcore.importer.prepare.endpoints import further_endpoints, words_for
from survcore.importer.prepare.landmark import end_words, mark_name
from survcore.ui.data.draft import Draft
from survcore.ui.data.subgroup import pick_several, set_entries
from survcore.ui.text import aside, literal
from survcore.ui.widgets import folded, listed

CUTS_HELP = (
    "Numbers with spaces between. 20 50 gives: up to 20, over 20 to 50, over 50. <65 gives: under 65, 65 or more."
)
# Each keyword's label and help.
_CONTROLS = {
    "weights": ("Sampling weights", "How many patients each row stands for, as in a case-cohort study or a survey."),
    "cluster": (
        "Cluster",
        "Patients who may be alike, such as those of a centre or a matched pair. Limits and p-values then allow for "
        "that. For two eyes of a patient, choose the patient's ID.",
    ),
    "split": (
        "Training and test sets",
        "A column that marks training and test sets, or centres to leave out in turn. The Accuracy page uses it.",
    ),
    "during": (
        "Happens during follow-up",
        "The date or time of something, such as a transplant, that counts only from then on. A column that says "
        "whether it ever happened would flatter those patients.",
    ),
    "or_event": (
        "Also count as the event",
        "For a composite endpoint, such as recurrence or death. Whichever comes first is the event.",
    ),
    "end": ("End follow-up at", "Everyone still followed is censored then. It counts from the file's time zero."),
    "landmark": (
        "Landmark at",
        "Starts the clock then, in the patients who are still free of any event. This lets you use what was learnt up "
        "to then, such as a response.",
    ),
    "by_landmark": (
        "Make a predictor of what had happened by the landmark",
        "Choose the date or time of a response, a transplant or the like. The new predictor is Yes only if it had "
        "happened by the landmark. A column that says whether it ever happened would flatter those patients.",
    ),
}


def section(draft: Draft, label: str, keywords: list[str], draw: Callable[[], None]) -> None:
    """An expander that is open from the start if any of these keywords is in use. Then only the user moves it."""
    in_use = st.session_state.setdefault(draft.key(f"used-{label}"), any(map(draft.keywords.get, keywords)))
    folded(label, draw, in_use, draft.key(label))


def show_design(draft: Draft, attempt: Attempt) -> None:
    """The columns that say how patients were sampled and grouped, and what happens to them later."""
    roles = "weights", "cluster", "split"

    def choose(keyword: str, name: str | None) -> None:
        draft.change(**{keyword: name or ""})

    def draw() -> None:
        for place, keyword in zip(st.columns(3), roles, strict=True):
            label, help = _CONTROLS[keyword]
            with place:
                draft.select(
                    label, draft.keywords.get(keyword), partial(choose, keyword), attempt.sheet.columns, help=help
                )
        _parts(draft, attempt, "during")

    section(draft, "Sampling weights, clusters, test sets and later treatments", [*roles, "during"], draw)


def show_preparing(draft: Draft, attempt: Attempt) -> None:
    """The changes to the outcome, and then those to single predictors."""

    def draw() -> None:
        if attempt.outcome:
            _outcome(draft, attempt, attempt.outcome)
        _predictors(draft, attempt)

    label = "Prepare the data: composite endpoint, end of follow-up, landmark, groups"
    section(draft, label, ["or_event", "end", "landmark", "cuts", "relabel", "rename", "log"], draw)


def ending(cohort: Cohort) -> str:
    """For the page's first sentence, whose counts are otherwise puzzling."""
    rule = cohort.reading and cohort.reading.outcome
    return f" {end_words(rule, 'ends')}." if rule and rule.end else ""


def _outcome(draft: Draft, attempt: Attempt, rule: OutcomeRule) -> None:
    wide, *places = st.columns([2, 1, 1])
    with wide:
        _parts(draft, attempt, "or_event")
        if rule.others:
            draft.widget(
                st.checkbox, "Censor an event that follows the last assessment for another", rule.censor_late_events,
                lambda censor: draft.change(late_events="censor" if censor else "count"),
                help="Such as a death long after the last scan. Counting it is usual, but a recurrence may have come "
                "first, unseen. Censoring it is the usual sensitivity analysis.",
            )  # fmt: skip
    for place, keyword, example in zip(places, ("end", "landmark"), ("5 years", "6 months"), strict=True):
        label, help = _CONTROLS[keyword]
        draft.widget(
            place.text_input, label, draft.keywords.get(keyword, ""), partial(_set_span, draft, keyword, rule.unit),
            placeholder=f"Such as {example}", help=help,
        )  # fmt: skip
    if "landmark" in draft.keywords:
        _parts(draft, attempt, "by_landmark")
        with st.container():
            for name in map(mark_name, rule.marks):
                aside(f"{name}: {_level_sizes(attempt, name)}")


def _parts(draft: Draft, attempt: Attempt, keyword: str) -> None:
    """The list of further endpoints that a keyword holds."""
    if not attempt.outcome:
        return
    offers = further_endpoints(attempt.sheet, attempt.offered, attempt.outcome, attempt.id)
    chosen = {words_for(part, offers): part for part in draft.keywords.get(keyword, [])}
    offers |= chosen

    def choose(picked: list[str]) -> None:
        parts = [offers.get(words, {"event": words}) for words in picked]
        draft.change(**{keyword: parts or None} | ({"late_events": None} if keyword == "or_event" else {}))

    label, help = _CONTROLS[keyword]
    pick_several(draft, label, list(chosen), choose, **listed(offers, chosen), placeholder="Nothing", help=help)


def _set_span(draft: Draft, keyword: str, unit: str | None, typed: str) -> None:
    """A bare number gets the file's unit, so that it keeps its meaning beside an endpoint in another."""
    try:
        span = check_span(f"{typed} {unit or ''}" if typed.strip()[-1].isdigit() else typed) if typed.strip() else None
    except ValueError:
        st.toast(f"That was not taken. Type a number and a unit: {', '.join(DAYS_IN)}.")
        return
    changes: dict[str, Any] = {keyword: span}
    if keyword == "landmark" and span != draft.keywords.get("landmark") and draft.reading:
        # Whether a column was known by one landmark says nothing of another, so each is asked about again.
        answered = [
            *draft.reading.doubtful,
            *(name for name, why in draft.reading.left_out.items() if "landmark" in why),
        ]
        for key in draft.keywords.keys() & {"include", "exclude", "predictors"}:
            changes[key] = [name for name in draft.keywords[key] if name not in answered]
        changes |= {"known": None, "by_landmark": span and draft.keywords.get("by_landmark")}
    draft.change(**changes)


def _predictors(draft: Draft, attempt: Attempt) -> None:
    """A changed predictor is offered even if the change has failed, so that it can be put right."""
    changed = {name: key for key in ("cuts", "relabel", "log") for name in draft.keywords.get(key, ())}
    names = [name for name in (draft.reading.predictors if draft.reading else changed) if name in attempt.sheet.columns]
    left, *places = st.columns([2, 1, 1], vertical_alignment="bottom")
    key = draft.key("being-prepared")  # not a widget's, which would be forgotten whenever the file is read again
    name = st.session_state.get(key) if st.session_state.get(key) in names else None
    with left:
        pick = partial(st.session_state.__setitem__, key)
        draft.select("Group, rename or transform a predictor", name, pick, names, nothing="Choose a predictor")
    with st.container():
        if name:
            _controls(draft, attempt.sheet[name], *places)
        for name, how in changed.items():
            label = _entry(draft, "rename", name, name)
            aside(f"{name}: {'its logarithm' if how == 'log' else _level_sizes(attempt, label)}")


def _controls(draft: Draft, column: Column, middle: Any, right: Any) -> None:
    name = column.name
    cuts, labels = _entry(draft, "cuts", name, []), _entry(draft, "relabel", name, {})
    logged = name in draft.keywords.get("log", ())

    def cut(typed: str) -> None:
        try:
            _transform(draft, name, cuts=typed_cuts(typed))
        except ValueError:
            st.toast(f"That was not taken. {CUTS_HELP}")

    def relabel(level: str, typed: str) -> None:
        now = {old: new for old, new in (labels | {level: typed.strip()}).items() if new}
        # The reference is kept by the level's name in the file, which no renaming changes.
        reference = _entry(draft, "references", name, None)
        reference = {new: old for old, new in labels.items()}.get(reference, reference)
        set_entries(draft, name, relabel=now, references=reference)

    if column.kind != "text":
        draft.widget(
            middle.text_input, "Cut at", " ".join(cuts), cut, key=f"cuts-{name}", placeholder="Such as 20 50",
            help=CUTS_HELP,
        )  # fmt: skip
    if column.kind == "number":
        draft.widget(
            right.checkbox, "Take the logarithm", logged, partial(_transform, draft, name), key=f"log-{name}",
            help="The natural logarithm. If the column has zeros, 1 is added first.",
        )  # fmt: skip
    draft.widget(
        st.text_input, f"Name of {literal(name)}", _entry(draft, "rename", name, ""),
        lambda typed: set_entries(draft, name, rename=typed.strip()), placeholder=name,
        help="It is used on every page, in the report, on the patient's sheet and in a saved model.",
    )  # fmt: skip
    if cuts or (not logged and column.n_values <= (60 if column.kind == "text" else 8)):
        aside("Type a new name for any level. Levels with the same name are merged.")
        row = st.container(horizontal=True, vertical_alignment="bottom")
        for level in group_names(cuts) if cuts else column.labels.levels:
            draft.widget(
                row.text_input, f"{literal(level)} becomes", labels.get(level, ""), partial(relabel, level),
                key=f"label-{name}-{level}", placeholder=level, width=200,
            )  # fmt: skip


def _transform(draft: Draft, name: str, log: bool = False, cuts: list[str] | None = None) -> None:
    """Replace all that is done to this column's values. Its reference is chosen afresh."""
    logged = [key for key in draft.keywords.get("log", []) if key != name] + ([name] if log else [])
    set_entries(draft, name, {"log": logged or None}, cuts=cuts, relabel=None, references=None)


def _level_sizes(attempt: Attempt, name: str) -> str:
    if not attempt.cohort or name not in attempt.cohort.X:
        return "not in use"
    return listing(f"{level} ({size:,})" for level, size in attempt.cohort.X[name].value_counts(sort=False).items())


def _entry(draft: Draft, keyword: str, name: str, default: Any) -> Any:
    return draft.keywords.get(keyword, {}).get(name, default)
