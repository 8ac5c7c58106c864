"""The cohort, its notes, and the encoding of its predictors."""

from survcore.cohort.cohort import Cohort, Note
from survcore.cohort.encoding import Encoder, Predictor, Term, as_frame

__all__ = ["Cohort", "Encoder", "Note", "Predictor", "Term", "as_frame"]
