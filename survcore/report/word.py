"""The report, or one table, as a Word file with real tables."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from html import escape
from io import BytesIO

import docx
import numpy as np
import pandas as pd
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm, Pt, RGBColor

from survcore.figures.raster import png
from survcore.report.blocks import MAX_ROWS, Block, Chart, Metrics, Section, Table, Text
from survcore.report.html_table import cell_text
from survcore.runtime import Progress, span

TEXT_WIDTH, CHARACTER, CELL_MARGINS = 17.0, 0.18, 0.45  # centimetres, on an A4 page

MAX_COLUMNS = 63  # Word's limit
STYLES = {
    "finding": "Finding",
    "heading": "Heading 2",
    "aside": "Note",
    "info": "Normal",
    "warning": "Caution",
    "code": "Code",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def word_report(sections: Sequence[Section], title: str, preface: str, progress: Progress | None = None) -> bytes:
    figures = [block.figure for section in sections for block in section.blocks if isinstance(block, Chart)]
    pictures, report = [], span(progress, 0, 1)
    for done, figure in enumerate(figures):
        report(done / len(figures))
        pictures.append(png(figure))
    writer = _Writer(pictures)
    writer.paragraph(title, "Title")
    writer.paragraph(preface, "Note")
    for section in sections:
        writer.paragraph(section.title, "Heading 1")
        for block in section.blocks:
            writer.block(block)
    return writer.saved()


def word_table(table: Table, notes: Iterable[str] = ()) -> bytes:
    """One table, whole, for pasting into a manuscript."""
    writer = _Writer()
    writer.paragraph(table.name, "Caption")
    writer.table(table.shown)
    for note in notes:
        writer.paragraph(note, "Note")
    return writer.saved()


class _Writer:
    def __init__(self, pictures: Sequence[bytes] = ()) -> None:
        """`pictures` are those of the charts to come, in order."""
        self.pictures = pictures
        self.document, self.n_tables, self.n_figures = _styled_document(), 0, 0

    def saved(self) -> bytes:
        self.document.save(saved := BytesIO())
        return saved.getvalue()

    def paragraph(self, text: str, style: str) -> None:
        # By name, each paragraph would search all styles.
        self.document.add_paragraph(_writable(text))._p.style = style.replace(" ", "")

    def block(self, block: Block) -> None:
        if isinstance(block, Text):
            self.paragraph(block.text, STYLES[block.kind])
        elif isinstance(block, Metrics):
            self.block(Table("Main figures", pd.DataFrame(block.numbers, columns=["Measure", "Value", "Meaning"])))
        elif isinstance(block, Chart):
            self.n_figures += 1
            self.paragraph(f"Figure {self.n_figures}. {block.caption}", "Caption")
            picture = self.document.add_picture(BytesIO(self.pictures[self.n_figures - 1]), Cm(TEXT_WIDTH - 1))
            if (excess := picture.height / Cm(22)) > 1:
                picture.width, picture.height = round(picture.width / excess), round(picture.height / excess)
            self.paragraph(block.note, "Note")
        elif isinstance(block, Table) and not block.shown.empty:
            self.n_tables += 1
            self.paragraph(f"Table {self.n_tables}. {block.caption}", "Caption")
            self.table(block.shown.head(MAX_ROWS))
            self.paragraph(block.note, "Note")
            if len(block.shown) > MAX_ROWS:
                self.paragraph(f"The workbook has all {len(block.shown):,} rows.", "Note")

    def table(self, frame: pd.DataFrame) -> None:
        """Ruled as journals do, with a heading row that repeats on each page. python-docx is slow cell by cell."""
        rows = [list(map(cell_text, row[:MAX_COLUMNS])) for row in (frame.columns, *frame.to_numpy(object))]
        table, widths = self.document.add_table(0, len(rows[0])), _widths(rows)
        table.autofit, table._tbl.tblStyle_val = False, "JournalTable"
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for place, texts in enumerate(rows):
            keep = "<w:keepNext/>" * (place == 0 or place < len(rows) - 1 < 15)
            cells = "".join(
                f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{width.twips}"/></w:tcPr>'
                f'<w:p><w:pPr><w:pStyle w:val="Cell"/>{keep}</w:pPr><w:r>{_cell_content(text)}</w:r></w:p></w:tc>'
                for text, width in zip(texts, widths, strict=True)
            )
            rules = "<w:cantSplit/>" + "<w:tblHeader/>" * (place == 0)
            table._tbl.append(parse_xml(f"<w:tr {nsdecls('w')}><w:trPr>{rules}</w:trPr>{cells}</w:tr>"))
        self.paragraph("", "Cell")


def _cell_content(text: str) -> str:
    lines = re.split("\r\n?|\n", escape(_writable(text)))
    return "<w:br/>".join(f'<w:t xml:space="preserve">{line}</w:t>' for line in lines)


def _widths(rows: list[list[str]]) -> list[Cm]:
    """Each column gets room for its longest word, and what is left goes to those that would wrap most."""
    columns = list(zip(*rows, strict=True))
    words = np.array([min(20, max(map(len, " ".join(column).split()), default=1)) for column in columns])
    cells = np.array([min(60, max(len(heading) // 2, 1, *map(len, rest))) for heading, *rest in columns])
    least, wanted = CELL_MARGINS + CHARACTER * words, (cells - words).clip(0.5)
    widths = least + max(0, TEXT_WIDTH - least.sum()) * wanted / wanted.sum()
    return [Cm(width) for width in TEXT_WIDTH * widths / widths.sum()]


def _writable(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def _styled_document() -> Document:
    document = docx.Document()
    page, styles, properties = document.sections[0], document.styles, document.core_properties
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm((21 - TEXT_WIDTH) / 2)
    properties.author, properties.comments = "", "Made with Survcore"
    properties.created = properties.modified = datetime.now(UTC)
    styles["Normal"].font.name, styles["Normal"].font.size = "Arial", Pt(10)
    styles["Normal"].paragraph_format.space_after = Pt(6)
    styles["Title"].font.size = Pt(20)
    for name in "Title", "Heading 1", "Heading 2", "Caption":
        styles[name].font.color.rgb = RGBColor(0x1F, 0x29, 0x33)
        styles[name].element.rPr._remove_rFonts()  # the template's heading face, in place of the text's
    for name, size in ("Finding", 11), ("Note", 8.5), ("Caution", 10), ("Cell", 8.5), ("Code", 8):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = styles["Normal"], Pt(size)
    styles["Caution"].font.italic, styles["Code"].font.name = True, "Courier New"
    styles["Caption"].paragraph_format.keep_with_next = styles["Finding"].paragraph_format.keep_with_next = True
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
