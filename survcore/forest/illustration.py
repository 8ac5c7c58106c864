"""Pictures of the method: dipoles with one split, and the leaves that pool into an aggregated curve."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.forest.aggregation import Aggregation
from survcore.forest.forest import Forest
from survcore.forest.published import dipoles
from survcore.forest.published.growth import GrowthRules, Training, grow
from survcore.forest.published.model import MIN_EVENTS
from survcore.regression.features import Features
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Curve
from survcore.stats.outcome import Outcome

MAX_DRAWN_PATIENTS, DRAWN_DIPOLES, DRAWN_LEAVES = 500, 20, 20


class Pooling(NamedTuple):
    """A training patient's aggregated curve after some of the trees that left them out, and after all of them."""

    leaves: list[tuple[Curve, float]]  # the first few leaves' own curves, each with the end of its follow-up
    so_far: Curve
    final: Curve
    n_added: int
    n_trees: int
    n_patients: int  # in the pool so far
    end: float


def pooling(forest: Forest, row: int, most: int) -> Pooling:
    """The pool of the patient at this position, after at most `most` trees."""
    model = forest.model_
    aggregation, patient = Aggregation.of(forest), model.training.part(np.array([row]))
    leaves = aggregation.leaves(patient)[:, 0]
    leaves = leaves[leaves >= 0]
    if not len(leaves):
        raise InputError("Every tree was grown on this patient. Choose another patient, or grow more trees.")
    added, end = leaves[:most], float(model.ends(patient)[0])
    drawn = []
    for leaf in added[:DRAWN_LEAVES, None]:
        followed = model.outcome.time[aggregation.shares(leaf) > 0].max()
        drawn.append((aggregation.curve(leaf), min(end, followed)))
    n_patients = int(np.count_nonzero(aggregation.shares(added)))
    return Pooling(drawn, aggregation.curve(added), aggregation.curve(leaves), len(added), len(leaves), n_patients, end)


class FirstSplit(NamedTuple):
    """Patients on two predictors, some of their dipoles as pairs of rows, and the line normal · point = threshold."""

    points: pd.DataFrame  # a category is 1 for the level in its column's name, and 0 otherwise
    event: np.ndarray
    pure: np.ndarray
    mixed: np.ndarray
    normal: np.ndarray
    threshold: float


def first_split(X: pd.DataFrame, y: np.ndarray, seed: int = 0) -> FirstSplit:
    """The root of one published tree on the two predictors of `X`."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(y))[:MAX_DRAWN_PATIENTS]
    learned, values = Features.learn(X.iloc[rows], False)
    firsts = np.unique(learned.owners, return_index=True)[1]
    training = Training.of(values[firsts], Outcome.of(y)[rows])[1]
    values, time, event, entry = training
    if len(firsts) != 2 or event.sum() < 2 * MIN_EVENTS:
        raise InputError("The picture needs two different predictors that vary, and at least ten events.")
    tree = grow(training, GrowthRules(2, MIN_EVENTS), np.array([seed], np.uint32))

    centre, scale = learned.centre[firsts], learned.scale[firsts]
    normal = np.bincount(tree.features[0], tree.weights[0], 2) / scale
    names = [
        predictor.name if level < 0 else f"{predictor.name} is {predictor.levels[level]}"
        for level, predictor in zip(learned.levels[firsts], learned.encoder.predictors, strict=True)
    ]
    node, gap = dipoles.Node(time, np.ones(len(time)), event * 1.0, entry), time - time[:, None]
    eta, zeta = (dipoles.gap_quantile(node, share) for share in (dipoles.PURE_QUANTILE, dipoles.MIXED_QUANTILE))
    present = (entry < time[:, None]) | (entry == 0) if len(entry) else True
    pure = np.argwhere(np.triu(event[:, None] & event & (gap < eta), 1))
    mixed = np.argwhere(event[:, None] & (gap > zeta) & present)
    pure, mixed = (rng.permutation(pairs)[:DRAWN_DIPOLES] for pairs in (pure, mixed))
    points = pd.DataFrame(values.T * scale + centre, columns=names)
    return FirstSplit(points, event, pure, mixed, normal, float(tree.threshold[0] + normal @ centre))
