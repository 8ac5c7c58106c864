"""Everything that is told of one patient."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.calculator.calculator import Calculator, Outlook
from survcore.calculator.patient_files import competing_risks
from survcore.explanation import Explanation
from survcore.regression.features import recorded_name
from survcore.runtime import InputError

CURVE_POINTS = 200
Value = str | float | None


class Consultation(NamedTuple):
    values: dict[str, Value]  # as they are measured; None where unknown
    given: float | None
    outlook: Outlook  # along the curve, and lastly at the time asked for
    competing: np.ndarray | None  # that event's risk, likewise
    reasons: Explanation | None
    recorded: dict[str, str]  # "yes" or "no", for each informative gap among the reasons

    @property
    def time(self) -> float:
        return float(self.outlook.times[-1])

    @property
    def risk(self) -> np.ndarray:
        """With its lower and upper limits. It is NaN if it is withheld."""
        return np.array(self.outlook[1:4])[:, 0, -1]

    @property
    def flag(self) -> str:
        return self.outlook.flags[0]


def consult(
    model: Calculator, values: Mapping[str, Value], time: float, given: float | None = None, explained: bool = True
) -> Consultation:
    """One patient's risk by `time`, their curve and, if `explained`, the reasons."""
    if given and given >= time:
        raise InputError("The time already passed must be earlier than the time of the risk. Change one of them.")
    known = {name: values.get(name) for name in model.measured.names}
    record = as_record(known)
    first = np.clip(given or 0, model.card.start, model.card.end)
    times = np.r_[np.linspace(first, model.card.end, CURVE_POINTS), time]
    found = model.outlook(record, times, given=given)
    competing = competing_risks(model, record, found, given)
    gappy = np.array(list(known), object)[model.features.owners[model.features.gaps]]
    recorded = {recorded_name(name): "no" if pd.isna(known[name]) else "yes" for name in gappy}
    reasons = None
    if explained and found.risk[0, -1] >= 0:
        reasons = model.explain(record, time, given=given)
        players = model.features.players(model.encoder.names)[0]
        reasons = replace(reasons, table=reasons.table[players].set_axis([*known, *recorded], axis=1))
    return Consultation(known, given, found, None if competing is None else competing[0], reasons, recorded)


def as_record(values: Mapping[str, Value]) -> pd.DataFrame:
    """One patient's values as a table."""
    return pd.DataFrame([{name: np.nan if value is None else value for name, value in values.items()}])
