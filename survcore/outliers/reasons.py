"""The ranking in a data manager's words: the one table of the page, the report and the workbook."""

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count
from survcore.outliers.ranking import Ranking

HINTS = {"time": "Check the time and its unit.", "status": "Check the status."}
MOST_VALUES = 3  # told in one reason
FEWEST_SIMILAR = 5
WRONG_VALUE, SURPRISING_OUTCOME = "Value looks wrong", "Surprising outcome"


def ranked_table(found: Ranking, cohort: Cohort, scale: TimeScale, rows: np.ndarray | None = None) -> pd.DataFrame:
    """The patients at `rows`, or everyone from the most outlying down, with reasons. The index holds their rows."""
    rows = found.order if rows is None else np.asarray(rows)
    part = found.table.iloc[rows]
    flags = np.array(["", WRONG_VALUE, SURPRISING_OUTCOME, f"{WRONG_VALUE}, and {SURPRISING_OUTCOME.lower()}"])
    return pd.DataFrame(
        {
            "Rank": np.argsort(found.order)[rows] + 1,
            "Why": _reasons(found, cohort, scale, rows),
            "Patient": cohort.ids[rows],
            "Flag": flags[part["wrong_value"] + 2 * part["surprising_outcome"]],
        },
        index=rows,
    )


def _reasons(found: Ranking, cohort: Cohort, scale: TimeScale, rows: np.ndarray) -> list[str]:
    """Whichever put the patient where they are comes first: a value, or the outcome."""
    part, wrong = found.table.iloc[rows], found.values.wrong
    leading = found.values.table.drop_duplicates("row")
    told = pd.concat([wrong, leading[~leading["row"].isin(wrong["row"])]])
    values = told[told["row"].isin(rows)].groupby("row")["reason"].agg(list).to_dict()
    reasons = []
    verdicts = part[["cause", "surprising_outcome"]].itertuples()
    for (row, cause, surprising), outcome in zip(verdicts, outcome_sentences(found, cohort, scale, rows), strict=True):
        if cause == "value":
            more = len(values[row]) - MOST_VALUES
            sentences = values[row][:MOST_VALUES] + [f"And {count(more, 'other value')}."] * (more > 0)
            reasons.append(" ".join(sentences + [outcome] * surprising))
        else:
            reasons.append(f"{outcome} {HINTS[cause]}" if cause in HINTS and surprising else outcome)
    return reasons


def outcome_sentences(found: Ranking, cohort: Cohort, scale: TimeScale, rows: np.ndarray) -> list[str]:
    """What happened to each patient, and to the real patients who are similar."""
    outcome, when = found.similar.outcome[rows], "at {}" if cohort.outcome.entry is None else "{} after entry"
    left = "had left follow-up" if outcome.competing is None else "had a competing event or had left"
    happened = np.select(
        [outcome.event, outcome.ended], ["Had the event", "Had a competing event"], "Last seen event-free"
    )
    return [
        f"{what} {when.format(scale.format(time))}. {_comparison(left, *fates)}"
        for what, time, *fates in zip(happened, outcome.time, *found.similar.fates(rows), strict=True)
    ]


def _comparison(left: str, similar: int, had_event: int, lasted: int) -> str:
    if not similar:
        return "No other patient has a similar risk, so there is nobody to compare with."
    if similar == 1:
        fate = "had the event by then" if had_event else "lasted longer" if lasted else left
        return f"Only 1 patient has a similar risk, and {fate}."
    fates = [f"{had_event or 'none'} had the event by then", f"{lasted or 'none'} lasted longer"]
    whom = f"Of only {similar} similar patients" if similar < FEWEST_SIMILAR else f"Of {similar} similar patients"
    if gone := similar - had_event - lasted:
        return f"{whom}, {', '.join(fates)} and {gone} {left}."
    return f"{whom}, {' and '.join(fates)}."
