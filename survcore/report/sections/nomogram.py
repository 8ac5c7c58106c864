"""The nomogram, the points table with its risk groups, and the calculator. All three read one table of points."""

import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import pandas as pd

from survcore.analysis import Analysis
from survcore.analysis.steps.scoring import points_table
from survcore.calculator.points import PointsTable, value_words
from survcore.cohort.time_scale import TimeScale
from survcore.describe.groups import make_arms, members_of
from survcore.figures.curves import CurveStyle, survival_figure
from survcore.figures.nomogram import nomogram_figure
from survcore.report.blocks import Block, Chart, Method, Request, Table, catalogued, sentences
from survcore.report.sections import card
from survcore.report.sections.curves import curve_label, event_name, survival_table
from survcore.report.sections.patient import competing_words
from survcore.runtime import InputError

MOST_COLUMNS = 9  # of risks, across a printed page
METHOD = Method(
    "The model was given as points {}, with 100 for the widest range of any predictor's part in the log hazard ratio, "
    "and with a smoothed baseline hazard.",
    ("Harrell FE. Regression Modeling Strategies. 2nd ed. Springer; 2015.",),
)


@catalogued("nomogram", "Nomogram", card.SHAPED_BY)
def nomogram(request: Request) -> Iterator[Block]:
    yield from drawn(request.get(points_table(request.analysis)), request.scale)


@catalogued("points-table", "Points table", card.SHAPED_BY)
def table_of_points(request: Request) -> Iterator[Block]:
    yield from tabulated(request.get(points_table(request.analysis)), request.scale)


@catalogued("points-groups", "Risk groups by points", card.SHAPED_BY)
def risk_groups(request: Request) -> Iterator[Block]:
    points, scale = request.get(points_table(request.analysis)), request.scale
    if not points.cuts:
        return
    arms = make_arms(request.cohort.outcome, members_of(points.groups))
    by = f"the predicted risk by {scale.format(points.group_time)}" if points.group_time else "total points"
    note = f"Groups are by {by}. The model was fitted to these very patients, so others may be parted less well."
    figure = survival_figure(arms, scale, CurveStyle(curve_label=curve_label(request.cohort)))
    yield Chart("points-groups", figure, "What happened in each risk group of the nomogram", note)
    yield survival_table("Risk groups by points", arms, request.times, scale)._replace(note=note)
    yield Method("Risk groups were cut at round values near the thirds of the patients to whom the model was fitted.")


def drawn(points: PointsTable, scale: TimeScale) -> Iterator[Block]:
    """The nomogram, which an opened model has too."""
    reading = "Read each value's points on the ruler at the top, add them up, and read the risk beneath that total"
    title = f"Nomogram for the risk of {event_name(points.card)}{scale.condition(points.card.start)}"
    yield Chart("nomogram", nomogram_figure(points, scale), title, _note(reading, points))
    yield METHOD


def tabulated(points: PointsTable, scale: TimeScale) -> Iterator[Block]:
    """The points of each value, and the risk of each total."""
    reading = "Add up the points of a patient's values. Between two numbers, take the points in proportion"
    shown = _headed(points.table.assign(value=points.table["value"].map(value_words)))
    yield Table("Points", shown, points.table, title="Points for each predictor", note=_note(reading, points))

    risks = points.risk_table.assign(time=points.risk_table["time"].map(scale.format))
    across, *rows = ("competing points", "time") if points.card.competing else ("time",)
    wide = risks.pivot_table("risk", ["where", *rows, "points"], across, sort=False)
    wide = wide.map("{:.1%}".format, "ignore").rename(columns=value_words)
    title = f"Risk of {event_name(points.card)} by total points{scale.condition(points.card.start)}"
    note = f"The columns of risks are by {across}. Between two totals, take the risk in proportion."
    for first in range(0, wide.shape[1], MOST_COLUMNS):
        part = wide.iloc[:, first : first + MOST_COLUMNS].reset_index()
        name = f"Risk by points, from {wide.columns[first]}" if first else "Risk by points"
        yield Table(name, _headed(part), title=f"{title} (continued)" if first else title, note=note)
    yield METHOD


def _headed(table: pd.DataFrame) -> pd.DataFrame:
    """With capitals, and without a column of conditions if there are none."""
    return table.drop(columns=[] if table["where"].any() else "where").rename(columns=str.capitalize)


def _note(reading: str, points: PointsTable) -> str:
    model = points.card
    competing = f"Competing points are for {competing_words(model)}. Add them up too: the risk depends on both totals"
    cautions = (block.text for block in card.cautions(model))
    return sentences(reading, model.competing and competing, card.time_zero(model), card.summary(model), *cautions)


def make_calculator(points: PointsTable, scale: TimeScale | None = None) -> str:
    """A risk calculator as one HTML page, which works offline, loads nothing and holds no patient.

    Parameters
    ----------
    points : as `survcore.nomogram` gives them.
    scale : the unit to show times in; by default years or months where follow-up is long.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> points = survcore.nomogram(survcore.CoxModel().fit(cohort.X, cohort.y), cohort)
    >>> survcore.make_calculator(points).startswith("<!doctype html>")
    True
    """
    scale = scale or points.card.time_scale
    times = sorted(points.risk_table["time"].unique())
    content = {
        "title": f"Risk of {event_name(points.card)}{scale.condition(points.card.start)}",
        "timeZero": card.time_zero(points.card),
        "cautions": [block.text for block in card.cautions(points.card)],
        "facts": card.facts(points.card, scale),
        "points": points.table.to_dict("records"),
        "risks": points.risk_table.to_dict("records"),
        "times": [(time, scale.format(time)) for time in times],
        "groupTime": points.group_time,
        "cuts": points.cuts,
        "groups": list(points.groups.categories),
    }
    # Without "<", nothing in a user's text can end the script that holds it.
    written = json.dumps(content).replace("<", "\\u003c")
    return files("survcore.report").joinpath("calculator.html").read_text("utf-8").replace("{{model}}", written)


def write_files(analysis: Analysis, figure: Path | None, tables: Path | None, calculator: Path | None) -> None:
    """Write each of the nomogram, its tables and its calculator that has a path."""
    from survcore.figures.raster import picture  # Matplotlib is slow to import
    from survcore.report.spreadsheets import workbook

    request = Request(analysis, False)
    chart, *blocks = *nomogram(request), *table_of_points(request), *risk_groups(request)
    if figure:
        kind = figure.suffix[1:].lower()
        if kind not in ("pdf", "svg", "png", "tiff"):
            raise InputError(f"Cannot write {figure}. Name a .pdf, .svg, .png or .tiff file.")
        figure.write_bytes(picture(chart.panels, kind, caption=sentences(chart.caption, chart.footnote)))  # type: ignore[union-attr]
    if tables:
        tables.write_bytes(workbook([block for block in blocks if isinstance(block, Table)]))
    if calculator:
        calculator.write_text(make_calculator(points_table(analysis).get(), request.scale), "utf-8")
