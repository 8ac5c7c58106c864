"""Clinical files to cohorts."""

from survcore.importer.loading import load
from survcore.importer.samples import SAMPLES, load_sample

__all__ = ["SAMPLES", "load", "load_sample"]
