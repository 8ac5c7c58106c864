"""The choices file: all that was chosen in an analysis, as readable JSON that holds no patient."""

import json
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from survcore.analysis import storage
from survcore.analysis.analysis import Analysis, Upload
from survcore.analysis.endpoints import joined, own_keywords, shared_keywords
from survcore.analysis.settings import KINDS
from survcore.importer.formats.sources import Source
from survcore.runtime import InputError

FORMAT_VERSION = 1
SAMPLE_PREFIX = "sample:"
_OF_AN_ENDPOINT = ("clock", "endpoint", "time axis", "second file")


def write_choices(analysis: Analysis) -> str:
    """The text of the choices file, from which `open_choices` and `survcore report --choices` repeat the analysis.

    An excluded patient is written as a keyed digest, which finds them in this very file and tells nothing without it.

    Examples
    --------
    >>> text = survcore.write_choices(survcore.Analysis.from_sample("lung", survcore.Settings(group="Sex")))
    """
    variants = {name: analysis.variant(name) for name in analysis.endpoints}
    excluded = {"@" + each.records.sealed(patient) for each in variants.values() for patient in each.excluded_ids}
    choices = {
        "format": FORMAT_VERSION,
        "reading": shared_keywords(analysis.cohort),
        "settings": _settings(analysis, own=False),
        "endpoints": {
            name: {"reading": own_keywords(each.cohort), "settings": _settings(each, own=True)}
            for name, each in variants.items()
        },
        "in use": analysis.endpoint,
        "excluded": sorted(excluded),
    }
    text = json.dumps(choices, indent=2, ensure_ascii=False)
    return re.sub(r"\[\n[^][{}]*\]", lambda items: re.sub(r"\n *", " ", items[0]), text)  # a list takes one line


def _settings(analysis: Analysis, own: bool) -> dict[str, Any]:
    changed = analysis.settings.changed
    return {name: changed[name] for name in changed if (KINDS[name].tied_to in _OF_AN_ENDPOINT) == own}


def open_choices(data: Source, choices: str | PathLike[str], new_patients: Source | None = None) -> Analysis:
    """Repeat an analysis from its data and its choices file.

    Parameters
    ----------
    data : a DataFrame, a data file, "sample:NAME", or a saved analysis, of which only the tables are used.
    choices : the path of the choices file.
    new_patients : the second file, if the analysis had one.

    Examples
    --------
    >>> from pathlib import Path
    >>> size = Path("choices.json").write_text(survcore.write_choices(survcore.Analysis.from_sample("lung")), "utf-8")
    >>> analysis = survcore.open_choices("sample:lung", "choices.json")
    """
    try:
        return from_choices(data, json.loads(Path(choices).read_bytes()), new_patients)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(f"{choices} is no choices file, or is damaged. Download it on the Report page.") from None


def from_choices(data: Source, choices: dict[str, Any], new_patients: Source | None = None) -> Analysis:
    if choices["format"] > FORMAT_VERSION:
        raise InputError("These choices were written by a newer Survcore. Upgrade to use them.")
    (first_name, first), *others = choices["endpoints"].items()
    analysis = start_from(data, joined(choices["reading"], first["reading"]))
    if new_patients is not None:
        analysis.new_patients = Upload.of(new_patients)
    analysis.rename_endpoint(analysis.endpoint, first_name)
    for name, endpoint in others:
        analysis.add_endpoint(name, **dict.fromkeys(first["reading"]) | endpoint["reading"])
    analysis.change(**choices["settings"])
    for name, endpoint in choices["endpoints"].items():
        analysis.use_endpoint(name)
        analysis.change(**endpoint["settings"])
    analysis.use_endpoint(choices["in use"])
    for patient in choices["excluded"]:
        analysis.review(patient, "exclude")
    return analysis


def start_from(data: Source, keywords: dict[str, Any]) -> Analysis:
    """An analysis of a table, of "sample:NAME", or of a saved file, whose table any keywords read afresh."""
    path = Path(data if isinstance(data, str | PathLike) else "")
    if str(path).startswith(SAMPLE_PREFIX) and not path.exists():
        return Analysis.from_sample(str(path).removeprefix(SAMPLE_PREFIX), **keywords)
    if path.suffix.lower() != storage.SUFFIX:
        return Analysis(data, **keywords)
    storage.check_size(path.stat().st_size)
    analysis = saved = storage.open_analysis(path.read_bytes())
    if keywords:
        analysis = Analysis(saved.data, name=saved.cohort.name, **keywords)
    return replace(
        analysis, new_patients=saved.new_patients, planted=saved.planted, source="saved", saved_name=path.name
    )
