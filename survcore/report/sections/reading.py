"""How the file was read, who was left out, and what a corrected file changed."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from survcore.analysis import Analysis, steps
from survcore.analysis.correction import Changes
from survcore.analysis.steps import describing
from survcore.cohort import Cohort
from survcore.cohort.wording import count, listing
from survcore.figures.flow import Stage, flow_figure
from survcore.importer.outcome.notes import unconfirmed
from survcore.regression.before_and_after import before_and_after
from survcore.regression.hazard_ratios import HazardRatios
from survcore.report.blocks import MAX_ROWS, Block, Chart, Request, Table, Text, catalogued
from survcore.report.sections import groups, methods, outliers
from survcore.stats.kaplan_meier import kaplan_meier


@catalogued("reading", "How the file was read")
def chapter(request: Request) -> Iterator[Block]:
    cohort = request.analysis.cohort
    subgroup = f" Only those in whom {cohort.subgroup}." if cohort.subgroup else ""
    notes = _notes(cohort, request.with_patients)
    yield from (Text(text, "warning") for text in _unconfirmed(request.analysis))
    yield Text(f"{cohort.name}. {cohort.summary}.{subgroup} The endpoint is {cohort.endpoint}.", "finding")
    yield from notes
    yield Text(f"Predictors: {listing(cohort.X, 100) or 'none'}.")
    yield Table("Notes on reading", pd.DataFrame(), pd.DataFrame({"Note": [note.text for note in notes]}))
    rows = cohort.excluded.set_axis(["Row", "Patient ID", "Reason"], axis=1)
    counts = rows["Reason"].value_counts().reset_index(name="Rows")
    columns = pd.DataFrame(cohort.left_out.items(), columns=["Column", "Reason"])
    if len(rows):
        yield Table("Rows left out", rows if request.with_patients else counts, rows)
    if len(columns):
        by_reason = columns.groupby("Reason", sort=False)["Column"].agg(listing)
        yield Table("Columns left out", by_reason.reset_index(name="Columns"), columns)
    yield from methods.methods(cohort, request.with_patients)


def _notes(cohort: Cohort, with_patients: bool) -> list[Text]:
    return [
        Text(note.text if with_patients else note.shareable, "warning" if note.level == "warning" else "aside")
        for note in cohort.notes
    ]


def _unconfirmed(analysis: Analysis) -> list[str]:
    return [] if analysis.sample or analysis.planted else unconfirmed(analysis.cohort)


def doubts(request: Request) -> Iterable[str]:
    """What an author should settle about the file's reading, for any endpoint, before the paper is sent."""
    found = []
    for view in map(request.analysis.variant, request.analysis.endpoints):
        found += _unconfirmed(view)
        found += [text for text, kind in _notes(view.cohort, request.with_patients) if kind == "warning"]
    return dict.fromkeys(found)


@catalogued("flow", "Flow of patients", by_endpoint=False)
def flow(request: Request) -> Iterator[Block]:
    """The flow diagram, from the file's rows to the patients analysed, and in a comparison to each arm's."""
    analysis, cohort, settings = request.analysis, request.shown(request.cohort), request.analysis.settings
    cohorts = {name: analysis.variant(name).analysed for name in analysis.endpoints}

    def events(ids: np.ndarray) -> Iterator[str]:
        """An endpoint may be unknown for some patients."""
        for name, own in cohorts.items():
            had = own.outcome.event[pd.Index(own.ids).isin(ids)]
            yield f"{name}: {count(int(had.sum()), 'event')}" + (f" in {len(had):,}" if len(had) != len(ids) else "")

    dropped = {"Excluded in outlier review": len(analysis.applied_exclusions)}
    arms, ids, n_analysed = [], cohort.ids, len(cohort)
    # What begins during follow-up makes arms only at a landmark.
    if settings.paper == "treatment" or (settings.paper == "trial" and settings.group in cohort.X):
        if settings.paper == "trial":
            found = request.get(steps.comparison(analysis))
            unplaced, n_placed = f"No value of {found.predictor}", len(cohort) - found.n_missing
        else:
            treated = request.get(describing.treatments(analysis))
            found, n_placed = treated.adjusted, sum(map(len, treated.members.values()))
            unplaced = "In neither arm" + (", or not followed to the landmark" if treated.landmark else "")
        n_analysed = sum(map(len, found.members.values()))
        dropped |= {unplaced: len(cohort) - n_placed, "No counterpart in the other arm": n_placed - n_analysed}
        found = groups.shown_groups(request, found)
        for name, rows in () if found.n_hidden else found.members.items():
            arms.append([f"{name} (n = {len(rows):,})", *events(cohort.ids[rows])])
    elif settings.paper == "marker" and settings.group in cohort.X:
        n_analysed = cohort.X[settings.group].count()
        dropped[f"No value of {settings.group}, and so only in any ratios that impute it"] = len(cohort) - n_analysed
        ids = ids[cohort.X[settings.group].notna()]
    analysed = count(n_analysed, "patient")
    validated = analysis.new_patients and settings.paper in ("model", "validation")
    stages = [
        _rows(len(analysis.cohort), analysis.cohort.excluded["reason"].value_counts().to_dict()),
        Stage([f"{count(len(analysis.cohort), 'patient')} in the cohort"], _counted(dropped)),
        Stage([f"{analysed} analysed", *(() if arms else events(ids))], []),
    ]
    yield Text(f"The {'development cohort had' if validated else 'analysis included'} {analysed}.", "finding")
    chart = Chart("flow", flow_figure(stages, arms), "Flow of patients")
    if validated:
        panels = {"A  Development cohort": chart.figure, "B  Validation cohort": _flow_of_new_patients(request)}
        chart = chart._replace(lettered=panels)
    yield chart


def _flow_of_new_patients(request: Request) -> go.Figure:
    new = request.get(steps.new_patients(request.analysis))
    scored = request.get(steps.scorable_patients(request.analysis))
    n_outcomes = int(new.has_outcome.sum())
    reasons = {"is outside the subgroup": new.n_outside, "has no usable outcome": len(new.X) - n_outcomes}
    stages = [
        _rows(n_outcomes, reasons),
        Stage([f"{count(n_outcomes, 'patient')} with an outcome"], list(scored.notes)),
        Stage([f"{count(len(scored.y), 'patient')} analysed", count(int(scored.y["event"].sum()), "event")], []),
    ]
    return flow_figure(stages, [])


def _rows(n_kept: int, reasons: dict[str, int]) -> Stage:
    left_out = _counted({f"Left out, as the row {reason}": number for reason, number in reasons.items()})
    return Stage([f"{n_kept + sum(reasons.values()):,} rows in the file"], left_out)


def _counted(reasons: dict[str, int]) -> list[str]:
    return [f"{reason} (n = {number:,})" for reason, number in reasons.items() if number]


def what_changed(analysis: Analysis, found: Changes) -> Iterator[Block]:
    cells = found.cells
    patients = pd.concat([found.added.assign(Change="Added"), found.removed.assign(Change="Removed")])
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
        note = f"These are the first {MAX_ROWS:,}. The Excel download has all." if len(table) > MAX_ROWS else ""
        yield Table(name, table.head(MAX_ROWS), table, note=note)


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
