"""A second file beside the cohort."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from survcore.cohort import Cohort, Predictor
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import ColumnRule
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, percent, short_number
from survcore.describe.baseline import HIDDEN, Quartiles, summarise
from survcore.importer.matching.target import as_filed
from survcore.importer.new_patients import Matching
from survcore.report.blocks import Block, Method, Table, Text
from survcore.report.request import Request

MOST_ROWS, MOST_LEVELS = 100, 8
LEGEND = "Numbers are medians with quartiles, and shares are of those with a value."


def distribution(values: pd.Series, request: Request | None = None) -> str:
    """For a report, counts are rounded to five, or the baseline table's could be subtracted from them."""
    found = summarise(values, [np.arange(len(values))], MOST_LEVELS)
    found, known = request.shown(found) if request else found, found.known[0]
    if not known:
        return "Unknown"
    gaps = f"; {len(values) - known:,} missing" * bool(known < len(values))
    if isinstance(found, Quartiles):
        return found.rows[0][1] + gaps
    step = SMALLEST_SHARED if request and not request.with_patients else 1
    shares = ((found.counts[:, 0] / step).round() * step / known).clip(max=1)
    cells = (HIDDEN if np.isnan(share) else percent(share) for share in shares)
    return "; ".join(f"{name}: {cell}" for name, cell in zip(found.names, cells, strict=True)) + gaps


def in_cohort(cohort: Cohort, name: str, rule: ColumnRule) -> pd.Series:
    """Before any logarithm."""
    values = cohort.X[rule.name_for(name)]
    return values if rule.log_shift is None else pd.Series(as_filed(values.to_numpy(), rule))


def in_saved_model(predictor: Predictor, rule: ColumnRule) -> str:
    if predictor.levels:
        pairs = zip(predictor.levels[:MOST_LEVELS], predictor.shares, strict=False)
        return "; ".join(f"{level}: {percent(share)}" for level, share in pairs)
    typical, low, high = map(short_number, as_filed([predictor.median, predictor.low, predictor.high], rule))
    return f"Typically {typical}; range {low} to {high}"


def follow_up(y: np.ndarray, scale: TimeScale) -> str:
    if len(y) < SMALLEST_SHARED:
        return "Unknown" if not len(y) else "Too few values to show"
    competing = int(y["competing"].sum()) if "competing" in (y.dtype.names or ()) else 0
    events = count(int(y["event"].sum()), "event") + f" and {competing:,} competing" * bool(competing)
    return (
        f"{events} in {count(len(y), 'patient')}; half were observed for {scale.format(np.median(y['time']))} or more"
    )


def outcomes_of(matching: Matching) -> np.ndarray:
    patients = matching.patients
    return np.empty(0) if patients.y is None else patients.y[patients.has_outcome]


def side_by_side(request: Request, matching: Matching) -> Iterator[Block]:
    cohort, scale = request.cohort, request.scale
    rules = list(matching.training.rules.items())
    rows = [
        (
            rule.label or name,
            distribution(in_cohort(cohort, name, rule), request),
            distribution(pd.Series(matching.predictors[name].values), request),
        )
        for name, rule in rules[:MOST_ROWS]
    ]
    rows.append(("Outcome", follow_up(cohort.y, scale), follow_up(outcomes_of(matching), scale)))
    columns = ["", f"Training cohort (n = {len(cohort):,})", f"New patients (n = {len(matching.patients.X):,})"]
    yield Table("The two cohorts", pd.DataFrame(rows, columns=columns))
    yield Text(LEGEND + f" Only the first {MOST_ROWS} predictors are listed." * (len(rules) > MOST_ROWS))
    answers = matching.answers
    done: dict[str, Iterable[str]] = {
        "converted to the training unit": answers.scale,
        "grouped or recoded to the training levels": answers.recode,
    }
    done["unknown for every patient"] = answers.unknown
    for how, names in done.items():
        if used := [repr(name) for name in names if name in matching.predictors]:
            yield Method(f"In the second file, {listing(used, 30)} {'was' if len(used) == 1 else 'were'} {how}.")
