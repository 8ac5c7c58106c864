"""Clinical files to cohorts, in stages: formats, cells, outcome, patients and predictors.

`suggest` runs the stages and ends in a `Reading`. `apply` turns that into a cohort, and guesses nothing.
"""

from survcore.cohort.reading import Reading
from survcore.importer.choices import Choices
from survcore.importer.format_1 import reading_of_format_1
from survcore.importer.loading import interpret, load, read_sheet
from survcore.importer.questions import Question
from survcore.importer.samples import SAMPLES, load_sample
from survcore.importer.second_file.new_patients import NewPatients, load_new_patients
from survcore.importer.suggest import Attempt

__all__ = [
    "SAMPLES",
    "Attempt",
    "Choices",
    "NewPatients",
    "Question",
    "Reading",
    "interpret",
    "load",
    "load_new_patients",
    "load_sample",
    "read_sheet",
    "reading_of_format_1",
]
