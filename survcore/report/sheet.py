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
from survcore.figures.patient_curves import risk_figure
from survcore.figures.raster import picture
from survcore.figures.theme import RED, distinct_names
from survcore.report.sections import card, patient

MOST_VALUES = 45
# Pixels and letters, from which a full sheet is shrunk to one page of A4 or Letter.
PAGE_HEIGHT, FIXED_HEIGHT, LINE_HEIGHT, LINE_LENGTH = 970, 640, 17, 90
COLOURS = RED, "#52606d", "#d5dce3"  # of those who have the event, the competing event, and neither


def patient_sheet(model: Calculator, found: Consultation, scale: TimeScale) -> str:
    told = patient.reasons(found)
    has_risk = found.risk[0] >= 0
    finding = patient.finding(found, model.card, scale)
    values = _values(model, found)
    facts = card.facts(model.card, scale)
    alerts = [block.text for block in (*patient.warnings(found), *card.cautions(model.card))]
    curve = b64encode(picture({"": risk_figure(found, {}, model.card, scale, 270)})).decode()
    texts = [finding, finding, told.sentence if told else "", *alerts, *(" ".join(fact) for fact in facts)]
    n_lines = sum(1 + len(text) // LINE_LENGTH for text in texts) + len(values) / 3
    return Template(files(__package__).joinpath("sheet.html").read_text("utf-8")).substitute(
        zoom=f"{min(1, PAGE_HEIGHT / (FIXED_HEIGHT + LINE_HEIGHT * n_lines)):.2f}",
        today=date.today().isoformat(),
        finding=escape(finding),
        time_zero=escape(card.time_zero(model.card)),
        warnings="".join(f'<p class="warning">{escape(text)}</p>' for text in alerts),
        people=_people(patient.of_a_hundred(found)) if has_risk else "",
        hundred=escape(patient.hundred_sentence(found, model.card, scale)) if has_risk else "",
        curve=f'<img alt="Risk over time" src="data:image/png;base64,{curve}">',
        band="" if np.isnan(found.outlook.lower).all() else "The band holds 95% limits.",
        values="".join(f"<li>{value}</li>" for value in values),
        reasons="" if told is None else _reasons(told),
        card="".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in facts),
    )


def _people(counts: tuple[int, int, int]) -> str:
    colours = np.repeat(COLOURS, counts)
    dots = (
        f'<circle cx="{place % 10 * 10 + 5}" cy="{place // 10 * 10 + 5}" r="4" fill="{colour}"/>'
        for place, colour in enumerate(colours)
    )
    return f'<svg viewBox="0 0 100 100" role="img" aria-label="{counts[0]} of 100">{"".join(dots)}</svg>'


def _values(model: Calculator, found: Consultation) -> list[str]:
    """Of very many, those that count most."""
    names = list(found.values)
    if len(names) > MOST_VALUES:
        names = [name for name in model.by_use if found.values[name] is not None][: MOST_VALUES - 1]
    values = distinct_names([patient.value_words(found.values[name]) for name in names], 28)
    items = list(map("{}: <b>{}</b>".format, map(escape, distinct_names(names, 28)), map(escape, values)))
    hidden = len(found.values) - len(names)
    return [*items, f"and {hidden:,} more"] if hidden else items


def _reasons(told: patient.Reasons) -> str:
    bars = patient.reason_bars(told)
    return f'<h2>Why</h2><p>{escape(told.sentence)}</p>{bars}<p class="aside">{patient.NOT_CAUSES}</p>'
