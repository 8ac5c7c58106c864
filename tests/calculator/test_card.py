from dataclasses import replace
from types import SimpleNamespace

import pytest

from survcore import open_model
from survcore.calculator import Score
from survcore.calculator.making import with_scores
from survcore.report.sections import card
from tests.calculator.cohorts import fitted


def test_a_slope_is_rounded_once():
    model = open_model(fitted("plain")[3])
    found = SimpleNamespace(time=model.card.times[0], n_patients=90, estimate=lambda _: (0.9746, 0.7749, 1.1351))
    scored = with_scores(model, found, "new patients", ["slope"]).card
    assert card.validation_lines(scored, scored.time_scale)[-1][1].endswith("slope 0.97 (0.77 to 1.14)")


@pytest.mark.parametrize(("least_ici", "warned"), [(0.0, False), (0.02, True)])
def test_risks_are_called_too_low_only_if_the_calibration_curve_agrees(least_ici, warned):
    figures = {"oe": (1.3, 1.1, 1.5), "ici": (0.05, least_ici, 0.08)}
    scores = tuple(Score("new patients", 90, measure, 365, *each) for measure, each in figures.items())
    assert ("too low" in str(card.cautions(replace(open_model(fitted("plain")[3]).card, scores=scores)))) == warned
