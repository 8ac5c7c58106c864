"""Two treatments that were not randomised, compared by propensity-score weights or matching."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from survcore.cohort.encoding import as_frame
from survcore.cohort.levels import SMALLEST_SHARED, as_text
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import listing, percent, short_number
from survcore.describe.grouping import group_labels
from survcore.describe.groups import Arm, Comparison, Members, compare, members_of, two_groups
from survcore.describe.rmst import checked_time, compare_at
from survcore.describe.table_one import BALANCED, HIGHEST_CODE, MAX_PREDICTORS, TableOne, baseline_table
from survcore.forest.forest import Forest
from survcore.regression.estimates import Sample
from survcore.regression.features import Features
from survcore.regression.propensity import Treated
from survcore.runtime import InputError, Progress, computation
from survcore.runtime.display import Plotted
from survcore.stats.arrays import effective_number
from survcore.stats.influence import Estimate
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import time_order

METHODS = {"overlap": "overlap weighting", "matching": "matching", "inverse": "inverse probability weighting"}
BEGUN = ["Not begun", "Begun"]  # the arms of a treatment that has a date
BEGUN_BY_LANDMARK = 0.8  # of those who were ever treated
MAX_IMPUTATIONS = 10
MOST_TO_TRAIN, TREES_BY_PATIENTS = 6_000, 200_000  # these bound the forest's time in a large cohort
# A kind of patient is set apart if so many are all in one arm, and the log of the chance of that is under minus this.
LEAST_APART, LEAST_SHARE_APART, EVIDENCE_APART = 10, 0.02, 10
POOR_OVERLAP = 1 / 3
RARE = 0.15  # the risk under which a hazard ratio stands for a risk ratio


@dataclass(frozen=True, eq=False, repr=False)
class TreatmentComparison(Plotted):
    """The result of `compare_treatments`.

    Attributes
    ----------
    table : the hazard ratio (cause-specific, with competing events) and the differences in risk and restricted mean,
        treated against reference, with 95% limits and p.
    weights : a weight for each row of `X`, which is zero for those who were not compared.
    propensity : by row number, the chance of the treatment of each patient who could have had either.
    balance : each confounder's standardised mean difference, before and after.
    apart : in words, each kind of patient that is in only one arm, and so was left out, with their number.
    cautions : where balance or overlap fails, a sentence that says so.
    e_values : those of the hazard ratio and of its limit nearer to 1.
    """

    method: str
    time: float | None
    landmark: float | None
    confounders: pd.DataFrame
    members: Members  # the reference arm, and then the treated
    outcome: Outcome  # as it was given
    adjusted: Comparison
    weighted: Outcome
    propensity: pd.Series
    lines: pd.DataFrame  # by row that could be compared: what is balanced exactly
    apart: dict[str, int]

    drawn_by = "curves:curves_figure"

    @property
    def weights(self) -> np.ndarray:
        return self.weighted.weight

    @property
    def arms(self) -> list[Arm]:
        return self.adjusted.arms

    @cached_property
    def crude(self) -> Comparison:
        return compare(self.adjusted.predictor, self.outcome, self.members, self.landmark)

    @cached_property
    def baseline_tables(self) -> list[TableOne]:
        """Before and after."""
        return [baseline_table(self.confounders, self.members, each) for each in (self.outcome.weights, self.weights)]

    @cached_property
    def balance(self) -> pd.DataFrame:
        before, after = self.baseline_tables
        return pd.DataFrame({"before": before.differences, "after": after.differences})

    @property
    def effective_sizes(self) -> list[float]:
        """Kish's (Σw)² / Σw² of each arm: so many unweighted patients would tell as much."""
        return [float(effective_number(arm.outcome.weight)) for arm in self.arms]

    @property
    def cautions(self) -> list[str]:
        words = []
        sizes = list(map(len, self.members.values()))
        if len(unlike := self.balance.index[self.balance["after"] > BALANCED]):
            words.append(f"Balance failed: the arms still differ in {listing(unlike, 4)}, which may bias the result.")
        # About so many pairs could be matched. Inverse weights can leave the worth of far fewer.
        pairs = np.minimum(self.propensity, 1 - self.propensity).sum()
        if (share := min(pairs, *self.effective_sizes) / min(sizes)) < POOR_OVERLAP:
            words.append(f"Overlap is poor: the result rests on the worth of {percent(share)} of the smaller arm.")
        if self.apart:
            words.append(
                f"Of {sum(sizes):,} patients, {sum(self.apart.values()):,} could not be compared, since only one arm "
                f"has any with {listing(self.apart, 3)}."
            )
        return words

    @property
    def heading(self) -> str:
        reference, treated = self.members
        given = TimeScale().condition(self.landmark or 0)
        return " ".join([*self.cautions, f"{treated} against {reference} after {METHODS[self.method]}{given}."])

    @cached_property
    def table(self) -> pd.DataFrame:
        ratios = self.adjusted.ratios
        rows = {
            "hazard_ratio": ratios.table[["hazard_ratio", "lower", "upper", "p"]].iloc[0] if ratios else [np.nan] * 4
        }
        if self.time is not None:
            for measure, by_area in ("risk_difference", False), ("rmst_difference", True):
                found = compare_at(self.arms, self.time, by_area, lost=not by_area)
                rows[measure] = found.differences[["difference", "lower", "upper", "p"]].iloc[0]
        return pd.DataFrame(list(map(list, rows.values())), list(rows), ["value", "lower", "upper", "p"])

    def estimate(self, measure: str) -> Estimate:
        """A row of `table`, with `value`, `lower` and `upper`."""
        if measure not in self.table.index:
            raise InputError(f"The measure must be one of {listing(self.table.index)}.")
        return Estimate(*self.table.loc[measure, :"upper"])

    @property
    def e_values(self) -> np.ndarray:
        """VanderWeele and Ding's (2017) RR + √(RR (RR − 1)), with their RR for a common outcome's hazard ratio."""
        ratio, lower, upper = self.estimate("hazard_ratio")
        ratios = np.array([ratio, np.clip(1, lower, upper)])
        if max(1 - arm.band.curve.at(arm.band.end) for arm in self.arms) > RARE:
            ratios = (1 - 0.5 ** np.sqrt(ratios)) / (1 - 0.5 ** np.sqrt(1 / ratios))
        ratios = np.maximum(ratios, 1 / ratios)
        return ratios + np.sqrt(ratios * (ratios - 1))

    def rebalanced(self, rows: np.ndarray) -> np.ndarray:
        """Weights for a subgroup: these patients' own, times overlap weights that balance the arms among them."""
        patients = Treated(np.isin(rows, self.arms[1].rows), self.weights[rows])
        return patients.overlap_weights(patients.log_odds(self.lines.loc[rows].to_numpy().T))


