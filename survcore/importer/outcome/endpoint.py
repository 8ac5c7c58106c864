"""One way of reading a time and an event from a file."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Endpoint:
    """With several times, the first is the time of the event, and the others end the follow-up of those without.

    If `event` is that first column, having a value in it is the event.
    """

    time: tuple[str, ...]
    event: str
    start: str | None = None
    topic: str = ""
    where: dict[str, list[str]] = field(default_factory=dict)
    score: float = 0
    sure: bool = True  # otherwise it is offered, and never taken unasked
    also: dict[str, Any] = field(default_factory=dict)  # further keywords: an entry, or the statuses that count

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.time, self.event, self.start, *self.where))))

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
