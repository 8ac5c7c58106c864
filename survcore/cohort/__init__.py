"""The cohort, its notes, and the encoding of its predictors."""

from survcore.cohort.cohort import Cohort, Note
from survcore.cohort.encoding import Design, Encoder, Predictor, Term, as_frame

__all__ = ["Cohort", "Design", "Encoder", "Note", "Predictor", "Term", "as_frame"]
