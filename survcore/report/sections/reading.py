"""How the file was read, and who was left out."""

from collections.abc import Iterator

import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.wording import listing
from survcore.report.blocks import Block, Table, Text
from survcore.report.request import Request


def reading(cohort: Cohort, with_patients: bool) -> list[Block]:
    blocks: list[Block] = [
        Text(f"{cohort.name}. {cohort.summary}. The endpoint is {cohort.endpoint}.", "finding"),
        *(Text(note.text, "warning" if note.level == "warning" else "aside") for note in cohort.notes),
        Text(f"Predictors: {listing(cohort.X, 100) or 'none'}."),
        Table("Notes on reading", pd.DataFrame(), pd.DataFrame({"Note": map(str, cohort.notes)})),
    ]
    if len(cohort.excluded):
        rows = cohort.excluded.set_axis(["Row", "Patient ID", "Reason"], axis=1)
        counts = rows["Reason"].value_counts().reset_index(name="Rows")
        blocks += [Text("Rows left out", "heading"), Table("Rows left out", rows if with_patients else counts, rows)]
    if cohort.left_out:
        columns = pd.DataFrame(cohort.left_out.items(), columns=["Column", "Reason"])
        by_reason = columns.groupby("Reason", sort=False)["Column"].agg(lambda names: listing(names, 12))
        blocks += [
            Text("Columns left out", "heading"),
            Table("Columns left out", by_reason.reset_index(name="Columns"), columns),
        ]
    return blocks


def chapter(request: Request) -> Iterator[Block]:
    yield from reading(request.analysis.cohort, request.with_patients)
