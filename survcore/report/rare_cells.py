"""Whether an analysis's own choices and settings would give a patient away, if a report quoted them."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from survcore.analysis import Analysis
from survcore.analysis.steps.predicting import matching
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.importer.matching.sharing import quotes_rare_value
from survcore.runtime import InputError

_ANSWERS_WITHOUT_CELLS = {"match", "group_at", "unknown", "as_written", "scale", "whole_file", "time_unit"}


def quotes_rare_cell(analysis: Analysis) -> bool:
    """Whether a choice or setting picks patients by ID, or holds text that few cells of the file have."""
    cohort = analysis.cohort
    by_id = any(cohort.choices.get("id") in cohort.choices.get(key, ()) for key in ("where", "between"))
    if by_id or cohort.shareable_choices != cohort.choices:
        return True
    if _quotes_second_file(analysis):
        return True
    texts = {text.strip().lower() for text in _texts(list(analysis.settings_changed.values())) if text not in cohort.X}
    if not (analysis.data and (words := [text for text in texts if any(map(str.isalpha, text))])):
        return False
    cells = pc.utf8_lower(analysis.records.cells)
    counts = cells.filter(pc.is_in(cells, pa.array(words, cells.type))).value_counts().field("counts")
    return any(number < SMALLEST_SHARED for number in counts.to_pylist())


def _quotes_second_file(analysis: Analysis) -> bool:
    answers = json.loads(analysis.settings.new_file_choices or "{}").keys() - _ANSWERS_WITHOUT_CELLS
    if not answers or answers - {"recode", "outcome"}:  # only those two can be checked
        return bool(answers)
    try:
        return quotes_rare_value(matching(analysis).get())
    except InputError:
        return True


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (value, *value.split("=")) if "=" in value else [value]
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
