"""A model's predictors as a clinician measures them: one that the model takes the logarithm of is the number itself."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Encoder, Predictor
from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.matching.target import as_filed


class Measured(NamedTuple):
    encoder: Encoder  # in the order of the model's own
    logged: dict[str, tuple[str, ColumnRule]]  # by the logarithm's name

    @classmethod
    def of(cls, encoder: Encoder, reading: Reading | None) -> "Measured":
        rules = reading.predictors if reading else {}
        logged = {
            rule.name_for(name): (rule.label or name, rule)
            for name, rule in rules.items()
            if rule.log_shift is not None
        }
        return cls(
            Encoder(
                tuple(_undone(each, *logged[each.name]) if each.name in logged else each for each in encoder.predictors)
            ),
            logged,
        )

    def table(self, X: pd.DataFrame) -> pd.DataFrame:
        """From a table of the model's own predictors."""
        undone = {column: as_filed(X[name].to_numpy(float), rule) for name, (column, rule) in self.logged.items()}
        return X.assign(**undone) if undone else X


def _undone(logarithm: Predictor, name: str, rule: ColumnRule) -> Predictor:
    numbers = as_filed(np.clip([logarithm.median, logarithm.low, logarithm.high], -600, 600).tolist(), rule)
    return Predictor(name, (), (), *(float(f"{max(number, 0):.3g}") for number in numbers))
