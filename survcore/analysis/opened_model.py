"""A saved model in use with no analysis, and the file of patients that it was given."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

from survcore.analysis.analysis import Upload
from survcore.calculator import Calculator
from survcore.calculator.patient_files import FilePredictions, match_patients, predict_file, validate_file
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
        model, upload, choices = self.model, self.new_patients, self.choices
        if upload is None:
            raise InputError("There is no file of patients. Upload one.")
        return self.results.of("matching", lambda _: match_patients(model, upload.data, upload.name, **choices))

    def predictions(self) -> Result[FilePredictions]:
        model, matched = self.model, self.matching()
        return self.results.of(
            "predictions",
            lambda progress: predict_file(model, matched.get().settled(), model.card.times, None, progress),
        )

    def validation(self, time: float) -> Result[Validation]:
        model, matched = self.model, self.matching()
        return self.results.of("validation", lambda report: validate_file(model, matched.get().settled(), time, report))
