"""How often each estimate, limit and headline misleads, in each kind of awkward cohort.

`python benchmarks/awkward.py [PART ...] [--kinds KIND ...] [--effort 1]`. Limits should miss the truth in 5% of
cohorts and may in 12%; a false claim may be made in 10%. A withheld result misleads nobody, and is counted apart.
While a cell is over its bound its kind gets more cohorts, up to ten times as many. `control` makes the report's
claims where they are true, to show that the patterns still match its words. A new result joins by a cell in
`awkward_measures.py`.
"""

import argparse
import sys
import zlib
from typing import NamedTuple

import awkward_measures as measures
import numpy as np
import pandas as pd
from awkward_cohorts import KINDS, World
from joblib import Parallel, delayed
from tables import print_table

from survcore import InputError

MOST_ROUNDS = 10


class Part(NamedTuple):
    measure: object
    repeats: int
    bound: float
    null: bool = False


PARTS = {
    "curves": Part(measures.curves, 200, 0.12),
    "ratios": Part(measures.ratios, 100, 0.12),
    "diagnostics": Part(measures.diagnostics, 60, 0.10),
    "regression": Part(measures.regression, 60, 0.10),
    "treatments": Part(measures.treatments, 60, 0.10),
    "validation": Part(measures.validation, 150, 0.12),
    "sampled": Part(measures.sampled, 100, 0.12),
    "markers": Part(measures.markers, 60, 0.12),
    "scores": Part(measures.scores, 25, 0.12),
    "predictions": Part(measures.predictions, 12, 0.12),
    "headlines": Part(measures.headlines, 20, 0.10, null=True),
    "control": Part(measures.headlines, 2, np.inf),
}


def trials(part, kind, effort):
    """A row for each cohort and a column for each cell."""
    world, rng = World(KINDS[kind], part.null), np.random.default_rng(zlib.crc32(kind.encode()))

    def trial():
        try:
            return part.measure(world, rng)
        except InputError:  # refused, with the reason
            return {}

    repeats, rows = max(1, round(effort * part.repeats)), []
    for _ in range(MOST_ROUNDS):
        rows += [trial() for _ in range(repeats)]
        misled = pd.DataFrame(rows).fillna(0).mean()
        if not misled.max() > part.bound:
            break
    print(f"{kind}: {len(rows)} cohorts, worst {misled.nlargest(3).round(2).to_dict()}", file=sys.stderr)
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND")
    parser.add_argument("--effort", type=float, default=1, help="multiplies the number of cohorts")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments, over = parser.parse_args(), []
    for name in arguments.parts or PARTS:
        part = PARTS[name]
        found = Parallel(arguments.jobs)(delayed(trials)(part, kind, arguments.effort) for kind in arguments.kinds)
        misled = pd.DataFrame([table.fillna(0).mean() for table in found], arguments.kinds)
        withheld = pd.DataFrame([table.isna().mean() for table in found], arguments.kinds)
        counts = pd.Series([len(table) for table in found], arguments.kinds)
        print_table(f"{name}: % of cohorts", (100 * misled).assign(cohorts=counts), 0)
        print_table(f"{name}: % withheld", 100 * withheld.loc[withheld.max(axis=1) > 0.05, withheld.max() > 0.05], 0)
        cells = misled.stack()
        print(f"\n{name}: {len(cells)} cells, mean {cells.mean():.1%}, worst {cells.max():.1%}")
        over += [f"{name}: {cell}, {kind}: {share:.1%}" for (kind, cell), share in cells.items() if share > part.bound]
    print(f"\n{len(over)} cells are over their bound", *over, sep="\n")


if __name__ == "__main__":
    main()
