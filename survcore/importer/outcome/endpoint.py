"""One way of reading a time and an event from a file."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from survcore.cohort.reading import OutcomeColumns, OutcomeRule
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.roles import rough_clock


@dataclass(frozen=True)
class Endpoint(OutcomeColumns):
    """A candidate. Once it is chosen, settling how its cells are read gives an `OutcomeRule`."""

    topic: str = ""
    where: dict[str, list[str]] = field(default_factory=dict)
    score: float = 0
    sure: bool = True  # otherwise it is offered, and never taken unasked
    also: dict[str, Any] = field(default_factory=dict)  # further keywords: the statuses that count

    @property
    def columns(self) -> list[str]:
        return list(filter(None, (*self.time, self.event, self.start, *self.where)))

    def rough_times(self, sheet: Sheet) -> np.ndarray:
        """Good enough to compare, before the reading is settled."""
        ends = np.fmax.reduce([rough_clock(sheet[name]) for name in self.time])
        return ends - rough_clock(sheet[self.start]) if self.start else ends

    def is_read_by(self, rule: OutcomeRule) -> bool:
        return (
            (self.time, self.event, self.start) == (rule.time, rule.event, rule.start)
            and all(rule.rows.get(name) == tuple(values) for name, values in self.where.items())
            and tuple(self.also.get("event_values", rule.event_values)) == rule.event_values
        )

    def keywords(self) -> dict[str, Any]:
        time = list(self.time) if self.time[1:] else self.time[0]
        chosen = {"time": time, "event": self.event, "start": self.start, "where": self.where}
        return {key: value for key, value in chosen.items() if value} | self.also

    def __str__(self) -> str:
        time = (f"{self.start} to " if self.start else "") + " or ".join(self.time)
        status = " is ".join([self.event, *self.also.get("event_values", ())])
        return ", ".join([*(values[0] for values in self.where.values()), time, *{status} - set(self.time)])
