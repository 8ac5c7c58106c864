"""A paper's results arranged as a manuscript: Methods, Results, references and a supplement."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

import pandas as pd

from survcore.analysis.settings import PaperItem
from survcore.report.blocks import Block, Chart, Method, Metrics, Request, Section, Table, Text, sentences
from survcore.report.sections import methods, reading

CONTENTS = tomllib.loads(files(__package__).joinpath("contents.toml").read_text("utf-8"))


class Kind(NamedTuple):
    """A kind of paper, as contents.toml describes it."""

    name: str
    guideline: str
    blanks: list[str]
    main: list[str]
    supplement: list[str]
    subgroups: Sequence[str] = ()
    variable: str = ""  # what its main variable is called, if it has one


KINDS = {key: Kind(**kind) for key, kind in CONTENTS["papers"].items()}


class Part(NamedTuple):
    """What one item of a report's or paper's list came to."""

    item: PaperItem
    title: str
    blocks: list[Block]
    cited: str = ""  # such as "Figure 2, Table 1"


def numbered(parts: Iterable[Part]) -> Iterator[Part]:
    """The parts, with a number in each figure's and table's caption. The supplement has its own."""
    counts = Counter[str]()
    for part in parts:
        blocks, labels = [], []
        for block in part.blocks:
            if isinstance(block, Chart) or (isinstance(block, Table) and not block.shown.empty):
                series = ("Figure " if isinstance(block, Chart) else "Table ") + ("S" if part.item.supplement else "")
                counts[series] += 1
                labels.append(f"{series}{counts[series]}")
                block = block._replace(title=f"{labels[-1]}. {block.caption}")
            blocks.append(block)
        yield part._replace(blocks=blocks, cited=", ".join(sorted(labels, key=lambda label: label[0])))


def joined(by_endpoint: Mapping[str, list[Block]], named: bool) -> list[Block]:
    """One result's blocks for all endpoints, as a paper has them. With `named`, each says whose it is.

    Figures of one name become lettered panels, and tables of one name become one table.
    """
    alike: dict[object, dict[str, Any]] = {}
    for endpoint, blocks in by_endpoint.items():
        has_lead = bool(_texts(blocks, "lead"))
        dropped = ("heading", "aside", "finding") if has_lead else ("heading", "aside")
        for block in blocks:
            if not isinstance(block, Metrics) and getattr(block, "kind", "") not in dropped:
                key = (type(block), block.name) if isinstance(block, Chart | Table) else block
                alike.setdefault(key, {})[endpoint] = block
    whole: list[Block] = []
    for versions in alike.values():
        first = next(iter(versions.values()))
        if isinstance(first, Chart | Table):
            whole.append(_as_one(versions, named))
            continue
        is_finding = getattr(first, "kind", "") in ("lead", "finding")
        if named and (is_finding or len(versions) < len(by_endpoint)):
            first = first._replace(text=f"{' and '.join(versions)}: {first.text}")
        whole.append(first)
    return whole


def _as_one(versions: dict[str, Any], named: bool) -> Block:
    """The endpoints' figures or tables as one. Its footnote says once what holds for them all."""
    endpoint, first = next(iter(versions.items()))
    title = "; ".join(dict.fromkeys(block.caption for block in versions.values()))
    if len(versions) == 1:
        return first._replace(title=f"{title} ({endpoint})" if named else title)

    notes = {name: re.split(r"(?<=\.) (?=[A-Z])", block.note) for name, block in versions.items()}
    shared = [sentence for sentence in notes[endpoint] if all(sentence in note for note in notes.values())]
    own = {name: " ".join(sentence for sentence in note if sentence not in shared) for name, note in notes.items()}
    note = sentences(*shared, *(f"{name}: {words}" for name, words in own.items() if words))
    first = first._replace(title=title, note=note, scope="")
    if isinstance(first, Chart):
        panels = enumerate(versions.items(), ord("A"))
        return first._replace(lettered={f"{chr(letter)}  {name}": chart.figure for letter, (name, chart) in panels})

    def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(frames, keys=versions, names=["Endpoint", None])
        return table.reset_index("Endpoint", allow_duplicates=True).reset_index(drop=True)

    shown = stacked([table.shown for table in versions.values()])
    shown.iloc[shown.iloc[:, 0].duplicated().to_numpy(), 0] = ""
    return first._replace(shown=shown, exact=stacked([table.full for table in versions.values()]))


