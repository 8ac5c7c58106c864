"""One patient's risk and its reasons, in words."""

from html import escape
from typing import NamedTuple

import numpy as np

from survcore.calculator import Card
from survcore.calculator.consultation import Consultation
from survcore.calculator.points import value_words
from survcore.cohort.time_scale import TimeScale
from survcore.figures.patient_curves import risk_figure
from survcore.figures.theme import BLUE, GREY, RED, distinct_names
from survcore.report.blocks import Block, Chart, Text
from survcore.report.sections.curves import event_name

MOST_REASONS, LONGEST_LABEL = 8, 44
NOT_CAUSES = "These figures describe the model. They do not say what treatment, or changing a value, would do."

_GRID = "display: grid; grid-template-columns: minmax(0, max-content) minmax(35%, 1fr) auto; column-gap: 0.8em"
_AXIS = f"display: flex; align-items: center; background: linear-gradient({GREY}, {GREY}) center / 1px 100% no-repeat"


class Reasons(NamedTuple):
    """The largest first; the smallest of many are added up as one."""

    labels: list[str]
    parts: np.ndarray  # in percentage points
    sentence: str


def chance(share: float) -> str:
    """Never 0% or 100%, which nobody can promise."""
    if share < 0.001 or share >= 0.995:
        return "under 0.1%" if share < 0.5 else "over 99%"
    return f"{share:.{int(share < 0.095)}%}"


def risk_words(risk: float, lower: float, upper: float, *, limits: str = "") -> str:
    if np.isnan(risk):
        return "–"
    return chance(risk) + ("" if np.isnan(lower) else f" ({limits}{chance(lower)} to {chance(upper)})")


def early_time(time: float, scale: TimeScale) -> str:
    """Such as "2 days", and not "0.00548 years"."""
    return (scale if scale.show(time) >= 0.25 else scale.as_recorded).format(time)


def _why_no_risk(found: Consultation, card: Card, scale: TimeScale, since: float) -> str:
    if found.time < card.start:
        return f"too few patients were followed before {early_time(card.start, scale)}"
    if found.time > found.outlook.ends[0]:
        return f"too few similar patients were followed beyond {scale.format(found.outlook.ends[0])}"
    if not found.outlook.few_events[0, -1]:
        return f"hardly anyone like this is event-free at {early_time(since, scale)}"
    period = f"after {early_time(since, scale)} and by then" if since else "by then"
    return f"too few training patients had the event {period}"


def finding(found: Consultation, card: Card, scale: TimeScale) -> str:
    when, since = scale.format(found.time), max(found.given or 0, card.start)
    if found.outlook.withheld[0]:
        return "There is no prediction for this patient."
    if np.isnan(found.risk[0]):
        return f"No risk can be given by {when}: {_why_no_risk(found, card, scale, since)}."
    free = "free of both events" if card.competing else "alive" if card.endpoint == "death" else "free of the event"
    opening = f"Given that they are {free} at {early_time(since, scale)}, this" if since else "This"
    counted = " after the landmark" if card.landmark else " from the start of follow-up" if found.given else ""
    risk = risk_words(*found.risk, limits="95% limits ")
    return f"{opening} patient's risk of {event_name(card)} by {when}{counted} is {risk}."


def of_a_hundred(found: Consultation) -> tuple[int, int, int]:
    """How many have the event, the competing event, and neither."""
    events = round(100 * found.risk[0])
    competing = 0 if found.competing is None else min(round(100 * found.competing[-1]), 100 - events)
    return events, competing, 100 - events - competing


def hundred_sentence(found: Consultation, card: Card, scale: TimeScale) -> str:
    events, competing, neither = (f"about {number}" if number else "fewer than 1" for number in of_a_hundred(found))
    opening = f"Of 100 patients like this, by {scale.format(found.time)} {events} would have"
    had = "died" if card.endpoint == "death" else "had the event"
    if not card.competing:
        return f"{opening} {had}, and {neither} would not."
    return f"{opening} {had}, {competing} would first have had {competing_words(card)}, and {neither} neither."


def competing_words(card: Card) -> str:
    return card.competing if "competing event" in card.competing else f"the competing event ({card.competing})"


def warnings(found: Consultation) -> list[Text]:
    widened = " The limits are wider for it." if found.risk[1] >= 0 else ""
    return [Text(f"{found.flag}.{widened}", "warning")] if found.flag else []


def reasons(found: Consultation) -> Reasons | None:
    if found.reasons is None:
        return None
    parts = 100 * found.reasons.table.iloc[0].sort_values(key=abs, ascending=False, kind="stable")
    values = found.values | found.recorded
    labels = [f"{name}: {value_words(values[name])}" for name in parts.index]
    decimals = int(max(found.reasons.baseline, found.risk[0]) < 0.095)

    clauses: dict[str, str] = {}  # for the largest move each way; a value that is not known is no reason
    for name, part in parts.items():
        verb, size = "raises" if part > 0 else "lowers", round(abs(part), decimals)
        if size and values[name] is not None:
            points = "1 point" if size == 1 else f"{size:g} points"
            clauses.setdefault(verb, f"{name} = {value_words(values[name])} {verb} it most, by {points}")
    told = ", and ".join(clauses.values()) or "none of this patient's values moves it much"

    shown = parts.to_numpy()
    if len(shown) > MOST_REASONS:
        labels[MOST_REASONS - 1 :] = [f"The other {len(shown) - MOST_REASONS + 1:,} together"]
        shown = np.add.reduceat(shown, range(MOST_REASONS))
    sentence = f"The model starts from an average risk of {chance(found.reasons.baseline)}: {told}."
    return Reasons(distinct_names(labels, LONGEST_LABEL), shown, sentence)


def reason_bars(told: Reasons) -> str:
    """As HTML, for the page and the sheet. A browser draws these far faster than a Plotly figure."""
    cells = [
        '<span></span><span style="display: flex; justify-content: space-around; opacity: 0.8">'
        "<span>← Lowers the risk</span><span>Raises it →</span></span><span>Points</span>"
    ]
    for label, part in zip(told.labels, told.parts, strict=True):
        reach = 50 * part / max(np.abs(told.parts).max(), 1e-9)
        text = f"{part:+z.1f}".replace("-", "−").replace("+0.0", "0.0")
        cells.append(
            f'<span>{escape(label)}</span><span style="{_AXIS}"><span style="width: {abs(reach):.1f}%; height: 65%; '
            f'margin-left: {50 + min(reach, 0):.1f}%; background: {RED if part > 0 else BLUE}"></span></span>'
            f'<span style="text-align: right; white-space: nowrap">{text}</span>'
        )
    return f'<div style="{_GRID}; font-size: 0.9em; font-variant-numeric: tabular-nums">{"".join(cells)}</div>'


def curve(found: Consultation, compared: dict[str, Consultation], card: Card, scale: TimeScale) -> list[Block]:
    if np.isnan(found.outlook.risk).all():
        return []
    band = "The band holds 95% limits." if found.risk[1] >= 0 else "This model has no limits here."
    note = f"{hundred_sentence(found, card, scale)} {band}" if found.risk[0] >= 0 else ""
    return [Chart("patient-risk", risk_figure(found, compared, card, scale), "This patient's risk over time", note)]
