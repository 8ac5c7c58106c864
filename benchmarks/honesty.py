"""How often each headline of the default report is false on cohorts where nothing matters.

`python benchmarks/honesty.py [--repeats N]`. Outcomes and censoring are drawn apart from the predictors and nobody is
an outlier, so every claim below is false. The last column is a control with strong effects: it shows that the
patterns still match the report's words.
"""

import argparse
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from tables import print_table

import survcore
from survcore.report.blocks import Text
from survcore.report.contents import gather

CLAIMS = {
    "A predictor gives the outcome away": r"is a predictor by your choice",
    "Censoring depends on a predictor": r"^How long patients were followed depends on",
    "The groups differ": r"^(Survival|The risk of (?!the competing)).* differs by ",
    "A predictor is related to the hazard": r"(?<!No predictor) (is|are) (clearly )?related to the .*hazard",
    "An effect changes over time": r"^Hazards are not proportional",
    "An effect differs between subgroups": r"^The effect of .* differs by",
    "The risk groups differ": r"low-risk patients.* against|by risk better than chance",
    "The forest relies on a predictor": r"relies (most )?on",
    "The forest shows a predictor's effect": r"average risk .* runs from",
    "The forest beats no predictors": r"forest removes",
    "Cox beats no predictors": r"no predictors .*\) does[.,]",
    "The forest beats both Cox models": r"clearly more than Cox",
    "The forest explains variation": r"forest explains",
    "AUC over time is above chance": r"has an AUC of(?!.*chance)",
    "AUC at one time is above chance": r"Its AUC is(?!.*chance)",
    "Mean risk is too high or too low": r"so the risks are too",
    "Someone is an outlier": r"patients stands? out",
}


class World(NamedTuple):
    patients: int
    binary: int = 0
    numbers: int = 0
    competing: bool = False
    late: bool = False
    gaps: float = 0.0
    control: bool = False


WORLDS = {
    "1 binary": World(300, binary=1),
    "3 binary": World(300, binary=3),
    "10 mixed, gaps": World(200, 3, 7, gaps=0.1),
    "30 numbers": World(200, numbers=30),
    "60 patients": World(60, 2, 2),
    "Competing": World(300, 2, 3, competing=True),
    "Late entry": World(300, 2, 3, late=True),
    "Control": World(800, 2, 3, control=True),
}


def draw(world, rng):
    n = 3 * world.patients
    arms, numbers = rng.integers(2, size=(n, world.binary)), rng.normal(size=(n, world.numbers))
    failure, lost = rng.exponential(size=n), rng.uniform(0.3, 4, n)
    if world.control:
        risk = arms[:, 0] * (1 + numbers[:, 0] + arms[:, 1]) + numbers[:, 1] * numbers[:, 2]
        failure, lost = (failure * np.exp(-risk)) ** (1 + arms[:, 1]), lost * np.exp(-numbers[:, 0])
    other = rng.exponential(2, n) if world.competing else np.inf
    entry = rng.exponential(0.5, n) * (rng.random(n) < 0.6) * world.late
    time = np.minimum(np.minimum(failure, other), entry + lost)
    X = pd.DataFrame(np.where(arms, "B", "A")).add_prefix("arm ").join(pd.DataFrame(numbers).add_prefix("marker "))
    table = X.mask(rng.random(X.shape) < world.gaps).assign(
        days=np.ceil(1500 * time),
        entry=np.floor(1500 * entry),
        status=np.select([time == failure, time == other], [1, 2]),
    )
    data = table[time > entry].head(world.patients).to_csv(index=False).encode()
    choices = {"entry": "entry" if world.late else ""} | ({"competing_values": ["2"]} if world.competing else {})
    cohort = survcore.load(
        data, name="null.csv", time="days", event="status", event_values=["1"], predictors=list(X), **choices
    )
    # Flags do not use the bootstrap.
    return survcore.Analysis(data, cohort, survcore.Settings(n_bootstrap=20))


def headlines(analysis):
    texts = (block for section in gather(analysis) for block in section.blocks if isinstance(block, Text))
    return [block.text for block in texts if block.kind in ("finding", "warning")]


def claimed(sentences):
    return {claim: any(re.search(pattern, each) for each in sentences) for claim, pattern in CLAIMS.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, metavar="NAME")
    parser.add_argument("--sentences", action="store_true", help="print each cohort's headlines")
    arguments, shares = parser.parse_args(), {}
    for name in arguments.worlds or WORLDS:
        world, rng = WORLDS[name], np.random.default_rng(0)
        reports = [headlines(draw(world, rng)) for _ in range(min(arguments.repeats, 10 if world.control else 10**6))]
        shares[name] = 100 * pd.DataFrame(map(claimed, reports)).mean()
        if arguments.sentences:
            print(*(sentence for report in reports for sentence in report), sep="\n")
    print_table("Reports that make each claim, %", pd.DataFrame(shares), 0)


if __name__ == "__main__":
    main()
