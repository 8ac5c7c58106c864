"""Clinical files to cohorts."""

from survcore.importer.choices import Choices
from survcore.importer.loading import Reading, interpret, load
from survcore.importer.messages import Question
from survcore.importer.new_patients import NewPatients, load_new_patients
from survcore.importer.samples import SAMPLES, load_sample
from survcore.importer.sources import read_table

__all__ = [
    "SAMPLES",
    "Choices",
    "NewPatients",
    "Question",
    "Reading",
    "interpret",
    "load",
    "load_new_patients",
    "load_sample",
    "read_table",
]
