"""What happened to each patient, and when."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.runtime import InputError

TIE_TOLERANCE = 1.5e-8  # as in R, but relative, so that the unit of time cannot matter
OPTIONAL_FIELDS = {"competing": bool, "entry": float}
FIELDS = {"event": bool, "time": float} | OPTIONAL_FIELDS


@dataclass(frozen=True, eq=False)
class Outcome:
    """A patient is followed from `entry` to `time`, and then has the event, has a competing one, or is censored.

    `weights` are sampling weights, and `cluster` numbers the rows that belong together, such as a centre's. Each field
    after `event` is None where the cohort has no such thing. Users hold the structured `array` or a DataFrame;
    everything inside the package takes this, from `Outcome.of`.
    """

    time: np.ndarray
    event: np.ndarray
    competing: np.ndarray | None = None
    entry: np.ndarray | None = None
    weights: np.ndarray | None = None
    cluster: np.ndarray | None = None

    @classmethod
    def of(cls, y: "OutcomeLike", n_rows: int | None = None) -> "Outcome":
        """Validate a structured array or a DataFrame, and tie the times that differ only by rounding error."""
        if isinstance(y, pd.DataFrame):
            if not {"time", "event"} <= set(y) <= set(FIELDS):
                raise InputError(
                    "An outcome's columns must be time and event, and perhaps competing and entry. Rename them."
                )
            y = outcome(**y)
        found = y if isinstance(y, Outcome) else _from_array(y)
        if n_rows is not None and n_rows != len(found):
            raise InputError(
                f"There are {n_rows:,} rows of predictors but {len(found):,} outcomes. Give one of each a row."
            )
        return found

    def sampled(self, weights: ArrayLike | None = None, cluster: ArrayLike | None = None) -> "Outcome":
        """The same outcome with these sampling weights and clusters, each checked, where they are given."""
        found = self if weights is None else replace(self, weights=checked_weights(weights, len(self)))
        if cluster is not None:
            numbers, _ = pd.factorize(np.asarray(cluster))
            if numbers.shape != self.time.shape or numbers.min() < 0 or numbers.max() == 0:
                raise InputError("Give each patient one cluster, with no gaps. There must be several clusters.")
            found = replace(found, cluster=numbers)
        return found

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray | slice) -> "Outcome":
        return Outcome(**{name: part[rows] for name, part in vars(self).items() if part is not None})

    @property
    def array(self) -> np.ndarray:
        return outcome(self.time, self.event, self.competing, self.entry)

    @property
    def ended(self) -> np.ndarray:
        """Who had either event, and so was not censored."""
        return self.event if self.competing is None else self.event | self.competing

    @property
    def weight(self) -> np.ndarray:
        """The sampling weights, or ones if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def is_sampled(self) -> bool:
        """Whether weights or clusters call for robust variances."""
        return self.weights is not None or self.cluster is not None

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Clusters by columns: the sums of these rows by columns. Without clusters, each row is its own."""
        return values if self.cluster is None else pd.DataFrame(values).groupby(self.cluster).sum().to_numpy()

    def counting(self, event: np.ndarray) -> "Outcome":
        """The same follow-up with this as the only event: `ended`, say, or `~ended` for censoring itself."""
        return replace(self, event=event, competing=None)

    def swapped(self) -> "Outcome":
        """With the competing event as the event, and the event competing."""
        competing = np.zeros(len(self), bool) if self.competing is None else self.competing
        return replace(self, event=competing, competing=self.event)

    def until(self, end: float) -> "Outcome":
        """Follow-up cut at `end`. Whoever enters later is never at risk."""
        within = self.time <= end
        competing = None if self.competing is None else self.competing & within
        entry = None if self.entry is None else self.entry.clip(max=end)
        return replace(self, time=self.time.clip(max=end), event=self.event & within, competing=competing, entry=entry)


OutcomeLike: TypeAlias = np.ndarray | pd.DataFrame | Outcome


def outcome(
    time: ArrayLike, event: ArrayLike, competing: ArrayLike | None = None, entry: ArrayLike | None = None
) -> np.ndarray:
    """Patients' outcomes as scikit-survival's structured array. Every `y` may also be a DataFrame of these columns.

    Parameters
    ----------
    time : when follow-up ended.
    event : whether it ended with the event, as true or false, or 1 or 0.
    competing : whether it ended with a competing event.
    entry : when the patient came under observation, if that may be after time zero.

    Examples
    --------
    >>> survcore.outcome([5, 8, 12], [1, 0, 1])["event"].tolist()
    [True, False, True]
    """
    given = {"event": event, "time": time, "competing": competing, "entry": entry}
    columns = {name: np.asarray(values) for name, values in given.items() if values is not None}
    y = np.empty(np.shape(time), [(name, FIELDS[name]) for name in columns])
    for name, values in columns.items():
        if values.shape != y.shape:
            raise InputError(f"There are {y.size:,} times but {values.size:,} values of {name}. Give one a patient.")
        if FIELDS[name] is bool and not np.isin(values, (0, 1)).all():
            raise InputError(f"Each value of {name} must be true or false, or 1 or 0. Write status == 2 or the like.")
        y[name] = values
    return y


def checked_weights(weights: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(weights, float)
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError("Give each patient one weight, which is a number above zero.")
    return weights


def _from_array(y: np.ndarray) -> Outcome:
    names = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    known = len(names) >= 2 and y.ndim == 1 and set(names[2:]) <= set(OPTIONAL_FIELDS)
    if not known or y.dtype[0].kind != "b" or y.dtype[1].kind not in "fiu":
        raise InputError(
            "The outcome must be a DataFrame of time and event, or a structured array such as cohort.y. "
            "Build one with survcore.outcome(time, event)."
        )
    time, event = np.array(y[names[1]], float), np.array(y[names[0]], bool)
    competing, entry = (
        np.array(y[name], kind) if name in names[2:] else None for name, kind in OPTIONAL_FIELDS.items()
    )
    if not len(time):
        raise InputError("There are no patients. Give at least one row.")
    times = time if entry is None else np.r_[time, entry]
    if not (np.isfinite(times) & (times >= 0)).all():
        raise InputError("Some times are missing, infinite or negative. Correct or remove those rows.")
    if competing is not None and (competing & event).any():
        raise InputError("Some patients have both the event and the competing event. Keep whichever came first.")
    times = _tied(times)
    found = Outcome(times[: len(y)], event, competing, None if entry is None else times[len(y) :])
    if found.entry is not None:
        instant = (found.entry == found.time) & (found.entry > 0) & found.ended
        if ((found.entry > found.time) | instant).any():
            raise InputError("Some patients leave before they enter, or have an event on entering. Correct them.")
    return found


def _tied(times: np.ndarray) -> np.ndarray:
    """Each run of nearly equal times becomes its least, so that 0.1 + 0.2 ties with 0.3."""
    distinct = np.unique(times)
    starts = distinct[np.r_[True, np.diff(distinct) > TIE_TOLERANCE * distinct[1:]]]
    return times if len(starts) == len(distinct) else starts[np.searchsorted(starts, times, "right") - 1]
