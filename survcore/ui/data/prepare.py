"""Preparing the data: a composite endpoint, an end of follow-up, a landmark, and changes to predictors."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer import Attempt
from survcore.importer.cells.column import Column
from survcore.importer.checks import Part, check_span, typed_cuts
from survcore.importer.prepare.changes import group_names
from survcore.importer.prepare.endpoints import further_endpoints, words_for
from survcore.importer.prepare.landmark import end_words, mark_name
from survcore.ui.data.draft import Draft
from survcore.ui.data.subgroup import pick_several, with_entry
from survcore.ui.text import aside, literal
from survcore.ui.widgets import folded, listed

CUTS_HELP = (
    "Numbers with spaces between. 20 50 gives: up to 20, over 20 to 50, over 50. <65 gives: under 65, 65 or more."
)
_MOST_LEVELS, _FEW_NUMBERS, _SIDE_BY_SIDE = 60, 8, 4
_KEYWORDS = ("or_event", "end", "landmark", "cuts", "relabel", "rename", "log")
_ROLES = {"weights": "Sampling weights", "cluster": "Cluster", "split": "Training and test sets"}
_HELP = {
    "weights": "How many patients each row stands for, as in a case-cohort study or a survey.",
    "cluster": "Patients who may be alike, such as those of a centre or a matched pair. Limits and p-values then allow "
    "for that. For two eyes of a patient, choose the patient's ID.",
    "split": "A column that marks training and test sets, or centres to leave out in turn. The Accuracy page uses it.",
    "during": "The date or time of something, such as a transplant, that counts only from then on. A column that says "
    "whether it ever happened would flatter those patients.",
    "or_event": "For a composite endpoint, such as recurrence or death. Whichever comes first is the event.",
    "late_events": "Such as a death long after the last scan. Counting it is usual, but a recurrence may have come "
    "first, unseen. Censoring it is the usual sensitivity analysis.",
    "end": "Everyone still followed is censored then. It counts from the file's time zero.",
    "landmark": "Starts the clock then, in the patients who are still free of any event. This lets you use what was "
    "learnt up to then, such as a response.",
    "by_landmark": "Choose the date or time of a response, a transplant or the like. The new predictor is Yes only if "
    "it had happened by the landmark. A column that says whether it ever happened would flatter those patients.",
}


def show_changes(draft: Draft, attempt: Attempt) -> None:
    """The changes are listed even if one has failed, so that it can be undone."""
    changed = [name for key in ("cuts", "relabel", "log") for name in draft.keywords.get(key, ())]
    names = [name for name in (draft.reading.predictors if draft.reading else changed) if name in attempt.sheet.columns]
    left, middle, right = st.columns([2, 1, 1], vertical_alignment="bottom")
    key = draft.key("being-prepared")  # not a widget's, which would be forgotten whenever the file is read again
    name = st.session_state.get(key) if st.session_state.get(key) in names else None
    with left:
        pick = partial(st.session_state.__setitem__, key)
        draft.select("Group, rename or transform a predictor", name, pick, names, nothing="Choose a predictor")
    with st.container():
        if name:
            _controls(draft, attempt.sheet[name], middle, right)
    made = st.container(gap=None)
    for each in dict.fromkeys(changed):
        with made.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.text(f"{each}: {_summary(draft, attempt, each)}")
            st.button(
                "Undo", key=draft.key(f"unprepare-{each}"), on_click=partial(_set, draft, each), type="tertiary",
                icon=":material/undo:",
            )  # fmt: skip


def _controls(draft: Draft, column: Column, middle: Any, right: Any) -> None:
    name = column.name
    cuts, logged = draft.keywords.get("cuts", {}).get(name, []), name in draft.keywords.get("log", ())
    if column.kind != "text":
        with middle:
            draft.widget(
                st.text_input, "Cut at", " ".join(cuts), partial(_cut, draft, name), key=f"cuts-{name}",
                placeholder="Such as 20 50", help=CUTS_HELP,
            )  # fmt: skip
    if column.kind == "number":
        with right:
            draft.widget(
                st.checkbox, "Take the logarithm", logged, lambda log: _set(draft, name, log=log), key=f"log-{name}",
                help="The natural logarithm. If the column has zeros, 1 is added first.",
            )  # fmt: skip
    draft.widget(
        st.text_input, f"Name of {literal(name)}", draft.keywords.get("rename", {}).get(name, ""),
        partial(_rename, draft, name), key=f"name-{name}", placeholder=name,
        help="It is used on every page, in the report, on the patient's sheet and in a saved model.",
    )  # fmt: skip
    if cuts:
        _labels(draft, name, group_names(cuts))
    elif not logged and column.n_values <= (_MOST_LEVELS if column.kind == "text" else _FEW_NUMBERS):
        _labels(draft, name, column.labels.levels)


def _rename(draft: Draft, name: str, typed: str) -> None:
    draft.change(rename=with_entry(draft, "rename", name, typed.strip()))


def _labels(draft: Draft, name: str, levels: list[str]) -> None:
    labels = draft.keywords.get("relabel", {}).get(name, {})

    def rename(level: str, typed: str) -> None:
        now = {old: new for old, new in (labels | {level: typed.strip()}).items() if new and new != old}
        # The reference is kept by the level's name in the file, which no renaming changes.
        reference = draft.keywords.get("references", {}).get(name)
        reference = next((old for old, new in labels.items() if new == reference), reference)
        _set(draft, name, cuts=draft.keywords.get("cuts", {}).get(name), relabel=now, reference=reference)

    aside("Type a new name for any level. Levels with the same name are merged.")
    for first in range(0, len(levels), _SIDE_BY_SIDE):
        for place, level in zip(st.columns(_SIDE_BY_SIDE, vertical_alignment="bottom"), levels[first:], strict=False):
            with place:
                draft.widget(
                    st.text_input, f"{literal(level)} becomes", labels.get(level, ""), partial(rename, level),
                    key=f"label-{name}-{level}", placeholder=level,
                )  # fmt: skip


def _cut(draft: Draft, name: str, typed: str) -> None:
    try:
        _set(draft, name, cuts=typed_cuts(typed))
    except ValueError:
        st.toast(f"That was not taken. {CUTS_HELP}")


def _set(
    draft: Draft, name: str, cuts: list[str] | None = None, relabel: dict[str, str] | None = None, log: bool = False,
    reference: str | None = None,
) -> None:  # fmt: skip
    """All that is done to this column. Without a `reference`, one is chosen afresh."""
    logged = [key for key in draft.keywords.get("log", []) if key != name] + [name] * log
    own = {"cuts": cuts, "relabel": relabel, "references": reference}
    draft.change(log=logged or None, **{key: with_entry(draft, key, name, value) for key, value in own.items()})


def _summary(draft: Draft, attempt: Attempt, name: str) -> str:
    if name in draft.keywords.get("log", ()):
        return "its logarithm"
    name = draft.keywords.get("rename", {}).get(name, name)
    if attempt.cohort is None or name not in attempt.cohort.X:
        return "in groups, but not in use"
    return level_sizes(attempt.cohort.X[name])


def level_sizes(values: pd.Series) -> str:
    sizes = values.value_counts(sort=False)
    return "; ".join(f"{level} ({size:,})" for level, size in sizes[:_FEW_NUMBERS].items()) + "; …" * (
        len(sizes) > _FEW_NUMBERS
    )


def ending(cohort: Cohort) -> str:
    """For the page's first sentence, whose counts are otherwise puzzling."""
    rule = cohort.reading and cohort.reading.outcome
    return f" {end_words(rule, 'ends')}." if rule and rule.end else ""


