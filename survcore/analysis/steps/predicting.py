"""A second file of patients."""

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.analysis.steps.training import forest
from survcore.cohort import Cohort
from survcore.forest import predictions
from survcore.importer import NewPatients, load_new_patients
from survcore.runtime import InputError, Progress, Result, span
from survcore.validation.overlap import ExternalPatients, external_patients


def new_patients(analysis: Analysis) -> Result[NewPatients]:
    upload, cohort = analysis.new_patients, analysis.cohort
    if upload is None:
        raise InputError("There is no file of new patients. Upload one on the Forest page.")
    return analysis.results.of(
        "new patients", upload, lambda _: load_new_patients(upload.data, cohort, name=upload.name)
    )


def new_predictions(analysis: Analysis) -> Result[predictions.Predictions]:
    trained, new, times = forest(analysis), new_patients(analysis), tabulated_times(analysis)

    def compute(_: Cohort, progress: Progress) -> predictions.Predictions:
        patients = new.get()
        return predictions.predict(
            trained.get(span(progress, 0, 0.5)), patients.ids, patients.X, times, span(progress, 0.5, 1)
        )

    return analysis.result("new predictions", (trained, new, tuple(times)), compute)


def scorable_patients(analysis: Analysis) -> Result[ExternalPatients]:
    new, keep = new_patients(analysis), analysis.settings.score_matches
    return analysis.result("scorable", (new, keep), lambda cohort, _: external_patients(cohort, new.get(), keep))
