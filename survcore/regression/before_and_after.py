"""A Cox model's ratios before and after its patients change, by exclusions or a corrected file."""

from dataclasses import dataclass

import pandas as pd

from survcore.regression.hazard_ratios import HazardRatios, ratio_text
from survcore.runtime.display import Displayed


def before_and_after(before: HazardRatios, after: HazardRatios, shareable: bool = False) -> pd.DataFrame:
    """Two models' ratios in words. Rows pair up only if they have the same level and the same reference."""
    sides = {"before": before, "after": after}
    texts = {side: dict(zip(found.names, ratio_text(found.table), strict=True)) for side, found in sides.items()}
    rare = [row.name for row in before.rows + after.rows if shareable and not row.shareable]
    return pd.DataFrame(texts).drop(rare).fillna("not in this model").reset_index(names="predictor")


@dataclass(frozen=True, eq=False, repr=False)
class ExclusionComparison(Displayed):
    """The Cox model with and without the patients excluded in outlier review."""

    before: HazardRatios
    after: HazardRatios

    @property
    def heading(self) -> str:
        before, after = self.before, self.after
        return (
            f"C is {before.concordance:.3f} with all {before.n_patients:,} patients, and {after.concordance:.3f} "
            f"after excluding {before.n_patients - after.n_patients:,}."
        )

    @property
    def table(self) -> pd.DataFrame:
        return before_and_after(self.before, self.after)
