"""What a model says about itself."""

from dataclasses import dataclass, field

from survcore.cohort.time_scale import TimeScale, usual_unit


@dataclass(frozen=True)
class Score:
    """One validation result, with 95% limits where it has any."""

    source: str  # "cross-validation", "out of bag" or "new patients"
    patients: int
    measure: str  # as in `survcore.validate`
    time: float
    value: float
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Card:
    """Times are in the training file's unit. None of them is a patient's.

    Saved models hold a card, so a field that is added needs a default under which nothing changes.
    """

    model: str  # in words
    patients: int
    events: int
    start: float  # with late entry, risks are for those free of any event then
    end: float  # too few were followed for longer
    times: tuple[float, ...]  # at which risks are usually quoted
    endpoint: str = "event"
    unit: str | None = None
    subgroup: str = ""
    landmark: float | None = None  # if there is one, all the other times count from it
    competing: str = ""  # in words; "" if nothing competes
    competing_events: int | None = 0  # None for one to four
    excluded: int = 0  # in outlier review
    scores: tuple[Score, ...] = ()
    warnings: tuple[str, ...] = ()  # about the new patients' file, which limit the scores on it
    time_zero: str = ""  # in words, such as "surgery"; "" if nobody has said
    notes: tuple[str, ...] = ()  # whatever else limits its predictions
    has_limits: bool = True  # limits assume independent patients who count equally
    made: str = ""  # the date
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def time_scale(self) -> TimeScale:
        return TimeScale.between(self.unit, usual_unit(self.unit, self.end))._replace(
            since_landmark=bool(self.landmark)
        )
