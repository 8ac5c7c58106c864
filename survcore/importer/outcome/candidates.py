"""What to offer when no name says which columns hold the outcome. Only what the values allow is offered."""

from typing import Any

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.chance import correlation, ranks
from survcore.importer.messages import SHOWN, Question
from survcore.importer.outcome.dated import date_roles, from_dates, marks_by_order
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.entry import between_ages
from survcore.importer.outcome.roles import LIKELY, could_be_status, is_date, is_trait, status_role, time_role
from survcore.importer.outcome.status import ways_to_count


def ask_for_columns(
    sheet: Sheet, time: tuple[str, ...], event: str | None, unsure: list[Endpoint], id_name: str
) -> Question:
    if unsure := unsure or ([] if time else between_ages(sheet, event)):
        answers = {str(found): found.keywords() for found in unsure}
        return Question("Which of these is the follow-up time, and the event at its end?", "time", answers)
    columns = [column for column in sheet.outer_columns() if column.name not in (*time, event, id_name)]
    times = sorted(filter(_could_be_time, columns), key=lambda column: -_time_hint(column))
    named = [column for column in columns if time_role(column).score >= LIKELY] or [c for c in times if _time_hint(c)]
    if not (time or named) and (dated := _from_dates(columns, event)):
        text = "Between which dates does follow-up run, and which column says who had the event?"
        return Question(text, "time", {str(found): found.keywords() for found in dated[:SHOWN]})
    has_status = event or any(status_role(column).score >= LIKELY for column in columns)
    if time or (named and not event and (time_role(named[0]).score >= LIKELY or not has_status)):
        chosen = {"time": named[0].name} if len(named) == 1 and not time else {}
        text = (
            "No column clearly says who had the event at the follow-up time. Choose the event, or add it to the file."
        )
        return Question(
            text,
            "event",
            _statuses(
                [column for column in columns if column not in named], sheet[time[0]] if time else named[0], chosen
            ),
        )
    text = (
        "No column clearly holds the follow-up time. Survival analysis needs each patient's time to the event or "
        "last contact, or the dates that it runs between. Choose the time, or add it to the file."
    )
    if sum(map(is_date, columns)) > 1:
        text += " For dates, choose the start, the date of the event and the date of last contact."
    return Question(text, "time", {column.name: {"time": column.name} for column in times[:SHOWN]})


def _from_dates(columns: list[Column], event: str | None) -> list[Endpoint]:
    if event or len(dates := date_roles(columns)) < 2:
        return []
    flags = [column for column in columns if could_be_status(column) and column.n_values == 2 and not is_trait(column)]
    statuses = [status_role(column)._replace(score=LIKELY, topic="") for column in flags[:8]]
    return marks_by_order(dates) + [found for status in statuses for found in from_dates(status, dates)]


def _statuses(columns: list[Column], time: Column, chosen: dict[str, Any]) -> dict[str, dict[str, Any]]:
    def hint(column: Column) -> int:
        return status_role(column).score + column.says("cause")

    def link(column: Column) -> float:
        """Events and censorings seldom come at the same times."""
        return abs(float(correlation(ranks(np.nan_to_num(time.numbers.values)), column.codes)))

    flags = [column for column in columns if could_be_status(column) and column.n_values <= 4 and not is_trait(column)]
    answers: dict[str, dict[str, Any]] = {}
    for column in sorted(flags, key=lambda column: (-hint(column), column.n_values > 2, -link(column)))[:SHOWN]:
        if column.n_values > 2 and hint(column):
            ways = ways_to_count(column).items()
            answers |= {f"{column.name}: {words}": chosen | {"event": column.name} | way for words, way in ways}
        elif column.n_values > 1 or not column.filled.all():
            answers[column.name] = chosen | {"event": column.name}
    return answers


def _time_hint(column: Column) -> int:
    return time_role(column).score + any(name.unit and not name.rest for name in column.names)


def _could_be_time(column: Column) -> bool:
    if column.kind != "number" or is_date(column) or column.says("age", "identifier", "row_number", "trait"):
        return False
    values = column.numbers.values[column.filled]
    low, high = np.nanquantile(values, [0.02, 0.98])
    # Some patients always leave early, so times reach down towards zero as no blood pressure or year does.
    spread = column.n_values > min(FEW, len(values) / 2) and 0 <= low < high / 3 and (values == 0).mean() < 0.15
    return bool(spread and column.filled.mean() > 0.5)
