"""The way in: a file and the user's choices to a cohort."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, cast

from survcore.cohort import Cohort
from survcore.cohort.cohort import outline
from survcore.cohort.reading import Conventions, Layout, Reading
from survcore.importer.apply import apply, weights_of
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import MISSING
from survcore.importer.choices import CELL_CHOICES, LAYOUT_CHOICES, Choices
from survcore.importer.formats.sources import OpenedFile, Source, attach, lay_out, open_source
from survcore.importer.patients.shapes import reshape
from survcore.importer.prepare.landmark import in_window
from survcore.importer.questions import Question
from survcore.importer.suggest import Attempt, find_patients, with_predictors
from survcore.runtime import InputError
from survcore.stats.outcome import Outcome

_MOST_TRIED = 24


def load(source: Source, *, name: str | None = None, reading: Reading | None = None, **choices: Any) -> Cohort:
    """Read a clinical file.

    Parameters
    ----------
    source : a path, a file's bytes, or a DataFrame.
    name : what to call the cohort; by default the file's name.
    reading : an earlier cohort's. On the same file it is applied as it stands. On a corrected file it keeps the
        endpoint, codes, subgroup, predictors, types and references, and only the layout is found again.
    **choices : overrides of any guess, such as `time`, `event`, `event_values`, `id` and `predictors`.
        docs/reference/files.md lists them all.

    Returns
    -------
    Cohort : with `X`, `y`, `ids`, and `notes` on all that was guessed or left out.

    Raises
    ------
    InputError : if the file cannot be used, or can be read in several ways. The message lists them, with
        what each would give, and `error.answers` has their keywords.

    Examples
    --------
    >>> cohort = survcore.load("trial.csv", event="Status", event_values=["Dead", "Transplant"])
    >>> to_check = cohort.to_confirm
    """
    file, choices = attach(source, name, choices)
    if reading and reading.is_of(file.digest) and not choices:
        return apply(reshape(lay_out(file, reading.layout, reading.conventions), reading.shape), reading)
    # Another file may have been saved in another way, so the choices about layout are not passed on to it.
    lapsed = () if reading and reading.is_of(file.digest) else LAYOUT_CHOICES
    kept = {key: value for key, value in reading.choices.items() if key not in lapsed} if reading else {}
    checked = Choices.of(kept | choices)
    attempt = interpret(_sheet(file, checked, reading), checked, reading)
    if not (attempt.cohort and attempt.cohort.reading):
        raise cast(InputError, attempt.problem)
    for key in kept.keys() - reading.asked.keys() - choices.keys() if reading else ():
        attempt.cohort.reading.asked.pop(key, None)  # a guess that is passed on is still nobody's word
    return attempt.cohort


def read_sheet(source: Source, name: str | None, choices: Choices, earlier: Reading | None = None) -> Sheet:
    """The cells as they are written."""
    return _sheet(open_source(source, name), choices, earlier)


def _sheet(file: OpenedFile, choices: Choices, earlier: Reading | None) -> Sheet:
    conventions = replace(
        earlier.conventions if earlier else Conventions(tuple(sorted(MISSING)), period_dates=True, genotypes=True),
        missing=tuple(code.lower() for code in choices.missing),
        not_missing=tuple(code.lower() for code in choices.not_missing),
    )
    layout = choices.layout()
    if not earlier:
        return lay_out(file, layout, conventions)
    if earlier.is_of(file.digest):
        same = any(Choices.of(keywords).layout() == layout for keywords in (earlier.asked, earlier.choices))
        return lay_out(file, earlier.layout if same else layout, conventions)
    # Another file may be laid out as the user had chosen for the first.
    chosen: dict[str, Any] = {key: earlier.choices.get(key) for key in LAYOUT_CHOICES if getattr(layout, key) is None}
    wanted = list(earlier.predictors) or earlier.outcome.columns
    return sheet_with(wanted, file, list(dict.fromkeys([replace(layout, **chosen), layout])), conventions)


def sheet_with(wanted: list[str], file: OpenedFile, layouts: list[Layout], conventions: Conventions) -> Sheet:
    """The file in the first of these layouts that shows the wanted columns, or else in the last."""
    for layout in layouts[:-1]:
        with suppress(InputError):
            sheet = lay_out(file, layout, conventions)
            if all(map(sheet.find, wanted)):
                return sheet
    return lay_out(file, layouts[-1], conventions)


def interpret(sheet: Sheet, choices: Choices, earlier: Reading | None = None) -> Attempt:
    """As `load`, but a problem is returned beside whatever was settled before it."""
    attempt = Attempt(sheet, choices)
    try:
        found = find_patients(attempt, earlier)
        attempt.cohort = apply(attempt.sheet, with_predictors(attempt, found), found.patients)
        attempt.kept = found.patients.kept
    except InputError as problem:
        attempt.problem = problem.with_traceback(None)
    if isinstance(question := attempt.problem, Question):
        answers, question.answers, faults = question.answers, {}, []
        for words, answer in islice(answers.items(), _MOST_TRIED):
            try:
                question.gives[words] = _outline(Attempt(sheet, choices.plus(answer), attempt.offered), earlier, answer)
                question.answers[words] = answer
            except InputError as problem:
                faults.append(problem.with_traceback(None))
        # What stops every answer is the real fault, unless columns are still being chosen.
        if faults and not question.answers and question.topic not in ("time", "start"):
            attempt.problem = faults[0]
    return attempt


def _outline(attempt: Attempt, earlier: Reading | None, answer: dict[str, Any], depth: int = 4) -> str:
    """What an answer gives, if any further questions get their likeliest answers. It raises if that leads nowhere."""
    if not depth or answer.keys() & CELL_CHOICES:
        return ""
    try:
        reading, patients, *_ = find_patients(replace(attempt), earlier)
    except Question as question:
        if not (further := next(iter(question.answers.values()), None)):
            raise
        return _outline(replace(attempt, choices=attempt.choices.plus(further)), earlier, further, depth - 1)
    patients = in_window(patients, reading.outcome)
    outcome = Outcome.of(patients.outcomes.array(patients.kept)).sampled(weights_of(patients, reading))
    return f"{outline(outcome, reading.outcome.unit)}."
