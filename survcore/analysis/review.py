"""A reviewer's decision about a patient, and how a printed command finds that patient again."""

import hashlib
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


def sealed(patient: str, records: Records) -> str:
    """Such as "@90c1f3b7a2e8". It finds the patient in this very file, and tells nothing to anyone without the file."""
    return "@" + hashlib.blake2b(patient.encode(), digest_size=6, key=records.seal).hexdigest()


def find(name: str, records: Records) -> str:
    """The ID of the patient who has this ID, who is `sealed` so, or who has the mark in such as "11@5e0c97a1d2f4"."""
    number, at, mark = str(name).rpartition("@")
    if name in records.ids:
        return name
    if not at:
        raise InputError(f"No patient has the ID {name!r}. IDs are text, as in cohort.ids.")
    found = (
        records.marked(mark) if number else next((each for each in records.ids if sealed(each, records) == name), None)
    )
    if found is None:
        raise InputError(
            f"The patient {name!r} cannot be found, because the file has changed since that was written. Open the "
            "saved analysis on the Data page and upload the changed file there, to see what became of each decision."
        )
    return found
