"""A reviewer's decision about a patient, and how a printed command finds that patient again."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from survcore.analysis.records import Records
from survcore.runtime import InputError

Decision = Literal["keep", "check", "exclude", "note"]  # the last is a note with no decision
DECISIONS = ("keep", "check", "exclude")


@dataclass(frozen=True)
class Review:
    """Two reviews are equal if they say the same. Those from a format 1 file have no time.

    Attributes
    ----------
    time : when it was last changed or confirmed, in ISO 8601.
    values : the patient's cells at that time, by column.
    mark : for a patient with no ID, what tells their row from every other.
    """

    decision: Decision
    note: str = ""
    time: str = field(default="", compare=False)
    values: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    mark: str = field(default="", compare=False, repr=False)

    @property
    def words(self) -> str:
        return "Undecided" if self.decision == "note" else self.decision.capitalize()

    @property
    def when(self) -> str:
        return datetime.fromisoformat(self.time).strftime("%Y-%m-%d %H:%M") if self.time else "not recorded"


class Unplaced(NamedTuple):
    """A decision whose patient cannot be found in the file. It applies to nobody, and returns if their record does."""

    former_id: str
    review: Review


def find(name: str, records: Records) -> str:
    """The ID of the patient with this ID, or with a reference such as "@90c1f3b7a2e8" or "11@5e0c97a1d2f4"."""
    if name in records.ids:
        return name
    _, at, digest = str(name).rpartition("@")
    if not at:
        raise InputError(f"No patient has the ID {name!r}. IDs are text, as in cohort.ids.")
    if digest not in records.by_digest:
        raise InputError(
            f"The patient {name!r} cannot be found, because the file has changed since that was written. Open the "
            "saved analysis on the Data page and upload the changed file there, to see what became of each decision."
        )
    return records.by_digest[digest]