def show_preparing(draft: Draft, attempt: Attempt) -> None:
    # Open from the start if anything is in use; after that only the user opens and closes it.
    in_use = st.session_state.setdefault(draft.key("prepared"), any(map(draft.keywords.get, _KEYWORDS)))

    def draw() -> None:
        if attempt.outcome:
            _outcome(draft, attempt, attempt.outcome)
        show_changes(draft, attempt)

    label = "Prepare the data: composite endpoint, end of follow-up, landmark, groups"
    folded(label, draw, in_use, draft.key("preparing"))


def show_design(draft: Draft, attempt: Attempt) -> None:
    """The columns that say how patients were sampled and grouped, and what happens to them later."""
    in_use = any(map(draft.keywords.get, ("weights", "cluster", "split", "during")))

    def draw() -> None:
        for place, (keyword, label) in zip(st.columns(3), _ROLES.items(), strict=True):
            with place:
                draft.select(
                    label, draft.keywords.get(keyword), lambda name, key=keyword: draft.change(**{key: name or ""}),
                    attempt.sheet.columns, help=_HELP[keyword],
                )  # fmt: skip
        if attempt.outcome:
            offers = further_endpoints(attempt.sheet, attempt.offered, attempt.outcome, attempt.id)
            _parts(draft, "during", "Happens during follow-up", offers)

    label = "Sampling weights, clusters, test sets and later treatments"
    folded(label, draw, st.session_state.setdefault(draft.key("designed"), in_use), draft.key("design"))


