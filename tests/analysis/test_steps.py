"""Each result is kept until something that it reads changes."""

from dataclasses import fields
from functools import partial
from inspect import signature

import numpy as np
import pytest

from survcore import Settings
from survcore.analysis import Upload, steps
from tests.cohorts import analysis_from, as_table, clinical

TIMES = {"tabulated_times", "effect"}
GROUPS = {"comparison", "baseline", "subgroups"}
RATIOS = {"hazard_ratios", "side_by_side", "ratios_over_time", "exclusion_comparison"}
SAVED = {"validated_calculator", "model_file"}
NEW_SCORED = {"scorable_patients", "new_censoring_dependence", "new accuracy", "new validation", *SAVED}
PREDICTED = {"calculator", "new_predictions", *NEW_SCORED}  # whoever gets no prediction is not scored
VALIDATED = {"validation", "new validation", *SAVED}
SCORED = {"accuracy", "new accuracy", "validation", "new validation"}
FOREST = {"forest", "importance", "out_of_bag", "effect", "risk_groups", "ranking", *SCORED, *PREDICTED}
NEW = {
    "matching",
    "new_patients",
    "matched_patients",
    "new_predictions",
    "new risk_columns",
    "new own_risks",
    *NEW_SCORED,
}
VALUES = {"value_check", "impossible_values", "outlier_ranking", "outliers"}
DBHT = {"dual_bootstrap", "outliers"}

RENEWS = {
    "seed": (1, FOREST | RATIOS | DBHT),
    "n_trees": (30, FOREST),
    "recipe": ("published", FOREST),
    "effects": (("age",), set()),
    "group": ("stage", GROUPS),
    "cut_points": ((60,), GROUPS),
    "curves_from": (1, GROUPS | {"follow_up"}),
    "subgroups": (("age",), {"subgroups"}),
    "treated": ("II", {"subgroups"}),
    "against": ("II", {"subgroups"}),
    "subgroup_cuts": ({"age": 60}, {"subgroups"}),
    "randomised": (True, set()),
    "baseline_columns": (("age",), set()),
    "decided": ("start", set()),
    "weighting": ("matching", set()),
    "confounders": (("age",), set()),
    "survival_times": ((1, 2), TIMES | PREDICTED | VALIDATED),
    "terms": (("age",), RATIOS | SCORED),
    "strata": (("stage",), RATIOS | SCORED),
    "splines": (("age",), RATIOS | SCORED),
    "interactions": ([("age", "stage")], RATIOS | SCORED),
    "model_cuts": ({"age": [60]}, RATIOS | SCORED),
    "select": (True, RATIOS | SCORED),
    "time_ratios": (True, set()),
    "per": ({"age": 10}, RATIOS),
    "complete_cases": (True, RATIOS | SCORED),
    "predict_with": ("cox", PREDICTED | SCORED),
    "test_set": ("test", {"accuracy", "validation", "risk_groups", "ranking", *SAVED}),
    "marker": ("stage", set()),
    "threshold": (0.2, set()),
    "find_cut": (True, set()),
    "score_by": ("stage", set()),
    "recalibrate": (True, {"calculator", "new_predictions", *SAVED}),
    "time_zero": ("surgery", SAVED),
    "score_matches": (True, NEW_SCORED),
    "new_file_choices": ({"id": ""}, NEW),
    "horizon": (3, {"accuracy", "new accuracy"}),
    "calibration_time": (3, VALIDATED | {"own_risks", "new own_risks"}),
    "compare_random_forest": (True, SCORED),
    "n_bootstrap": (77, DBHT),
    "allowed_ranges": ({"age": (0, 120)}, VALUES),
    "shown_unit": ("years", set()),
    "axis_end": (3, set()),
    "compare_at": (3, set()),
    "paper": ("trial", set()),
    "paper_variable": ("stage", set()),
    "contents": ((), set()),
    "bands": (False, set()),
    "full_risk_table": (True, set()),
    "group_labels": ({"II": "Two"}, set()),
    "curve_label": ("Alive", set()),
    "time_label": ("Days", set()),
}


@pytest.fixture
def analysis():
    def table(seed):
        return as_table(*clinical(seed=seed)).assign(risk=np.random.default_rng(seed).random(200).round(2))

    analysis = analysis_from(table(0))
    analysis.new_patients = Upload("new.csv", table(1).to_csv(index=False).encode())
    analysis.change(risk_column="risk", calibration_time=2)
    analysis.review("P1", "exclude")
    return analysis


def every_result(analysis):
    asked = {name: getattr(steps, name) for name in steps.__all__}
    for name, step in list(asked.items()):
        if "external" in signature(step).parameters:
            asked[f"new {name}"] = partial(step, external=True)
    asked["effect"] = partial(steps.effect, predictor="age")
    return {name: step(analysis) for name, step in asked.items()}


def renewed(analysis, **settings):
    before = every_result(analysis)
    analysis.change(**settings)
    return {name for name, result in every_result(analysis).items() if result is not before[name]}


def test_asking_twice_gives_the_same_results(analysis):
    assert renewed(analysis) == set()


@pytest.mark.parametrize("name", RENEWS)
def test_a_setting_renews_the_results_that_read_it_and_no_others(analysis, name):
    value, expected = RENEWS[name]
    assert renewed(analysis, **{name: value}) == expected


def test_the_other_settings_change_the_patients_or_their_predictors(analysis):
    assert {field.name for field in fields(Settings)} - set(RENEWS) == {"apply_exclusions", "risk_column"}
    assert (found := renewed(analysis, apply_exclusions=False)) >= FOREST | (RATIOS - {"exclusion_comparison"}) | GROUPS
    assert not found & (VALUES | DBHT)


def test_validating_a_predictor_as_risks_leaves_it_in_the_models(analysis):
    before = steps.forest(analysis), steps.outliers(analysis), steps.hazard_ratios(analysis)
    assert "risk" in analysis.analysed.X
    analysis.change(risk_column=None)
    assert before == (steps.forest(analysis), steps.outliers(analysis), steps.hazard_ratios(analysis))


def test_a_result_may_not_read_the_analysis_itself(analysis):
    with pytest.raises(TypeError, match="Analysis"):
        analysis.result("seed", lambda _: analysis.settings.seed)
