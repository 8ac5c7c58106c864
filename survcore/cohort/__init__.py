"""The cohort, its notes, and the encoding of its predictors."""

from survcore.cohort.cohort import Cell, Cohort, Note
from survcore.cohort.encoding import Encoder, Predictor, as_frame

__all__ = ["Cell", "Cohort", "Encoder", "Note", "Predictor", "as_frame"]
