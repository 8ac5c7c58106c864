"""The columns of the outcome, as the Data page asks for them."""

from dataclasses import dataclass
from typing import Any

from survcore.importer.guessing import Attempt
from survcore.importer.outcome.roles import is_date


@dataclass(frozen=True)
class Picks:
    dated: bool
    first: str | None  # the follow-up time, or the date of the event
    contacts: tuple[str, ...]
    status: str | None
    start: str | None

    @property
    def lacking(self) -> str:
        """What is still to be chosen before dates give an outcome."""
        if not self.start:
            return "the start date"
        if not (self.first or self.status):
            return "the date of the event, or the event column, or both"
        return "" if self.contacts or (self.first and self.status) else "the date of last contact"

    def keywords(self) -> dict[str, Any]:
        time = [name for name in (self.first, *self.contacts) if name]
        event = self.status or (self.first if self.dated or self.contacts else None)
        return {"time": (time if len(time) > 1 else time[0]) if time else None, "event": event, "start": self.start}


def picks_in_use(attempt: Attempt) -> Picks:
    sheet, known = attempt.sheet, attempt.outcome or attempt.endpoint or attempt.choices
    time = [column.name for name in known.time if (column := sheet.find(name))]
    start, event = (found.name if name and (found := sheet.find(name)) else None for name in (known.start, known.event))
    dated = is_date(sheet[time[0]]) if time else False
    if dated and len(time) == 1:
        return Picks(True, None, tuple(time), event, start)
    return Picks(dated, next(iter(time), None), tuple(time[1:]), None if event in time else event, start)
