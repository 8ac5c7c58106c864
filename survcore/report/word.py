"""The report, or one table, as a Word file with real tables."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape
from io import BytesIO

import docx
import numpy as np
import pandas as pd
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_COLOR_INDEX
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm, Pt, RGBColor

from survcore.figures.raster import picture
from survcore.report.blocks import BLANK, MAX_ROWS, Block, Chart, Metrics, Section, Table, Text, sentences
from survcore.report.html_table import cell_text
from survcore.runtime import Progress, span

TEXT_WIDTH, CHARACTER, CELL_MARGINS = 17.0, 0.16, 0.42  # centimetres, on an A4 page
TALLEST = 21  # centimetres, of a figure
UNBROKEN_ROWS = 24  # a table of no more stays on one page
MAX_COLUMNS = 63  # Word's limit
STYLES = {
    "finding": "Finding",
    "heading": "Heading 2",
    "aside": "Note",
    "info": "Normal",
    "body": "Normal",
    "title": "Title",
    "section": "Heading 1",
    "warning": "Caution",
    "code": "Code",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def word_report(sections: Sequence[Section], title: str, preface: str, progress: Progress | None = None) -> bytes:
    blocks: list[Block] = []
    for section in sections:
        blocks += [Text(section.title, "section"), *section.blocks]
    return _written([Text(title, "title"), Text(preface), *blocks], span(progress, 0, 1))


def word_table(table: Table) -> bytes:
    """One table, whole, with its caption and footnote, for pasting into a manuscript."""
    return _written([table], span(None, 0, 1), len(table.shown))


def _written(blocks: Sequence[Block], progress: Progress, most_rows: int = MAX_ROWS) -> bytes:
    document = _styled_document()
    for done, block in enumerate(blocks):
        progress(done / len(blocks))
        match block:
            case Text(words, kind):
                _paragraph(document, words, STYLES[kind])
            case Metrics(numbers):
                _table(document, pd.DataFrame(numbers, columns=["Measure", "Value", "Meaning"]))
            case Chart():
                _paragraph(document, block.caption, "Caption")
                _figure(document, block)
                _paragraph(document, block.footnote, "Note")
            case Table() if not block.shown.empty:
                _paragraph(document, block.caption, "Caption")
                _table(document, block.shown.head(most_rows))
                _paragraph(document, sentences(block.footnote, block.cut_at(most_rows)), "Note")
    saved = BytesIO()
    document.save(saved)
    return saved.getvalue()


def _paragraph(document: Document, text: str, style: str) -> None:
    paragraph = document.add_paragraph()
    paragraph._p.style = style.replace(" ", "")  # by name, each paragraph would search all styles
    for place, words in enumerate(BLANK.split(_writable(text))):
        run = paragraph.add_run(words)
        if place % 2:
            run.font.highlight_color = WD_COLOR_INDEX.YELLOW


def _figure(document: Document, chart: Chart) -> None:
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True  # its footnote
    drawn = paragraph.add_run().add_picture(BytesIO(picture(chart.panels, millimetres=10 * TEXT_WIDTH)))
    drawn._inline.attrib.update({"distL": "0", "distR": "0"})  # or LibreOffice moves it into the margin
    shrink = min(1, Cm(TALLEST) / drawn.height)
    drawn.width, drawn.height = round(shrink * drawn.width), round(shrink * drawn.height)


def _table(document: Document, frame: pd.DataFrame) -> None:
    """Ruled as journals do, with a heading row that repeats on each page. python-docx is slow cell by cell."""
    rows = [list(map(cell_text, row[:MAX_COLUMNS])) for row in (frame.columns, *frame.to_numpy(object))]
    table, widths = document.add_table(0, len(rows[0])), _widths(rows)
    table.autofit = False
    table._tbl.tblStyle_val = "JournalTable"
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    for place, texts in enumerate(rows):
        keep = "<w:keepNext/>" if place == 0 or len(rows) <= UNBROKEN_ROWS else ""
        cells = "".join(
            f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{width.twips}"/></w:tcPr>'
            f'<w:p><w:pPr><w:pStyle w:val="Cell"/>{keep}</w:pPr><w:r>{_cell_content(text)}</w:r></w:p></w:tc>'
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


def _styled_document() -> Document:
    document = docx.Document()
    page, styles, properties = document.sections[0], document.styles, document.core_properties
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm((21 - TEXT_WIDTH) / 2)
    page.footer.paragraphs[0]._p.append(parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r/></w:fldSimple>'))
    properties.author, properties.comments = "", "Made with Survcore"
    properties.created = properties.modified = datetime.now(UTC)
    styles["Normal"].font.name, styles["Normal"].font.size = "Arial", Pt(10)
    styles["Normal"].paragraph_format.space_after = Pt(6)
    styles["Title"].font.size = Pt(20)
    for name in "Title", "Heading 1", "Heading 2", "Caption":
        styles[name].font.color.rgb = RGBColor(0x1F, 0x29, 0x33)
        styles[name].element.rPr._remove_rFonts()  # the template's heading face, in place of the text's
    for name, size in ("Finding", 11), ("Note", 8.5), ("Caution", 10), ("Cell", 8), ("Code", 8):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = styles["Normal"], Pt(size)
    styles["Caution"].font.italic, styles["Code"].font.name = True, "Courier New"
    styles["Caption"].paragraph_format.keep_with_next = styles["Finding"].paragraph_format.keep_with_next = True
    styles["Note"].paragraph_format.space_before = Pt(3)
    styles["Caption"].paragraph_format.space_before = Pt(10)
    styles["Cell"].paragraph_format.space_after = styles["Cell"].paragraph_format.space_before = Pt(1)
    rule = 'w:val="single" w:sz="6" w:color="1F2933"'
    styles.element.append(
        parse_xml(
            f'<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="JournalTable">'
            '<w:name w:val="Journal table"/><w:basedOn w:val="TableNormal"/>'
            f"<w:tblPr><w:tblBorders><w:top {rule}/><w:bottom {rule}/></w:tblBorders></w:tblPr>"
            f'<w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr>'
            f"<w:tcPr><w:tcBorders><w:bottom {rule}/></w:tcBorders></w:tcPr></w:tblStylePr></w:style>"
        )
    )
    return document
