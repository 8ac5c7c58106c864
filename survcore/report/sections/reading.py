"""How the file was read, and who was left out."""

from collections.abc import Iterator

import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.wording import listing
from survcore.importer.outcome.notes import unconfirmed
from survcore.report.blocks import Block, Table, Text
from survcore.report.request import Request
from survcore.report.sections import preparing


def reading(cohort: Cohort, with_patients: bool) -> list[Block]:
    said = {note: note.text if with_patients else note.shareable for note in cohort.notes}
    subgroup = f" Only those in whom {cohort.subgroup}." * bool(cohort.subgroup)
    blocks: list[Block] = [
        Text(f"{cohort.name}. {cohort.summary}.{subgroup} The endpoint is {cohort.endpoint}.", "finding"),
        *(Text(text, "warning" if note.level == "warning" else "aside") for note, text in said.items()),
        Text(f"Predictors: {listing(cohort.X, 100) or 'none'}."),
        Table("Notes on reading", pd.DataFrame(), pd.DataFrame({"Note": list(said.values())})),
    ]
    if len(cohort.excluded):
        rows = cohort.excluded.set_axis(["Row", "Patient ID", "Reason"], axis=1)
        counts = rows["Reason"].value_counts().map("{:,}".format).reset_index(name="Rows")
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
    if not request.analysis.sample and not request.analysis.planted:
        yield from (Text(text, "warning") for text in unconfirmed(request.analysis.cohort))
    yield from reading(request.analysis.cohort, request.with_patients)
    yield from preparing.methods(request.analysis.cohort, request.with_patients)
