"""One patient's risk and its reasons, in words."""

from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from survcore.calculator import Card
from survcore.calculator.consultation import Consultation, Value
from survcore.cohort.time_scale import TimeScale
from survcore.figures.patient_curves import risk_figure
from survcore.figures.theme import distinct_names
from survcore.report.blocks import Block, Chart, Text
from survcore.report.sections.curves import event_name

MOST_REASONS, LONGEST_LABEL = 8, 44
NOT_CAUSES = "These figures describe the model. They do not say what treatment, or changing a value, would do."


class Reasons(NamedTuple):
    """The largest first; the smallest of many are added up as one."""

    labels: list[str]
    parts: np.ndarray
    texts: list[str]  # the parts, in percentage points
    sentence: str


def chance(share: float) -> str:
    """Never 0% or 100%, which nobody can promise."""
    if share < 0.001 or share >= 0.995:
        return "under 0.1%" if share < 0.5 else "over 99%"
    return f"{share:.{int(share < 0.095)}%}"


def risk_words(risk: float, lower: float, upper: float, limits: str = "") -> str:
    if np.isnan(risk):
        return "–"
    return chance(risk) + ("" if np.isnan(lower) else f" ({limits}{chance(lower)} to {chance(upper)})")


def value_words(value: Value) -> str:
    return "unknown" if value is None else value if isinstance(value, str) else f"{value:.10g}"


def early_time(time: float, scale: TimeScale) -> str:
    """Such as "2 days", and not "0.00548 years"."""
    return (scale if scale.show(time) >= 0.25 else scale.as_recorded).format(time)


def finding(found: Consultation, card: Card, scale: TimeScale) -> str:
    when, since = scale.format(found.time), max(found.given or 0, card.start)
    if found.at_time.withheld[0]:
        return "There is no prediction for this patient."
    if found.time < card.start:
        return f"No risk can be given by {when}: too few patients were followed before {early_time(card.start, scale)}."
    if np.isnan(found.risk[0]):
        if found.time <= found.at_time.ends[0] and found.few_events:
            period = f"after {early_time(since, scale)} and by then" if since else "by then"
            return f"No risk can be given by {when}: too few training patients had the event {period}."
        if found.time <= found.at_time.ends[0]:
            return f"No risk can be given: hardly anyone like this is event-free at {early_time(since, scale)}."
        end = scale.format(found.at_time.ends[0])
        return f"No risk can be given by {when}: too few similar patients were followed beyond {end}."
    free = "free of both events" if card.competing else "alive" if card.endpoint == "death" else "free of the event"
    opening = f"Given that they are {free} at {early_time(since, scale)}, this" if since else "This"
    counted = " after the landmark" if card.landmark else " from the start of follow-up" if found.given else ""
    risk = risk_words(*found.risk, "95% limits ")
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


def warnings(found: Consultation) -> list[Block]:
    if not (flag := found.at_time.flags[0]):
        return []
    widened = " The limits are wider for it." if not np.isnan(found.risk[1]) else ""
    return [Text(f"{flag}.{widened}", "warning")]


def reasons(found: Consultation) -> Reasons | None:
    if found.reasons is None:
        return None
    parts, average = found.reasons.table.iloc[0], found.reasons.baseline
    parts = parts.iloc[np.argsort(-parts.abs().to_numpy(), kind="stable")]
    decimals = int(max(average, found.risk[0]) < 0.095)
    values = found.values | found.recorded
    labels = [f"{name}: {value_words(values[name])}" for name in parts.index]

    def moves(sign: int, verb: str) -> list[str]:
        """A value that is not known is no reason."""
        sizes = 100 * sign * parts[[values[name] is not None for name in parts.index]]
        if sizes.empty or round(sizes.max(), decimals) <= 0:
            return []
        name, size = sizes.idxmax(), f"{sizes.max():.{decimals}f}"
        return [f"{name} = {value_words(values[name])} {verb} it most, by {size} point{'s' * (size != '1')}"]

    clauses = moves(1, "raises") + moves(-1, "lowers")
    told = (
        ", and ".join(clauses if parts.iloc[0] > 0 else clauses[::-1]) or "none of this patient's values moves it much"
    )
    shown = parts.to_numpy()
    if len(shown) > MOST_REASONS:
        labels = [*labels[: MOST_REASONS - 1], f"The other {len(shown) - MOST_REASONS + 1:,} together"]
        shown = np.r_[shown[: MOST_REASONS - 1], shown[MOST_REASONS - 1 :].sum()]
    texts = [f"{100 * part:+z.1f}".replace("-", "−").replace("+0.0", "0.0") for part in shown]
    labels = distinct_names(labels, LONGEST_LABEL)
    return Reasons(labels, shown, texts, f"The model starts from an average risk of {chance(average)}: {told}.")


def figure(
    found: Consultation, compared: dict[str, Consultation], card: Card, scale: TimeScale, height: int = 340
) -> go.Figure:
    own = f"Risk of {event_name(card)}" if card.competing else "This patient"
    return risk_figure({own: found} | compared, f"Risk of {card.competing}", scale, height)


def curve(found: Consultation, compared: dict[str, Consultation], card: Card, scale: TimeScale) -> list[Block]:
    if np.isnan(found.curve.risk).all():
        return []
    blocks: list[Block] = [Chart("patient-risk", figure(found, compared, card, scale), "This patient's risk over time")]
    if np.isnan(found.risk[0]):
        return blocks
    band = "The band holds 95% limits." if not np.isnan(found.risk[1]) else "This model has no limits here."
    return [*blocks, Text(f"{hundred_sentence(found, card, scale)} {band}")]
