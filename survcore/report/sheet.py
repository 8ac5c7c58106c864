"""One patient on one printable page. It runs no script and loads nothing."""

from base64 import b64encode
from datetime import date
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from survcore.calculator import Calculator
from survcore.calculator.consultation import Consultation
from survcore.cohort.time_scale import TimeScale
from survcore.figures.raster import png
from survcore.figures.theme import RED, distinct_names
from survcore.report.blocks import Text
from survcore.report.reason_bars import reason_bars
from survcore.report.sections import card, patient

MOST_VALUES = 45
# Pixels and letters, from which a full sheet is shrunk to one page of A4 or Letter.
PAGE_HEIGHT, FIXED_HEIGHT, LINE_HEIGHT, LINE_LENGTH = 970, 600, 17, 90
EVENT, COMPETING, NEITHER = RED, "#52606d", "#d5dce3"


def patient_sheet(model: Calculator, found: Consultation, scale: TimeScale) -> str:
    told, has_risk = patient.reasons(found), not np.isnan(found.risk[0])
    finding, values, facts = (
        patient.finding(found, model.card, scale),
        _values(model, found),
        card.facts(model.card, scale),
    )
    alerts = [block.text for block in (*patient.warnings(found), *card.cautions(model.card)) if isinstance(block, Text)]
    picture = b64encode(png(patient.figure(found, {}, model.card, scale, 270))).decode()
    texts = [finding, finding, told.sentence if told else "", *alerts, *(" ".join(fact) for fact in facts)]
    n_lines = sum(1 + len(text) // LINE_LENGTH for text in texts) + len(values) / 3
    return Template(files(__package__).joinpath("sheet.html").read_text("utf-8")).substitute(
        zoom=f"{min(1, PAGE_HEIGHT / (FIXED_HEIGHT + LINE_HEIGHT * n_lines)):.2f}",
        today=date.today().isoformat(),
        finding=escape(finding),
        warnings="".join(f'<p class="warning">{escape(text)}</p>' for text in alerts),
        people=_people(*patient.of_a_hundred(found)) if has_risk else "",
        hundred=escape(patient.hundred_sentence(found, model.card, scale)) if has_risk else "",
        curve=f'<img alt="Risk over time" src="data:image/png;base64,{picture}">',
        band="" if np.isnan(found.curve.lower).all() else "The band holds 95% limits.",
        values="".join(f"<li>{value}</li>" for value in values),
        reasons="" if told is None else _reasons(told),
        card="".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in facts),
    )


def _people(events: int, competing: int, neither: int) -> str:
    colours = [EVENT] * events + [COMPETING] * competing + [NEITHER] * neither
    dots = (
        f'<circle cx="{place % 10 * 10 + 5}" cy="{place // 10 * 10 + 5}" r="4" fill="{colour}"/>'
        for place, colour in enumerate(colours)
    )
    return f'<svg viewBox="0 0 100 100" role="img" aria-label="{events} of 100">{"".join(dots)}</svg>'


def _values(model: Calculator, found: Consultation) -> list[str]:
    """Of very many, those that count most."""
    names = list(found.values)
    if len(names) > MOST_VALUES:
        names = [name for name in model.by_use if found.values[name] is not None][: MOST_VALUES - 1]
    labels, values = (
        distinct_names(names, 28),
        distinct_names([patient.value_words(found.values[name]) for name in names], 28),
    )
    items = [f"{escape(label)}: <b>{escape(value)}</b>" for label, value in zip(labels, values, strict=True)]
    return items + [f"and {len(found.values) - len(names):,} more"] * (len(names) < len(found.values))


def _reasons(told: patient.Reasons) -> str:
    return f'<h2>Why</h2><p>{escape(told.sentence)}</p>{reason_bars(told)}<p class="aside">{patient.NOT_CAUSES}</p>'