def _outcome(draft: Draft, attempt: Attempt, rule: OutcomeRule) -> None:
    offers = further_endpoints(attempt.sheet, attempt.offered, rule, attempt.id)
    wide, middle, right = st.columns([2, 1, 1])
    with wide:
        _parts(draft, "or_event", "Also count as the event", offers)
        if draft.keywords.get("or_event"):
            draft.widget(
                st.checkbox, "Censor an event that follows the last assessment for another",
                draft.keywords.get("late_events") == "censor",
                lambda censor: draft.change(late_events="censor" if censor else "count"), help=_HELP["late_events"],
            )  # fmt: skip
    with middle:
        _span(draft, "end", "End follow-up at", "Such as 5 years", rule)
    with right:
        _span(draft, "landmark", "Landmark at", "Such as 6 months", rule)
    if draft.keywords.get("landmark"):
        _parts(draft, "by_landmark", "Make a predictor of what had happened by the landmark", offers)
        with st.container():
            for name in map(mark_name, rule.marks):
                if attempt.cohort and name in attempt.cohort.X:
                    aside(f"{name}: {level_sizes(attempt.cohort.X[name])}")


def _parts(draft: Draft, keyword: str, label: str, offers: dict[str, Part]) -> None:
    chosen = {words_for(part, offers): part for part in draft.keywords.get(keyword, [])}

    def choose(picked: list[str]) -> None:
        parts = [(offers | chosen).get(words, {"event": words}) for words in picked]
        draft.change(**{keyword: parts or None} | ({"late_events": None} if keyword == "or_event" else {}))

    pick_several(
        draft, label, list(chosen), choose, **listed(offers | chosen, chosen), placeholder="Nothing",
        select_all=False, help=_HELP[keyword],
    )  # fmt: skip


def _span(draft: Draft, keyword: str, label: str, example: str, rule: OutcomeRule) -> None:
    value, on_change = draft.keywords.get(keyword, ""), partial(_set_span, draft, keyword, rule.unit)
    draft.widget(st.text_input, label, value, on_change, placeholder=example, help=_HELP[keyword])


def _set_span(draft: Draft, keyword: str, unit: str | None, typed: str) -> None:
    """A bare number gets the file's unit, so that it keeps its meaning beside an endpoint in another."""
    try:
        span = check_span(typed) if typed.strip() else None
    except ValueError:
        st.toast(f"That was not taken. Type a number and a unit: {', '.join(DAYS_IN)}.")
        return
    span = f"{span} {unit}" if span and unit and " " not in span else span
    moved = keyword == "landmark" and span != draft.keywords.get("landmark")
    draft.change(**{keyword: span} | (_without_landmark_answers(draft, span) if moved else {}))


def _without_landmark_answers(draft: Draft, landmark: str | None) -> dict[str, Any]:
    """Whether a column was known by one landmark says nothing of another, so each is asked about again."""
    reading = draft.reading
    reasons = reading.left_out.items() if reading else ()
    answered = {name for name, reason in reasons if "landmark" in reason}.union(reading.doubtful if reading else ())
    changes: dict[str, Any] = {"known": None, "by_landmark": draft.keywords.get("by_landmark") if landmark else None}
    for key in draft.keywords.keys() & {"include", "exclude", "predictors"}:
        changes[key] = [name for name in draft.keywords[key] if name not in answered]
    return changes
