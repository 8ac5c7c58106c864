"""How often a sound patient's outcome would look this extreme, even if the model is not quite right.

Each patient takes four tests, which share the error rate by Bonferroni's rule. Each test first learns from the other
patients how far the model can be trusted at that end, so that a fault of the model is not laid on a patient.
"""

import numpy as np
from scipy.special import softmax

from survcore.outliers.mixture import Mixture
from survcore.outliers.values.extremes import MIN_VALUES, SET_ASIDE, Sorted, Tail
from survcore.stats.cox import Likelihood
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets

FALSE_DISCOVERY_RATE = 0.1
SHARES = {"early": 0.4, "late": 0.4, "far too early": 0.05, "far too long": 0.15}
SUSPECT = 1.0  # log odds above which a patient is left out of the baseline hazard
MAX_SUSPECTS = 0.15
FEWEST_ALIKE = 5  # no risk is taken to be more extreme than this many patients'
MAX_RISK = 30.0

# How strongly risk acts among the earliest events, relative to the model, and the prior chance of each.
SLOPES, SLOPE_PRIOR = np.array([(1.3, 0.1), (1, 0.7), (0.8, 0.1), (0.6, 0.05), (0.3, 0.03), (0, 0.02)]).T
EARLY_EVENTS = 15
STRAY = 0.08  # the share of those events that may be outliers themselves, and so say nothing of the slope

# Cumulative hazards have an exponential tail if the model is right, and a longer one if it misses something.
TAIL_SHAPES = np.geomspace(0.005, 4, 18)
USUAL_SHAPE = 0.08
TAIL_SCALES = np.geomspace(0.5, 8, 16)
TAIL_PATIENTS = 200


def p_values(outcome: Outcome, mixture: Mixture) -> np.ndarray:
    """Tests by patients in time order, as in SHARES, each already divided by its share."""
    risk = mixture.held_out_risk.clip(-MAX_RISK, MAX_RISK)
    ordered = np.sort(risk)
    few = min(FEWEST_ALIKE, len(risk) // 2) - 1
    log_hazard = np.minimum(risk, ordered[-1 - few]) + _log_baseline(outcome, mixture, risk)
    tests = [
        _early_p(outcome, np.maximum(risk, ordered[few]), mixture.variance),
        _late_p(np.exp(log_hazard.clip(-MAX_RISK, MAX_RISK)), outcome.event),
        *_time_p(outcome),
    ]
    return np.array(tests) / np.array(list(SHARES.values()))[:, None]


def _log_baseline(outcome: Outcome, mixture: Mixture, risk: np.ndarray) -> np.ndarray:
    """The lower of the smooth cumulative hazard, which extrapolates, and Breslow's, whose last steps are wild."""
    kept = mixture.log_odds <= max(SUSPECT, np.quantile(mixture.log_odds, 1 - MAX_SUSPECTS))
    if 2 * outcome.event[kept].sum() < outcome.event.sum():
        kept[:] = True
    baseline = Likelihood(RiskSets.of(outcome[kept]), risk[kept]).baseline
    outlasted = baseline.at(np.where(outcome.event, np.nextafter(outcome.time, -np.inf), outcome.time))
    return np.minimum(mixture.log_baseline, np.log(outlasted + 1e-300))


def _early_p(outcome: Outcome, risk: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The chance of coming so early in the order of events, which holds for any baseline hazard.

    It is averaged over how strongly risk acts, as the other events of about that time show it: deaths around an
    operation, say, may strike without regard to the predictors.
    """
    event, sets = outcome.event, RiskSets.of(outcome)
    through = sets.ties.cumsum()[sets.turns.time]  # the events up to each, ties and itself too
    window = through[np.minimum(2 * through + EARLY_EVENTS, event.sum()) - 1] - 1
    at_risk = sets.exposure.at_risk()[sets.turns.time]
    support, chances = np.empty((2, len(SLOPES), event.sum()))
    for place, slope in enumerate(SLOPES):
        likelihood = Likelihood(sets, slope * risk)
        total = sets.exposure.at_risk(likelihood.ratio)[sets.turns.time]
        own = np.log((1 - STRAY) * likelihood.ratio[event] / total + STRAY / at_risk)
        support[place] = own.cumsum()[window] - own
        ratio = likelihood.ratio[event] * np.exp(np.minimum(slope**2 * variance[event] / 2, MAX_RISK))
        chances[place] = -np.expm1(-ratio * (1 / likelihood.at_risk).cumsum()[through - 1])
    p = np.ones(len(risk))
    p[event] = np.average(chances, axis=0, weights=SLOPE_PRIOR[:, None] * softmax(support, axis=0))
    return p


def _late_p(hazard: np.ndarray, event: np.ndarray) -> np.ndarray:
    """The chance of outlasting so great a cumulative hazard, in a generalised Pareto tail fitted to the others'.

    That is the tail which an unmeasured gamma frailty gives. Hazards past a wide gap are left out of the fit, and
    failing such a gap the very highest count only as censored.
    """
    order, p = np.argsort(-hazard, kind="stable"), np.exp(-hazard)
    size = min(TAIL_PATIENTS, len(hazard) // 2)
    rows, threshold = order[:size], hazard[order[size]]
    sizes = np.log(hazard[order])[None]
    cut = Tail(sizes, sizes, np.array([len(hazard)])).cut.item()
    aside = max(min(SET_ASIDE, size // 5), cut)
    excess, failed = hazard[rows] - threshold, event[rows] & (np.arange(size) >= aside)
    shape, scale = (grid.reshape(-1, 1) for grid in np.meshgrid(TAIL_SHAPES, TAIL_SCALES))
    growth = np.log1p(shape * np.minimum(excess[cut:], excess[aside]) / scale)
    support = -(growth / shape).sum(axis=1) - (growth + np.log(scale)) @ failed[cut:]
    support += (np.log(shape) - 3 * np.log1p(shape / USUAL_SHAPE / 2) - 2 * np.log(scale) ** 2)[:, 0]
    reaching = np.exp(-(event[order] / np.arange(1, len(order) + 1))[size:].sum())
    fitted = reaching * (softmax(support) @ (1 + shape * excess / scale) ** (-1 / shape))
    p[rows] = np.maximum(p[rows], fitted)
    p[order[size:]] = np.maximum(p[order[size:]], reaching)
    return p


def _time_p(outcome: Outcome) -> np.ndarray:
    """Whatever the predictors: an event far before all the others, and a follow-up far beyond them."""
    time, p = outcome.time, np.ones((2, len(outcome)))
    step = Sorted.of(time[None]).step[0]
    early, long = np.flatnonzero(outcome.event & (time > 0)), np.flatnonzero(time > 0)[::-1]
    # Any steady hazard, however slight, gives the earliest log times a scale of 1.
    for found, rows, side, least_scale in (p[0], early, -1, 1.0), (p[1], long, 1, 0.05):
        if len(rows) >= MIN_VALUES:
            values, nearest = (
                side * np.log(times.clip(1e-300))[None] for times in (time[rows], time[rows] - side * step)
            )
            excess = Tail(values, nearest, np.array([len(rows)]), least_scale).excess(SET_ASIDE)
            found[rows[: excess.size.size]] = np.where(excess.size > 0, excess.expected() / len(time), 1)[0]
    return p
