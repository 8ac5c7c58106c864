"""Everything that is told of one patient."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.calculator.calculator import Calculator, Outlook
from survcore.explanation import Explanation
from survcore.regression.features import recorded_name
from survcore.runtime import InputError

CURVE_POINTS = 200
Value = str | float | None


class Consultation(NamedTuple):
    values: dict[str, Value]  # as they are measured; None where unknown
    record: pd.DataFrame  # the same, as one row
    given: float | None
    at_time: Outlook  # at the time asked for
    curve: Outlook
    competing: np.ndarray | None  # that event's risk along the curve, and lastly at the time asked for
    reasons: Explanation | None
    recorded: dict[str, str]  # "yes" or "no", for each informative gap among the reasons
    few_events: bool  # whether too few training events fell in the period for a risk to be given

    @property
    def time(self) -> float:
        return float(self.at_time.times[0])

    @property
    def risk(self) -> tuple[float, float, float]:
        """With its limits. It is NaN if it is withheld."""
        return self.at_time.risk.item(), self.at_time.lower.item(), self.at_time.upper.item()


def consult(
    model: Calculator, values: Mapping[str, Value], time: float, given: float | None = None, explained: bool = True
) -> Consultation:
    if given and given >= time:
        raise InputError("The time already passed must be earlier than the time of the risk. Change one of them.")
    known = {name: values.get(name) for name in model.measured.encoder.names}
    record = _record(known)
    first = min(max(model.card.start, given or 0), model.card.end)
    times = np.r_[np.linspace(first, model.card.end, CURVE_POINTS), time]
    found = model.outlook(record, times, given=given)
    competing = None
    if model.card.competing:
        competing = np.where(np.isnan(found.risk), np.nan, model.predict_incidence(record, times, True, given=given))[0]
    gappy = [list(known)[owner] for owner in model.features.owners[model.features.gaps]]
    recorded = {recorded_name(name): "no" if pd.isna(known[name]) else "yes" for name in gappy}
    few_events = bool(model.too_few_events(model.patients(record), times[-1:], given).item())
    reasons = None
    if explained and not np.isnan(found.risk[0, -1]):
        reasons = model.explain(record, time, given=given)
        players = model.features.players(model.encoder.names)[0]
        reasons = replace(reasons, table=reasons.table[players].set_axis([*known, *recorded], axis=1))
    at_time, curve = found.at(slice(-1, None)), found.at(slice(-1))
    return Consultation(known, record, given, at_time, curve, competing, reasons, recorded, few_events)


def _record(values: Mapping[str, Value]) -> pd.DataFrame:
    """In two blocks, since pandas is slow to make thousands of columns one by one."""
    texts = {name: value for name, value in values.items() if isinstance(value, str)}
    numbers = {name: value for name, value in values.items() if name not in texts}
    return pd.concat(
        [pd.Series(numbers, dtype=float).to_frame().T, pd.Series(texts, dtype=object).to_frame().T], axis=1
    )
