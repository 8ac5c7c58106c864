"""How often the scores' 95% limits hold the truth: `python benchmarks/score_limits.py evaluate`, or `validate`.

The truth of a cross-validated score is what the model fitted to the whole cohort scores on many fresh patients. For
explained variation, which rewards a model for being too sure by chance, it is the mean of that over cohorts.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from tables import print_table

import survcore
from survcore.stats.outcome import Outcome
from survcore.validation import models
from survcore.validation.held_out import HeldOut, external_validation
from survcore.validation.models import COX, FOREST, Split
from survcore.validation.scores import score_models

TIME, FRESH = 1.0, 6_000


class World(NamedTuple):
    patients: int
    effects: tuple[float, ...]  # a log hazard ratio for each predictor
    binary: bool = False
    bend: float = 0.0  # of the first predictor's square, which straight Cox cannot follow
    competing: float = 0.0  # a hazard
    late: bool = False

    def draw(self, rng, n):
        """Predictors, outcomes, and the true risks at TIME."""
        x = rng.normal(size=(3 * n, len(self.effects)))
        x = 1.0 * (x > 0) if self.binary else x
        rate = 0.6 * np.exp(x @ self.effects + self.bend * (x[:, 0] ** 2 - 1))
        either = rate + self.competing
        time, event = rng.exponential(1 / either), rng.random(3 * n) < rate / either
        entry = rng.exponential(0.5, 3 * n) * (rng.random(3 * n) < 0.6) * self.late
        end, rows = entry + rng.uniform(0.2, 3, 3 * n), np.flatnonzero(time > entry)[:n]
        other, entry = ~event & (time <= end) if self.competing else None, entry if self.late else None
        y = survcore.outcome(np.minimum(time, end), event & (time <= end), other, entry)
        return pd.DataFrame(x[rows]), y[rows], (rate / either * -np.expm1(-either * TIME))[rows]


SIGNAL = (0.7, 0.4, 0, 0)
WORLDS = {
    "6 of noise": World(200, (0,) * 6),
    "30 of noise": World(200, (0,) * 30),
    "1 binary, no effect": World(300, (0,), binary=True),
    "1 binary": World(300, (0.4,), binary=True),
    "3 binary": World(300, (0.6, 0.4, 0), binary=True),
    "Weak": World(200, (0.25, 0, 0, 0, 0, 0)),
    "Strong, 60 patients": World(60, SIGNAL),
    "Strong": World(400, SIGNAL),
    "U shape": World(400, (0, 0.4, 0, 0), bend=0.5),
    "Competing": World(400, SIGNAL, competing=0.5),
    "Late entry": World(400, SIGNAL, late=True),
    "Both": World(400, SIGNAL, competing=0.5, late=True),
}


def holds(estimate, truth):
    return estimate.lower - 1e-9 <= truth <= estimate.upper + 1e-9


def cross_validated(world, rng):
    (X, y, _), (new, new_y, _) = world.draw(rng, world.patients), world.draw(rng, FRESH)
    found, scored = survcore.evaluate(X, y, TIME, n_jobs=1), external_validation(Outcome.of(y), Outcome.of(new_y))
    split = Split(X, Outcome.of(y), new, FRESH, scored.given)
    fitted = {FOREST: models.forest(split, None, n_jobs=1), COX: models.cox(split, None)}
    truth = score_models(scored, {name: HeldOut(*each) for name, each in fitted.items()}, found.horizon)
    c, true_c = found.estimate("harrell_c"), truth.estimate("harrell_c").value
    auc, true_auc = (each.models[FOREST].over_time.iloc[-1] for each in (found, truth))
    return {
        "C, bias": c.value - true_c,
        "C": holds(c, true_c),
        "Cox's C": holds(found.estimate("harrell_c", COX), truth.estimate("harrell_c", COX).value),
        "Uno's C": holds(found.estimate("uno_c"), truth.estimate("uno_c").value),
        "AUC": auc.auc_lower <= true_auc.auc <= auc.auc_upper,
        "IPA": holds(found.estimate("ipa"), truth.estimate("ipa").value),
        "Direct V": (found.estimate("direct"), truth.estimate("direct").value),
        "Indirect V": (found.estimate("indirect"), truth.estimate("indirect").value),
        "Lead in C": holds(found.lead("harrell_c"), truth.lead("harrell_c").value),
        "Lead in IPA": holds(found.lead("ipa"), truth.lead("ipa").value),
    }


def coverage(table):
    for name in "Direct V", "Indirect V":
        estimates, truths = zip(*table[name], strict=True)
        table[name] = [holds(each, np.mean(truths)) for each in estimates]
    return table.mean()


def validated(world, power, rng, repeats):
    """Of risks whose cumulative hazard is the true one to this power: 1 is right, and more is too extreme."""

    def measured(n):
        _, y, risk = world.draw(rng, n)
        found = survcore.validate(y, -np.expm1(-((-np.log1p(-risk.clip(max=1 - 1e-9))) ** power)), TIME)
        benefit = found.decision_curve([0.4]).rename(columns={"net_benefit": "value"})
        return pd.concat([found.table, benefit.assign(measure="net benefit")]).set_index("measure")

    truth = measured(400_000)["value"]
    tables = [measured(world.patients) for _ in range(repeats)]
    return pd.DataFrame([(each["lower"] <= truth) & (truth <= each["upper"]) for each in tables]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["evaluate", "validate"])
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, metavar="NAME")
    arguments, rows = parser.parse_args(), {}
    for name in arguments.worlds or WORLDS:
        world, rng = WORLDS[name], np.random.default_rng(0)
        if arguments.part == "evaluate":
            rows[name] = coverage(pd.DataFrame([cross_validated(world, rng) for _ in range(arguments.repeats)]))
        elif world.effects == SIGNAL:
            for label, power in ("right", 1), ("too extreme", 1.6):
                rows[f"{name}, {label}"] = validated(world, power, rng, arguments.repeats)
    print_table("Share of cohorts whose limits hold the truth", pd.DataFrame(rows).T, 3)


if __name__ == "__main__":
    main()