def manuscript(request: Request, kind: Kind, parts: Sequence[Part]) -> list[Section]:
    """The sections of the paper. Its Methods tell of these numbered parts, and of nothing else."""
    analysis = request.analysis
    cohorts = analysis.cohorts
    defined = [methods.endpoint_definition(analysis.variant(name)) for name in cohorts]
    prepared = {name: list[Block](methods.methods(cohort, request.with_patients)) for name, cohort in cohorts.items()}
    defined += _methods(joined(prepared, len(cohorts) > 1))
    done = _methods_of_analysis(parts)
    references = methods.references([*defined, *done])
    design = [
        Text("Study design and patients", "heading"),
        *(_blank(f"To complete for {kind.guideline}: {words}.") for words in kind.blanks),
        Text(methods.selection(analysis), "body"),
        Text("Endpoints and variables", "heading"),
        Text(methods.paragraph(defined, references), "body"),
        _blank("To complete: how events were ascertained, and the date on which follow-up closed."),
        *(_blank(f"To check: {doubt}") for doubt in reading.doubts(request)),
        Text("Statistical analysis", "heading"),
        Text(methods.paragraph([*done, methods.software(analysis)], references), "body"),
        _blank("To complete: which of these analyses were planned before the data were seen, and ethical approval."),
    ]
    main = [part for part in parts if not part.item.supplement]
    leading = [part for part in main if _texts(part.blocks, "lead")]
    said: set[str] = set()

    def prose(part: Part) -> Iterator[Text]:
        """Its findings as a paragraph, and then what limits them. Nothing is said twice."""
        words = " ".join(_texts(part.blocks, "lead", "finding"))
        if words and part.cited:
            words = f"{words.removesuffix('.')} ({part.cited})."
        for paragraph in filter(None, [words, *_texts(part.blocks, "info", "warning", "code")]):
            if paragraph not in said:
                said.add(paragraph)
                yield Text(paragraph, "body")

    def in_full(chosen: Iterable[Part]) -> Iterator[Block]:
        for part in chosen:
            paragraphs = list(prose(part))
            if paragraphs or part.cited:
                yield Text(part.title, "heading")
            yield from paragraphs
            for block in part.blocks:
                if isinstance(block, Chart | Table):
                    yield block._replace(scope=methods.restrictions(analysis))

    sections: dict[str, Sequence[Block]] = {
        "Methods": design,
        "Results": [*chain(*map(prose, leading)), *in_full(main)],
        "References": methods.bibliography(references),
        "Supplement": list(in_full(part for part in parts if part.item.supplement)),
    }
    return [Section(title, list(blocks)) for title, blocks in sections.items() if blocks]


def _methods_of_analysis(parts: Sequence[Part]) -> list[Method]:
    """Each is told once. What only an item with its own settings did says which figures and tables it is about."""
    done = _methods([block for part in parts if not part.item.settings for block in part.blocks])
    for part in parts:
        if fresh := [method for method in _methods(part.blocks) if method not in done]:
            done += [Method(f"For {part.cited or 'a further analysis'}:"), *fresh]
    return done


def _texts(blocks: Sequence[Block], *kinds: str) -> list[str]:
    return [block.text for block in blocks if isinstance(block, Text) and block.kind in kinds]


def _methods(blocks: Iterable[Block]) -> list[Method]:
    return [block for block in blocks if isinstance(block, Method)]


def _blank(words: str) -> Text:
    return Text(f"[{words}]", "body")