@computation
def compare_treatments(
    X: pd.DataFrame,
    y: OutcomeLike,
    treatment: str,
    time: float | None = None,
    method: str = "overlap",
    *,
    treated: object = None,
    reference: object = None,
    dated: bool = False,
    landmark: float | None = None,
    weights: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> TreatmentComparison:
    """Compare two treatments that were not randomised, among the patients who could have had either.

    Parameters
    ----------
    X : the treatment, which must have been decided at time zero, and the confounders, which were known before it.
    y : the outcomes, such as a DataFrame of time and event.
    treatment : the name of the treatment's column.
    time : when risks and restricted means are compared. Without it there is only the hazard ratio.
    method : "overlap" weights, 1:1 "matching", or "inverse" probability weights.
    treated, reference : two of the treatment's values; by default the last and the first.
    dated : the column holds the time at which treatment began, and a gap if it never did. Those who had begun by the
        landmark are then compared with the others.
    landmark : only those event-free at this time are compared. If `dated`, by default when four in five had begun.
    weights, cluster : sampling weights and clusters.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> found = survcore.compare_treatments(cohort.X, cohort.y, "Hormone therapy", 1826)
    >>> bool(found.estimate("risk_difference").upper < 0)
    True

    References
    ----------
    Li, Morgan and Zaslavsky (2018), J Am Stat Assoc 113:390. Hansen (2008), Biometrika 95:481.
    """
    frame = as_frame(X).infer_objects().reset_index(drop=True)
    outcome = Outcome.of(y, len(frame)).sampled(weights, cluster)
    if treatment not in frame or not 1 < frame.shape[1] <= MAX_PREDICTORS + 1:
        raise InputError(f"This needs the column {treatment!r}, and from 1 to {MAX_PREDICTORS} others to adjust for.")
    if method not in METHODS or (method == "matching" and outcome.weights is not None):
        raise InputError('The method must be "overlap", "inverse" or, without sampling weights, "matching".')
    column = frame.pop(treatment)
    if dated:
        # A column that says whether it ever began is the same treatment, and no confounder.
        kinds = {name: set(zip(frame[name].astype(str), column.notna(), strict=True)) for name in frame}
        frame = frame[[name for name in frame if not len(kinds[name]) == 2 == frame[name].nunique()]]
        landmark = landmark or float(column[column < outcome.time].quantile(BEGUN_BY_LANDMARK))
        column = pd.Series(pd.Categorical.from_codes((column <= landmark) * 1, BEGUN))
    groups = members_of(group_labels(column))
    if unknown := {as_text(name) for name in (treated, reference) if name is not None} - set(groups):
        raise InputError(f"The arms are {listing(groups)}, and not {listing(unknown)}. Choose from those.")
    members = two_groups(groups, as_text(treated), as_text(reference))
    members = {name: rows[outcome.time[rows] > (landmark or -1)] for name, rows in members.items()}

    # The time of entry is balanced too: the later it is, the hardier are those who lasted until then.
    known = frame if outcome.entry is None else frame.assign(**{"time of entry": outcome.entry})
    other, arm = map(frame.index.isin, members.values())
    rows, apart = _positivity(known, arm, other)
    _require_patients(arm[rows], treatment, apart)
    rows = rows[time_order(outcome[rows])]
    patients = Treated(arm[rows], outcome.weight[rows])
    log_odds, lines = _propensities(known.iloc[rows], patients, outcome[rows], seed)

    balancing = np.zeros(len(frame))
    if method == "matching":
        balancing[rows] = patients.matched(log_odds[0])
    else:
        # To first order, the mean of the imputations' weights gives the mean of their estimates.
        tilt = expit(log_odds) * expit(-log_odds) if method == "inverse" else 1
        balancing[rows] = np.mean(patients.overlap_weights(log_odds) / tilt, axis=0)
    _require_patients(arm[balancing > 0], treatment, apart)

    compared = {name: own[balancing[own] > 0] for name, own in members.items()}
    weighted = replace(outcome, weights=balancing)
    adjusted = compare(treatment, weighted, compared, landmark)
    time = None if time is None else checked_time(adjusted.arms, time)
    propensity = pd.Series(expit(log_odds).mean(axis=0), rows)
    return TreatmentComparison(
        method, time, landmark, frame, members, outcome, adjusted, weighted, propensity, lines, apart
    )


def _require_patients(treated: np.ndarray, treatment: str, apart: dict[str, int]) -> None:
    if min(treated.sum(), (~treated).sum()) < SMALLEST_SHARED:
        why = f" Only one arm has patients with {listing(apart, 3)}." if apart else ""
        raise InputError(
            f"The arms of {treatment} cannot be compared: one has under {SMALLEST_SHARED} patients who could have had "
            f"either.{why} If a predictor only repeats the treatment, or followed from it, do not adjust for it."
        )


def _positivity(X: pd.DataFrame, treated: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
    """The rows that could have had either treatment; and the kinds of patient that could not, with their numbers."""
    kept = treated | reference
    least = max(LEAST_APART, LEAST_SHARE_APART * kept.sum())
    apart: dict[str, int] = {}
    while (kept & treated).any() and (kept & reference).any():
        kinds = dict(_kinds(X, kept & treated)) | dict(_kinds(X, kept & reference))
        evidence = {
            words: -size * np.log(np.mean(treated[kept] == treated[who & kept][0]))
            for words, who in kinds.items()
            if (size := np.sum(who & kept)) >= least
        }
        if max(evidence.values(), default=0) < EVIDENCE_APART:
            break
        words = max(evidence, key=evidence.__getitem__)
        apart[words] = int(np.sum(kinds[words] & kept))
        kept &= ~kinds[words]
    return np.flatnonzero(kept), apart


def _kinds(X: pd.DataFrame, arm: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The kinds of patient that this arm lacks: those with a gap, with a level, or beyond its range of a number."""
    for name, column in X.items():
        kinds = {f"no value of {name}": column.isna().to_numpy()}
        if column.dtype.kind in "fiu":
            values = column.to_numpy(float, na_value=np.nan)
            for extreme, nearest, words in (np.fmin, np.max, "at most"), (np.fmax, np.min, "at least"):
                edge = extreme.reduce(values[arm])
                beyond = extreme(values, edge) != edge
                if beyond.any():
                    kinds[f"{name} {words} {short_number(nearest(values[beyond]))}"] = beyond
        else:
            kinds |= {
                f"{name} = {level}": column.isin([level]).to_numpy() for level in column.value_counts().index[:50]
            }
        yield from ((words, who) for words, who in kinds.items() if not who[arm].any())


def _propensities(X: pd.DataFrame, patients: Treated, outcome: Outcome, seed: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Imputations by patients: the log odds of treatment. Also the columns that the last of them balances exactly.

    The prognostic score is the forest's log hazard ratio for each cause, as if untreated. A patient's own outcome must
    not enter it, so each is predicted by the part of the forest that left them out. Rows must be in time order.
    """
    outcome = replace(outcome, weights=None, cluster=None)
    gaps = X.isna().to_numpy().T
    # The balance table shows a code by its levels, so those are what must balance.
    coded = X.astype(dict.fromkeys(X.columns[X.nunique() <= HIGHEST_CODE + 1], "category"))
    measured = np.vstack([Features.learn(coded, evened=False)[1], gaps[gaps.any(axis=1)]])
    tables = _imputed(X.add_prefix("_").assign(treated=patients.treated * 1.0), outcome, seed)
    training = np.random.default_rng(seed).permutation(len(X))[:MOST_TO_TRAIN]
    forest = Forest(min(100, TREES_BY_PATIENTS // len(training)), random_state=seed)
    model: Any = forest.fit(tables[0].iloc[training], outcome[training]).model_
    log_odds = []
    for table in tables:
        untreated = forest.patients(table.assign(treated=0.0))
        scores = np.array([cause.hazards(untreated).log_ratios.mean(axis=1) for cause in model.causes])
        left_out = model.training._replace(values=untreated.values[training])
        scores[:, training] = [cause.hazards(left_out).log_ratios.mean(axis=1) for cause in model.causes]
        # Doubling gives a usual score about unit variance.
        lines = np.vstack([measured, 2 * scores, 2 * scores**2], dtype=np.float32)
        features = Features.learn(table.drop(columns="treated"))
        log_odds.append(patients.flexible_log_odds(lines, scores[0], *features))
    return np.array(log_odds), pd.DataFrame(lines.T, X.index)


def _imputed(X: pd.DataFrame, outcome: Outcome, seed: int) -> list[pd.DataFrame]:
    """The table as each imputation completes it, from the other columns and the outcome; without gaps, as it is."""
    tables = []
    if X.isna().any(axis=None):
        sample = Sample.of(X, outcome, seed=seed)
        for donors in sample.donors[:MAX_IMPUTATIONS]:
            tables.append(X.copy())
            for (name, gap), rows in zip(sample.gaps.items(), donors, strict=True):
                tables[-1].loc[gap.missing, name] = X[name].to_numpy()[rows]
    return tables or [X]
