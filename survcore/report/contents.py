"""What the full report and each kind of paper hold, as lists of the catalogue's results, and the files made of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import chain
from pkgutil import iter_modules

import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.settings import PaperItem
from survcore.analysis.steps.describing import grouped_by
from survcore.report import sections
from survcore.report.blocks import CATALOGUE, NOT_REACHED, Block, Chart, Entry, Method, Request, Section, Table, Text
from survcore.report.document import html_report
from survcore.report.manuscript import CONTENTS, KINDS, Part, joined, manuscript, numbered
from survcore.report.sections import (
    forest,
    methods,
    outliers,
)
from survcore.runtime import InputError, Progress, computation, in_steps

for module in iter_modules(sections.__path__):  # each enters its results in the catalogue
    import_module(f"{sections.__name__}.{module.name}")

FULL_REPORT = {chapter: [CATALOGUE[key] for key in keys] for chapter, keys in CONTENTS["full_report"].items()}
OF_EVERYONE = "Data", "Outliers", "Review"  # the chapters that keep the patients whom a review excluded
ADDED = "Added results"
NOT_AVAILABLE = "Not available."


def usual_items(analysis: Analysis) -> list[PaperItem]:
    """The results that the chosen kind of paper holds until its list is changed."""
    settings = analysis.settings
    if not settings.paper:
        return []
    kind, model = KINDS[settings.paper], CONTENTS["models"][settings.predict_with]
    n_aside = 1 if analysis.new_patients or (settings.paper, settings.predict_with) == ("model", "cox") else 0
    patients = "cohorts" if analysis.new_patients else "patients"
    varying = {"PATIENTS": [patients], "MODEL": model[n_aside:], "MODEL_ASIDE": model[:n_aside]}
    names = [*kind.main, *kind.supplement, *(kind.subgroups if settings.subgroups else ())]
    return [PaperItem(key, supplement=name not in kind.main) for name in names for key in varying.get(name, [name])]


def items(analysis: Analysis) -> tuple[PaperItem, ...]:
    """The paper's list, with the supplement last. Without a kind of paper, what was added to the full report."""
    chosen = usual_items(analysis) if analysis.settings.contents is None else analysis.settings.contents
    return tuple(sorted(chosen, key=lambda item: item.supplement))


def as_it_stands(analysis: Analysis, entry: Entry) -> PaperItem:
    """An item that keeps the endpoint in use and the result's own settings, whatever is chosen later."""
    own = {name: getattr(analysis.settings, name) for name in entry.own}
    if own.get("group", "") is None:  # the page shows the usual grouping
        own["group"] = grouped_by(analysis)
    return PaperItem(entry.key, analysis.endpoint, own)


def main_variable(analysis: Analysis) -> str | None:
    return analysis.settings.paper_variable or analysis.settings.group


def lacking(analysis: Analysis) -> str:
    """What the kind of paper needs and has not been given, if anything."""
    settings, kind = analysis.settings, KINDS.get(analysis.settings.paper or "")
    if kind and kind.variable and main_variable(analysis) not in [*analysis.cohort.X, *analysis.cohort.during]:
        return f"Choose the predictor that holds the {kind.variable.lower()}, which this paper is about."
    if settings.paper == "validation" and not (analysis.new_patients or settings.risk_column):
        return (
            "A validation needs a second file of patients, which the Predict page takes, or a column of predicted "
            "risks, which you choose on the Accuracy page."
        )
    return ""


def entry_of(item: PaperItem) -> Entry:
    """A saved analysis may name a result that only a later version has."""
    unknown = Text(f"{NOT_AVAILABLE} This version of Survcore has no such result.", "warning")
    return CATALOGUE.get(item.result, Entry(item.result, "Unknown result", lambda _: [unknown]))


def _computed(request: Request, listed: Sequence[PaperItem]) -> Iterator[Part]:
    """Each result from the data as they are now. One that cannot be had says why, and the others go on."""
    analysis, paper = request.analysis, request.analysis.settings.paper
    usual = dict.fromkeys(("group", "paper_variable", "marker"), main_variable(analysis)) if paper else {}
    for item in in_steps(listed, 0.7):
        entry, settings = entry_of(item), usual | item.settings
        endpoints = [item.endpoint] if item.endpoint else analysis.endpoints[: None if entry.by_endpoint else 1]
        found: dict[str, list[Block]] = {name: [] for name in endpoints}
        for name, blocks in in_steps(found.items(), 1):
            try:
                blocks.extend(entry(Request(analysis.variant(name, **settings), request.with_patients)))
            except InputError as error:
                blocks.append(Text(f"{NOT_AVAILABLE} {error}", "info"))
        named = entry.by_endpoint and len(analysis.endpoints) > 1
        yield Part(item, entry.title, joined(found, named) if paper else list(chain(*found.values())))


