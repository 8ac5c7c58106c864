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
    "A forest is saved as the smooth copy that this page shows, regrown on invented patients. With few patients for "
    "its predictors, any model still hints at who was in the cohort to someone who knows their values."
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
        aside(HOLDS)
    render.show(card.blocks(model, source.scale))
