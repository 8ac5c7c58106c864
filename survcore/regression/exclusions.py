"""The Cox model with and without the patients excluded in outlier review."""

from dataclasses import dataclass

import pandas as pd

from survcore.regression.ratios import HazardRatios, ratio_text


@dataclass(frozen=True, eq=False)
class ExclusionComparison:
    before: HazardRatios
    after: HazardRatios

    @property
    def finding(self) -> str:
        before, after = self.before, self.after
        return (
            f"C is {before.concordance:.3f} with all {before.n_patients:,} patients, and {after.concordance:.3f} "
            f"after excluding {before.n_patients - after.n_patients:,}."
        )

    @property
    def table(self) -> pd.DataFrame:
        return side_by_side(self.before, self.after)


def side_by_side(before: HazardRatios, after: HazardRatios) -> pd.DataFrame:
    """Two models' ratios in words. Rows pair up only if they have the same level and the same reference."""
    keys = ["predictor", "level", "reference"]
    left = before.table[keys].assign(before=ratio_text(before.table))
    right = after.table[keys].assign(after=ratio_text(after.table))
    new = right[~right.set_index(keys).index.isin(left.set_index(keys).index)]
    both = pd.concat([left.merge(right, "left", keys), new], ignore_index=True).fillna("not in this model")
    both["predictor"] += (": " + both["level"] + " vs " + both["reference"]).where(both["level"] != "", "")
    return both[["predictor", "before", "after"]]
