"""The model's card, and saving the model."""

from pathlib import PurePath

from survcore.analysis import Analysis
from survcore.analysis.steps import handing_over
from survcore.calculator.saving import SUFFIX
from survcore.report.sections import card
from survcore.ui import render
from survcore.ui.downloads import offer_file
from survcore.ui.predict.source import Source
from survcore.ui.text import alert, aside, finding

HOLDS = (
    "The file opens on this page with no data. It holds no ID and no patient's row, only averages over five or more. "
    "It is still not anonymous: {} Share it as you would share coded data."
)
OF_FOREST = (
    "someone who already knows all of a patient's predictor values can often tell from a forest whether they were in "
    "the cohort, and roughly when they had the event. A Cox model gives far less away."
)
OF_COX = (
    "with few patients for its predictors, a model hints at who was in the cohort to someone who knows their values."
)


def show_card(source: Source) -> None:
    finding(card.summary(source.model.card))
    if (model := source.validated()) is None:
        return
    render.show(card.cautions(model.card))
    if model.private:
        alert(f"This model cannot be saved. {model.private}")
    elif isinstance(analysis := source.owner, Analysis):
        name = PurePath(analysis.cohort.name).stem + SUFFIX
        offer_file(handing_over.model_file(analysis), "saved model", name, type="primary")
        aside(HOLDS.format(OF_FOREST if analysis.settings.predict_with == "forest" else OF_COX))
    render.show(card.blocks(model, source.scale))
