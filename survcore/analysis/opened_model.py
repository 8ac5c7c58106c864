"""A saved model in use with no analysis, and the file of patients that it was given."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

from survcore.analysis.analysis import Upload
from survcore.calculator import Calculator
from survcore.calculator.patient_files import FilePredictions, match_patients, predict_file, validate_file
from survcore.importer import NewPatients
from survcore.importer.second_file.new_patients import Matching
from survcore.runtime import InputError, Result, Results
from survcore.validation.at_time import Validation


@dataclass(eq=False, repr=False)
class OpenedModel:
    name: str
    model: Calculator
    new_patients: Upload | None = None
    choices: dict[str, Any] = field(default_factory=dict)  # how that file is read
    number: int = field(default_factory=count(1).__next__, init=False)  # keeps two models' widgets apart
    results: Results = field(default_factory=Results, init=False)

    def matching(self) -> Result[Matching]:
        if not (upload := self.new_patients):
            raise InputError("There is no file of patients. Upload one.")
        return self.results.call("matching", match_patients, self.model, upload.data, upload.name, **self.choices)

    def predictions(self) -> Result[FilePredictions]:
        return self.results.call("predictions", predict_file, self.model, self._patients(), self.model.card.times)

    def validation(self, time: float) -> Result[Validation]:
        return self.results.call("validation", validate_file, self.model, self._patients(), time)

    def _patients(self) -> Result[NewPatients]:
        return self.results.call("patients", Matching.settled, self.matching())
