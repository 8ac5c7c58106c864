import io

import docx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from survcore import make_word
from survcore.figures.raster import picture
from survcore.figures.theme import BLUE, RED, figure, plain
from survcore.report.blocks import Chart, Table
from survcore.report.contents import gather
from survcore.report.document import cell_text
from survcore.report.word import word_table
from tests.cohorts import HOSTILE, analysis_from, hostile_table


def png(drawn):
    return picture({"": drawn})


def cells(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


@pytest.mark.slow
def test_the_word_file_has_every_table_and_figure_and_text_stays_text():
    analysis = analysis_from(hostile_table(), id="id")
    for patient in HOSTILE:
        analysis.review(patient, "check", patient)
    document = docx.Document(io.BytesIO(make_word(analysis, with_patients=True)))
    blocks = [block for section in gather(analysis, True) for block in section.blocks]
    written = list(map(cells, document.tables))
    for block in blocks:
        if isinstance(block, Table) and not block.shown.empty:
            assert [
                list(map(cell_text, row)) for row in (block.shown.columns, *block.shown.to_numpy(object))
            ] in written
    assert len(document.inline_shapes) == sum(isinstance(block, Chart) for block in blocks)
    assert set(HOSTILE) <= {cell for table in written for row in table for cell in row}
    assert not any(link.is_external for link in document.part.rels.values())


def test_one_table_keeps_its_note_and_survives_control_characters():
    saved = word_table(
        Table("Ratios", pd.DataFrame({"Level": ["a\x01b", None], "p": [0.5, 1.0]}), note="Imputed", scope="Adults.")
    )
    document = docx.Document(io.BytesIO(saved))
    assert cells(document.tables[0]) == [["Level", "p"], ["a\ufffdb", "0.5"], ["–", "1"]]
    assert document.paragraphs[-1].text == "Imputed. Adults."


def test_a_step_is_drawn_where_it_falls():
    line = {"x": [0, 1, 4], "y": [1, 0, 0], "mode": "lines", "line": {"color": RED, "shape": "hv"}}
    pixels = np.asarray(Image.open(io.BytesIO(png(figure([line], plain("$\\bad{$"), "y")))).convert("RGB"))
    rows, columns = np.nonzero((pixels == list(bytes.fromhex(RED[1:]))).all(axis=2))
    drop = columns[rows == (rows.min() + rows.max()) // 2].mean()
    assert (drop - columns.min()) / np.ptp(columns) == pytest.approx(0.25, abs=0.01)


def test_markers_bars_and_a_logarithmic_axis_are_drawn_to_scale():
    def columns(traces, **layout):
        pixels = np.asarray(Image.open(io.BytesIO(png(figure(traces, "x", "y", **layout)))).convert("RGB"))
        return np.nonzero((pixels == list(bytes.fromhex(RED[1:]))).all(axis=2))

    dots = {"x": [1, 10, 1000], "y": [0, 0, 0], "mode": "markers", "marker": {"color": RED}}
    across = np.unique(columns([dots], xaxis={"type": "log"})[1])
    first, middle, last = (each.mean() for each in np.split(across, np.flatnonzero(np.diff(across) > 1) + 1))
    assert (middle - first) / (last - first) == pytest.approx(1 / 3, abs=0.005)
    lower, upper = ({"type": "bar", "x": [0], "y": [y], "showlegend": False} for y in (1, 3))
    red = [{"marker": {"color": colour}} for colour in (RED, BLUE)]
    below, above = (columns([lower | one, upper | two], barmode="stack")[0] for one, two in (red, red[::-1]))
    assert above.max() < below.min()
    assert np.ptp(above) / np.ptp(below) == pytest.approx(3, abs=0.05)
