"""Settings for predicting, and for a second file of patients."""

import json
from dataclasses import dataclass
from typing import Any

from survcore.analysis.settings.kinds import SWITCH, Kind, one_of, setting

MODELS = {"forest": "Forest", "additive": "Cox with curved effects", "cox": "Cox"}


def _is_json_object(text: Any) -> bool:
    try:
        return text == "" or isinstance(json.loads(text), dict)
    except (TypeError, ValueError):
        return False


@dataclass(frozen=True, kw_only=True)
class PredictingSettings:
    predict_with: str = setting("forest", one_of(MODELS), "the model for new patients, and the one that is saved")
    score_matches: bool = setting(False, SWITCH, "also score new patients who seem to be in the cohort")
    new_file_choices: str = setting(
        "", Kind(_is_json_object, "a JSON object", {"metavar": "JSON"}), "keywords of load_new_patients"
    )
