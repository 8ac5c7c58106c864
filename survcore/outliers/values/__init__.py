"""The first question of outlier review: is the record possible?"""

from survcore.outliers.values.check import ValueCheck, check_values
from survcore.outliers.values.doubt import Ranges

__all__ = ["Ranges", "ValueCheck", "check_values"]