@computation
def paper_parts(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> list[Part]:
    """What each item of the list comes to."""
    return list(numbered(_computed(Request(analysis, with_patients), items(analysis))))


def gather(analysis: Analysis, with_patients: bool = False) -> list[Section]:
    """The sections of the manuscript or, if no kind of paper is chosen, of the full report."""
    if problem := lacking(analysis):
        raise InputError(problem)
    request = Request(analysis, with_patients)
    if paper := analysis.settings.paper:
        return manuscript(request, KINDS[paper], paper_parts(*request))
    return _full_report(request)


def _full_report(request: Request) -> list[Section]:
    analysis = request.analysis
    unasked = {name for name in ("group", "decided") if not getattr(analysis.settings, name)}
    listed = [
        (chapter, PaperItem(entry.key, analysis.endpoint))
        for chapter, entries in FULL_REPORT.items()
        for entry in entries
        if unasked.isdisjoint(entry.own)  # no comparison is chosen for the user
    ]
    names, chosen = zip(*listed, *((ADDED, item) for item in items(analysis)), strict=True)
    chapters: dict[str, list[Block]] = {}
    done = []
    for chapter, part in zip(names, numbered(_computed(request, chosen)), strict=True):
        blocks: list[Block] = []
        for block in part.blocks:
            match block:
                case Method():
                    done.append(block)
                case Chart() | Table() if chapter != ADDED:  # the first chapter gives the endpoint and the patients
                    blocks.append(block._replace(scope=""))
                case Text() if block.kind == "lead" or block in chapters.get(chapter, ()):
                    pass  # results may share a caveat
                case _:
                    blocks.append(block)
        if blocks and chapter in chapters:
            chapters[chapter] += [Text(part.title, "heading"), *blocks]
        elif blocks:
            chapters[chapter] = blocks if chapter in OF_EVERYONE else outliers.exclusion_label(analysis) + blocks
    chapters["Methods"] = methods.chapter(analysis, done, request.with_patients)
    return [Section(*chapter) for chapter in chapters.items()]


def front_matter(analysis: Analysis, with_patients: bool) -> tuple[str, str]:
    """The title, and a note of what the file gives away."""
    holds = (
        "It shows small counts, and may list individual patients."
        if with_patients
        else "It holds no ID, no text from a single patient's record, and no group of under five patients. "
        "It is not anonymous: each step and tick of a curve marks the time of an event or censoring in that group, "
        "and small counts can be read from curves and tables."
    )
    made = "was made with Survcore, a research tool and not a medical device"
    if kind := KINDS.get(analysis.settings.paper or ""):
        return f"{kind.name}: [to complete: the title]", f"This draft {made}. {holds} Delete this note."
    return f"Survival analysis of {analysis.cohort.name}", f"This report {made}. {holds}"


def patient_table(analysis: Analysis) -> pd.DataFrame:
    """Every patient's outcome, out-of-bag prediction, outlier scores and review decision, by ID."""
    cohort, scale = analysis.cohort, analysis.time_scale
    outcome, recorded = cohort.outcome, scale if analysis.settings.shown_unit else scale.as_recorded
    table = pd.DataFrame(
        {"Patient ID": cohort.ids, recorded.label: recorded.show(outcome.time), "Event": outcome.event}
    )
    if outcome.competing is not None:
        table["Competing event"] = outcome.competing
    if outcome.entry is not None:
        table[f"Entry ({recorded.name})"] = recorded.show(outcome.entry)
    with suppress(InputError):  # the section says why
        table = table.merge(forest.predictions_table(analysis), "left", "Patient ID")
    with suppress(InputError):
        table = table.join(steps.outliers(analysis).get().table.reset_index(drop=True).add_prefix("outlier "))
    reviews = [(each.decision, each.note) if each else ("", "") for each in map(analysis.reviews.get, cohort.ids)]
    return table.join(pd.DataFrame(reviews, columns=["Decision", "Note"]))


@computation
def make_report(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> str:
    """The full report, or the chosen kind of paper, as HTML. Single patients are shown only `with_patients`.

    Examples
    --------
    >>> "explained variation" in survcore.make_report(survcore.Analysis.from_sample("lung"))
    True
    """
    return html_report(gather(analysis, with_patients), *front_matter(analysis, with_patients))


@computation
def make_word(analysis: Analysis, with_patients: bool = False, progress: Progress | None = None) -> bytes:
    """The full report or, if the setting `paper` names a kind, a manuscript, as a Word file.

    Examples
    --------
    >>> analysis = survcore.Analysis.from_sample("gbsg2")
    >>> analysis.change(paper="trial", group="Hormone therapy")
    >>> survcore.make_word(analysis)[:2]
    b'PK'
    """
    from survcore.report.word import word_report

    gathered = gather(analysis, with_patients)
    return word_report(gathered, *front_matter(analysis, with_patients))


@computation
def make_workbook(analysis: Analysis, progress: Progress | None = None) -> bytes:
    """All tables at full precision, and a sheet of every patient by ID, as an Excel file.

    Examples
    --------
    >>> survcore.make_workbook(survcore.Analysis.from_sample("lung"))[:2]
    b'PK'
    """
    from survcore.report.spreadsheets import workbook

    gathered = gather(analysis, True)
    tables = [Table("Patients", pd.DataFrame(), patient_table(analysis), NOT_REACHED)]
    tables += [block for section in gathered for block in section.blocks if isinstance(block, Table)]
    notes = [(table.name, table.caption, table.footnote) for table in tables[1:]]
    tables.append(Table("Captions", pd.DataFrame(notes, columns=["Sheet", "Caption", "Footnote"])))
    label = f"Curves, models and scores are after exclusions ({len(analysis.applied_exclusions):,} in outlier review)."
    return workbook(tables, label if analysis.applied_exclusions else "")
