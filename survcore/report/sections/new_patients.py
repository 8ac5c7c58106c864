"""Predictions for a second file, and their accuracy."""

from collections.abc import Iterator

import pandas as pd

from survcore.analysis import steps
from survcore.report.blocks import Block, Chart, Table, Text
from survcore.report.request import Request
from survcore.report.sections import accuracy, forest


def chapter(request: Request) -> Iterator[Block]:
    predicted = request.get(steps.new_predictions(request.analysis), 0, 0)
    yield from (Text(note.text) for note in steps.new_patients(request.analysis).get().notes)
    yield Table("New patients", pd.DataFrame(), forest.predictions_table(predicted, request.scale))
    for block in accuracy.chapter(request, external=True):
        yield block._replace(name=f"External {block.name.lower()}") if isinstance(block, Chart | Table) else block
