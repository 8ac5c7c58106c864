"""One analysis: cohort, settings, results and review notes; save and open."""

from survcore.analysis.analysis import Analysis, Upload
from survcore.analysis.review import Review
from survcore.analysis.settings import Settings

__all__ = ["Analysis", "Review", "Settings", "Upload"]
