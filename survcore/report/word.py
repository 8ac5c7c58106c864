"""The report, or one table, as a Word file with real tables."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape
from importlib.resources import files
from io import BytesIO

import docx
import numpy as np
import pandas as pd
from docx.document import Document
from docx.enum.text import WD_COLOR_INDEX
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm

from survcore.figures.raster import picture
from survcore.report.blocks import BLANK, Block, Chart, Section, Table, Text, in_print
from survcore.report.document import cell_text
from survcore.runtime import in_steps

TEXT_WIDTH, CHARACTER, CELL_MARGINS = 17.0, 0.16, 0.42  # centimetres, on an A4 page
TALLEST = 21  # centimetres, of a figure
UNBROKEN_ROWS = 24  # a table of no more stays on one page
MAX_COLUMNS = 63  # Word's limit
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def word_report(sections: Sequence[Section], title: str, preface: str) -> bytes:
    blocks: list[Block] = [Text(title, "title"), Text(preface)]
    for section in sections:
        blocks += [Text(section.title, "section"), *section.blocks]
    return _written(list(in_print(blocks)))


def word_table(table: Table) -> bytes:
    """One table, whole, with its caption and footnote, for pasting into a manuscript."""
    return _written(list(in_print([table], len(table.shown))))


def _written(blocks: Sequence[Text | Chart | pd.DataFrame]) -> bytes:
    document = _blank_document()
    for block in in_steps(blocks, 1):
        if isinstance(block, Text):
            _paragraph(document, block)
        elif isinstance(block, Chart):
            _figure(document, block)
        else:
            _table(document, block)
    saved = BytesIO()
    document.save(saved)
    return saved.getvalue()


def _paragraph(document: Document, text: Text) -> None:
    paragraph = document.add_paragraph()
    paragraph._p.style = text.kind  # python-docx would want the style's name, and this is its ID
    for place, words in enumerate(BLANK.split(_writable(text.text))):
        run = paragraph.add_run(words)
        if place % 2:
            run.font.highlight_color = WD_COLOR_INDEX.YELLOW


def _figure(document: Document, chart: Chart) -> None:
    drawn = document.add_paragraph(style="Figure").add_run().add_picture(BytesIO(picture(chart.panels)))
    drawn._inline.attrib.update({"distL": "0", "distR": "0"})  # or LibreOffice moves it into the margin
    shrink = min(1, TALLEST / drawn.height.cm)
    drawn.width, drawn.height = Cm(shrink * drawn.width.cm), Cm(shrink * drawn.height.cm)


def _table(document: Document, frame: pd.DataFrame) -> None:
    """Ruled as journals do, with a heading row that repeats on each page. python-docx is slow cell by cell."""
    rows = [list(map(cell_text, row[:MAX_COLUMNS])) for row in (frame.columns, *frame.to_numpy(object))]
    table = document.add_table(0, len(rows[0]), "Journal table")
    table.autofit = False
    widths = _widths(rows)
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    for place, texts in enumerate(rows):
        keep = "<w:keepNext/>" if place == 0 or len(rows) <= UNBROKEN_ROWS else ""
        cells = "".join(
            f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{width.twips}"/></w:tcPr>'
            f'<w:p><w:pPr><w:pStyle w:val="cell"/>{keep}</w:pPr><w:r>{_cell_content(text)}</w:r></w:p></w:tc>'
            for text, width in zip(texts, widths, strict=True)
        )
        repeat = "" if place else "<w:tblHeader/>"
        table._tbl.append(parse_xml(f"<w:tr {nsdecls('w')}><w:trPr><w:cantSplit/>{repeat}</w:trPr>{cells}</w:tr>"))


def _cell_content(text: str) -> str:
    lines = re.split("\r\n?|\n", escape(_writable(text)))
    return "<w:br/>".join(f'<w:t xml:space="preserve">{line}</w:t>' for line in lines)


def _widths(rows: list[list[str]]) -> list[Cm]:
    """Each column gets room for its longest word, and what is left goes to those that would wrap most."""
    columns = list(zip(*rows, strict=True))
    words = np.array([min(20, max(map(len, " ".join(column).split()), default=1)) for column in columns])
    cells = np.array([min(60, max(len(heading) // 2, 1, *map(len, rest))) for heading, *rest in columns])
    least, wanted = CELL_MARGINS + CHARACTER * words, (cells - words).clip(0.5)
    widths = least + wanted * np.clip((TEXT_WIDTH - least.sum()) / wanted.sum(), 0, CHARACTER)
    return [Cm(width) for width in TEXT_WIDTH * widths / widths.sum()]


def _writable(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def _blank_document() -> Document:
    """A4, with page numbers and the styles of word_styles.xml."""
    document = docx.Document()
    document.styles.element[:] = parse_xml(files(__package__).joinpath("word_styles.xml").read_bytes())
    page = document.sections[0]
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2)
    page.footer.paragraphs[0]._p.append(parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r/></w:fldSimple>'))
    properties = document.core_properties
    properties.author, properties.comments = "", "Made with Survcore"
    properties.created = properties.modified = datetime.now(UTC)
    return document
