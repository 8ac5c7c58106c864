"""A second file beside the cohort."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from survcore.cohort import Cohort, Predictor
from survcore.cohort.levels import as_text, pool_rare
from survcore.cohort.reading import ColumnRule
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count, listing, percent, short_number
from survcore.importer.matching.target import as_filed
from survcore.importer.new_patients import Matching
from survcore.report.blocks import Block, Method, Table, Text

MOST_ROWS, MOST_LEVELS, FEW_CODES = 100, 8, 5
LEGEND = "Numbers are medians with quartiles, and shares are of those with a value."
_UNLIKE = 8  # one file's follow-up is rarely this many times as long as another's


def distribution(values: pd.Series, least: int = 0) -> str:
    """No level and no median is of under `least` patients."""
    known = values.dropna()
    if len(known) < max(least, 1):
        return "Unknown" if known.empty else "Too few values to show"
    gaps = f"; {len(values) - len(known):,} missing" * (len(known) < len(values))
    if known.dtype.kind == "f" and (known.nunique() > FEW_CODES or len(known) < 2 * known.nunique()):
        return "{} ({} to {})".format(*map(short_number, known.quantile([0.5, 0.25, 0.75]))) + gaps
    sizes = pd.Series(pool_rare(known, MOST_LEVELS, least)).value_counts(sort=False)
    return "; ".join(f"{as_text(level)}: {percent(size / sizes.sum())}" for level, size in sizes.items()) + gaps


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


def follow_up(y: np.ndarray, scale: TimeScale, least: int = 0) -> str:
    if len(y) < max(least, 1):
        return "Unknown" if not len(y) else "Too few values to show"
    competing = int(y["competing"].sum()) if "competing" in (y.dtype.names or ()) else 0
    events = count(int(y["event"].sum()), "event") + f" and {competing:,} competing" * bool(competing)
    return (
        f"{events} in {count(len(y), 'patient')}; half were observed for {scale.format(np.median(y['time']))} or more"
    )


def outcomes_of(matching: Matching) -> np.ndarray:
    patients = matching.patients
    return np.empty(0) if patients.y is None else patients.y[patients.has_outcome]


def unlike_times(cohort: Cohort, matching: Matching) -> list[Block]:
    """Columns of one name need not be in one unit."""
    if len(y := outcomes_of(matching)) < 20:
        return []
    here, there = (np.quantile(each["time"], 0.9) for each in (y, cohort.y))
    if there / _UNLIKE <= here <= there * _UNLIKE:
        return []
    way = "shorter" if here < there else "longer"
    return [
        Text(f"Follow-up is many times {way} in this file than in the cohort. Check the unit of its times.", "warning")
    ]


def side_by_side(cohort: Cohort, matching: Matching, scale: TimeScale, least: int) -> Iterator[Block]:
    rules = list(matching.training.rules.items())
    rows = [
        (
            name,
            distribution(in_cohort(cohort, name, rule), least),
            distribution(pd.Series(matching.predictors[name].values), least),
        )
        for name, rule in rules[:MOST_ROWS]
    ]
    rows.append(("Outcome", follow_up(cohort.y, scale, least), follow_up(outcomes_of(matching), scale, least)))
    columns = ["", f"Training cohort (n = {len(cohort):,})", f"New patients (n = {len(matching.patients.X):,})"]
    yield from unlike_times(cohort, matching)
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
