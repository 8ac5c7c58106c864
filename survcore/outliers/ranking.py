"""The default ranking, on two questions: is the record possible, and is the outcome surprising?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import Cohort, as_frame
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import count
from survcore.outliers import flags
from survcore.outliers.comparing import rank_from_top, require_comparable
from survcore.outliers.flags import FALSE_DISCOVERY_RATE
from survcore.outliers.mixture import WAYS, Mixture, fit_mixture
from survcore.outliers.royston_parmar import Terms
from survcore.outliers.similar import Similar
from survcore.outliers.values import Ranges, ValueCheck, check_values
from survcore.outliers.values.doubt import WRONG
from survcore.regression.checks import q_values
from survcore.runtime import Progress, computation
from survcore.runtime.display import Plotted
from survcore.stats.outcome import Outcome, OutcomeLike

CAUSES = ("time", "status", "value", "risk")
SLIPS = 0.0007  # a patient: how many wrong values are expected to look as odd as a sound cohort's oddest
SMALL = 400  # patients: a smaller file is taken to have as many
TIER = 5.0  # scores of flagged outcomes start here, and those of wrong values at twice this
HINTS = {"time": "Check the time and its unit.", "status": "Check the status."}
MOST_VALUES = 3  # told in one reason
FEWEST_SIMILAR = 5
WRONG_VALUE, SURPRISING_OUTCOME = "Value looks wrong", "Surprising outcome"


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Plotted):
    """The result of `rank_patients`.

    Attributes
    ----------
    table : a row for each patient, in input order, with the columns
        combined : the score. Above 10 a value looks wrong, and from 5 to 10 the outcome is surprising. Below about 2
        it is the log odds of being an outlier. cause : the likeliest of `CAUSES`, if they are one.
        wrong_value, surprising_outcome : which question the record fails. flagged : either.
        p_value, q_value : the calibrated test, and the false discovery rate at which it would flag.
        risk : the log hazard ratio against a typical patient, in the flexible model of the sound patients.
    values : the doubtful values.
    similar : each patient's similar patients.
    """

    table: pd.DataFrame
    values: ValueCheck
    similar: Similar
    drawn_by = "outliers:overview_figure"

    @property
    def printed(self) -> pd.DataFrame:
        return self.table.iloc[self.order[:10]][["combined", "cause", "q_value", "flagged"]]

    @cached_property
    def order(self) -> np.ndarray:
        """Row positions, from the highest combined score down."""
        return np.argsort(rank_from_top(self.table["combined"].to_numpy()))

    @cached_property
    def blamed(self) -> pd.DataFrame:
        """The rows of `values.table` that put a patient where they are: all that look wrong, or else the first."""
        doubts = self.values.table
        leading = (doubts["chance"] <= WRONG) | ~doubts.duplicated("row")
        return doubts[leading & (self.table["cause"] == "value").to_numpy()[doubts["row"]]]

    @property
    def finding(self) -> str:
        flagged, wrong, surprising = self.table[["flagged", "wrong_value", "surprising_outcome"]].sum()
        if not flagged:
            return f"Nobody stands out: chance can explain even the most unusual of these {len(self.table):,} patients."
        parts = [(wrong, "a value that looks wrong"), (surprising, "a surprising outcome")]
        told = " and ".join(f"{size:,} {'has' if size == 1 else 'have'} {what}" for size, what in parts if size)
        return f"{flagged:,} of {len(self.table):,} patients {'stands' if flagged == 1 else 'stand'} out: {told}."

    heading = finding


@computation
def rank_patients(
    X: pd.DataFrame | ArrayLike, y: OutcomeLike, ranges: Ranges | None = None, progress: Progress | None = None
) -> Ranking:
    """Rank patients by the combined score, and flag those who stand out.

    Parameters
    ----------
    X, y : the predictors and the outcome, a row for each patient.
    ranges : the allowed values of some columns, as in `check_values`.

    Notes
    -----
    The score is Survcore's own, and docs/reference/outliers.md describes it. Flags for outcomes hold the false
    discovery rate to 10%, by the method of Benjamini and Hochberg (1995).

    Examples
    --------
    >>> cohort = survcore.load_sample("pbc")
    >>> survcore.rank_patients(cohort.X, cohort.y).table.query("flagged")
    """
    frame = as_frame(X)
    values = check_values(frame, ranges)
    return rank_checked(frame, Outcome.of(y, len(frame)), values)


def rank_checked(X: pd.DataFrame, outcome: Outcome, values: ValueCheck) -> Ranking:
    """Values that look wrong count as gaps, so that they mislead the model about nobody."""
    require_comparable(outcome)
    terms = Terms.learn(values.blanked(X), outcome)
    mixture, back = fit_mixture(terms), np.argsort(terms.order)
    tests = flags.p_values(terms.outcome, mixture)[:, back]
    chance = values.table.groupby("row")["chance"].min().reindex(range(len(X)), fill_value=np.inf).to_numpy()
    table = _verdicts(Mixture(*(part[back] for part in mixture)), tests, chance)
    return Ranking(table, values, Similar(table["risk"].to_numpy(), outcome))


def _verdicts(mixture: Mixture, tests: np.ndarray, chance: np.ndarray) -> pd.DataFrame:
    outcome_p = tests.min(axis=0).clip(max=1)
    outcome_q, value_q = q_values(outcome_p), chance * (FALSE_DISCOVERY_RATE / WRONG)
    wrong, surprising = chance <= WRONG, outcome_q <= FALSE_DISCOVERY_RATE
    value_odds = np.log(SLIPS * max(len(chance), SMALL)) - np.log(chance + 1e-30)
    log_odds = np.logaddexp(mixture.log_odds, value_odds)
    combined = np.select(
        [wrong, surprising],
        [2 * TIER + value_odds + _share(mixture.log_odds), TIER * (1 + _share(log_odds))],
        np.where(log_odds > 0, 2 * TIER * (_share(log_odds) - 0.5), log_odds),
    )
    by_time = surprising & (tests.argmin(axis=0) >= list(flags.SHARES).index("far too early"))
    by_value = wrong | (~surprising & (value_odds > mixture.log_odds))
    cause = np.select([by_value, by_time], ["value", "time"], np.array(WAYS)[mixture.way])
    return pd.DataFrame({
        "combined": combined,
        "cause": pd.Categorical(cause, CAUSES),
        "p_value": np.minimum(outcome_p, value_q / len(chance)),
        "q_value": np.minimum(outcome_q, value_q),
        "flagged": wrong | surprising,
        "wrong_value": wrong,
        "surprising_outcome": surprising,
        "risk": mixture.risk,
    })  # fmt: skip


def _share(log_odds: np.ndarray) -> np.ndarray:
    """Between 0 and 1, and rising with the odds, however great they are."""
    return 0.5 + log_odds / (2 * (TIER + np.abs(log_odds)))


def ranked_table(found: Ranking, cohort: Cohort, scale: TimeScale, rows: np.ndarray | None = None) -> pd.DataFrame:
    """The patients at `rows`, or everyone from the most outlying down, with reasons. The index holds their rows."""
    rows = found.order if rows is None else np.asarray(rows)
    part = found.table.iloc[rows]
    flags = np.array(["", WRONG_VALUE, SURPRISING_OUTCOME, f"{WRONG_VALUE}, and {SURPRISING_OUTCOME.lower()}"])
    return pd.DataFrame(
        {
            "Rank": np.argsort(found.order)[rows] + 1,
            "Why": _reasons(found, scale, rows),
            "Patient": cohort.ids[rows],
            "Flag": flags[part["wrong_value"] + 2 * part["surprising_outcome"]],
        },
        index=rows,
    )


def _reasons(found: Ranking, scale: TimeScale, rows: np.ndarray) -> list[str]:
    """Whichever put the patient where they are comes first: a value, or the outcome."""
    values = found.blamed[found.blamed["row"].isin(rows)].groupby("row")["reason"].agg(list)
    reasons = []
    verdicts = found.table.iloc[rows][["cause", "surprising_outcome"]].itertuples()
    for (row, cause, surprising), outcome in zip(verdicts, outcome_sentences(found, scale, rows), strict=True):
        if cause == "value":
            sentences, more = values[row][:MOST_VALUES], values[row][MOST_VALUES:]
            if more:
                sentences.append(f"And {count(len(more), 'other value')}.")
            reasons.append(" ".join([*sentences, outcome] if surprising else sentences))
        else:
            reasons.append(f"{outcome} {HINTS[cause]}" if cause in HINTS and surprising else outcome)
    return reasons


def outcome_sentences(found: Ranking, scale: TimeScale, rows: np.ndarray) -> list[str]:
    """What happened to each patient, and to the real patients who are similar."""
    outcome = found.similar.outcome[rows]
    when = "{} after entry" if found.similar.since_entry else "at {}"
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
