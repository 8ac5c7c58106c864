"""The Cox model with and without the patients excluded in outlier review."""

from dataclasses import dataclass

import pandas as pd

from survcore.regression.hazard_ratios import HazardRatios, ratio_text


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
        return before_and_after(self.before, self.after)


def before_and_after(before: HazardRatios, after: HazardRatios, shareable: bool = False) -> pd.DataFrame:
    """Two models' ratios in words. Rows pair up only if they have the same level and the same reference."""
    left, right = _in_words(before, "before"), _in_words(after, "after")
    both = pd.concat([left.merge(right, "left", "predictor"), right[~right["predictor"].isin(left["predictor"])]])
    if shareable:
        rare = [*left["predictor"][~before.shareable], *right["predictor"][~after.shareable]]
        both = both[~both["predictor"].isin(rare)]
    return both[["predictor", "before", "after"]].fillna("not in this model").reset_index(drop=True)


def _in_words(found: HazardRatios, name: str) -> pd.DataFrame:
    return pd.DataFrame({"predictor": [row.name for row in found.rows], name: ratio_text(found.table)})
