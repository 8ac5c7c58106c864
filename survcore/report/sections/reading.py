"""How the file was read, who was left out, and what a corrected file changed."""

from collections.abc import Iterator

import pandas as pd

from survcore.analysis import Analysis
from survcore.analysis.correction import Changes
from survcore.cohort import Cohort
from survcore.cohort.wording import count, listing
from survcore.importer.outcome.notes import unconfirmed
from survcore.regression.hazard_ratios import HazardRatios, before_and_after
from survcore.report.blocks import MAX_ROWS, Block, Request, Table, Text
from survcore.report.sections import methods, outliers
from survcore.stats.kaplan_meier import kaplan_meier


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
    yield from methods.methods(request.analysis.cohort, request.with_patients)


def what_changed(analysis: Analysis, found: Changes) -> Iterator[Block]:
    cells = found.cells.set_axis(["Patient ID", "Row", "Column", "Before", "After"], axis=1)
    patients = pd.concat([found.added.assign(change="Added"), found.removed.assign(change="Removed")])
    patients = patients.set_axis(["Patient ID", "Row in its file", "Change"], axis=1)
    changed = f" in {count(cells['Patient ID'].nunique(), 'patient')}" if len(cells) else ""
    yield Text(
        f"{count(len(found.added), 'patient')} added, {len(found.removed):,} removed, and "
        f"{count(len(cells), 'cell')} changed{changed}.",
        "finding",
    )
    if not found.by_id:
        yield Text(
            "No ID stays with its patient in these files, so patients were matched by their values. A row that has "
            "changed counts as one removed and one added."
        )
    if found.new_columns:
        yield Text(f"New columns: {listing(found.new_columns)}.")
    if found.lost_columns:
        yield Text(f"Columns that are gone: {listing(found.lost_columns)}.")
    yield from outliers.needing_attention(analysis)
    for name, table in ("Changed cells", cells), ("Patients added and removed", patients):
        yield Table(name, table.head(MAX_ROWS), table)
        if len(table) > MAX_ROWS:
            yield Text(f"These are the first {MAX_ROWS:,}. The Excel download has all {len(table):,}.")


def main_results(before: Analysis, after: Analysis, ratios: tuple[HazardRatios, ...] | None) -> Table:
    table = pd.DataFrame({"Before": _counts(before), "After": _counts(after)}).fillna("–").reset_index(names="Result")
    if ratios:
        paired = before_and_after(ratios[0], ratios[1]).set_axis(table.columns, axis=1)
        paired["Result"] = "Hazard ratio of " + paired["Result"]
        table.loc[len(table)] = ["Cox model's C", *(f"{each.concordance:.3f}" for each in ratios)]
        table = pd.concat([table, paired], ignore_index=True)
    return Table("Before and after the correction", table)


def _counts(analysis: Analysis) -> dict[str, str]:
    cohort = analysis.analysed
    counts = {"Patients analysed": f"{len(cohort):,}", "Events": f"{cohort.n_events:,}"}
    if cohort.n_competing:  # then a median of the time to one event has no plain meaning
        return counts | {"Competing events": f"{cohort.n_competing:,}"}
    return counts | {"Median time to the event": analysis.time_scale.format(kaplan_meier(cohort.outcome).median)}
