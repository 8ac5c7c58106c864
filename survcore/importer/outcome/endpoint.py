"""One way of reading a time and an event from a file."""

from dataclasses import dataclass, field
from typing import Any

from survcore.cohort.reading import OutcomeColumns, OutcomeRule


@dataclass(frozen=True)
class Endpoint(OutcomeColumns):
    """A candidate. Once it is chosen, settling how its cells are read gives an `OutcomeRule`."""

    topic: str = ""
    where: dict[str, list[str]] = field(default_factory=dict)
    score: float = 0
    sure: bool = True  # otherwise it is offered, and never taken unasked
    also: dict[str, Any] = field(default_factory=dict)  # further keywords: an entry, or the statuses that count

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.time, self.event, self.start, *self.where))))

    def is_read_by(self, rule: OutcomeRule) -> bool:
        return (
            (self.time, self.event, self.start) == (rule.time, rule.event, rule.start)
            and all(rule.rows.get(name) == tuple(values) for name, values in self.where.items())
            and tuple(self.also.get("event_values", rule.event_values)) == rule.event_values
        )

    def keywords(self) -> dict[str, Any]:
        chosen = {"time": list(self.time) if len(self.time) > 1 else self.time[0], "event": self.event}
        optional = {"start": self.start, "where": self.where}
        return chosen | {key: value for key, value in optional.items() if value} | self.also

    def __str__(self) -> str:
        time = (f"{self.start} to " if self.start else "") + " or ".join(self.time)
        status = " is ".join([self.event, *self.also.get("event_values", ())])
        entry = [f"entering at {self.also['entry']}"] if self.also.get("entry") else []
        parts = [*(values[0] for values in self.where.values()), time, *{status} - set(self.time), *entry]
        return ", ".join(parts)
