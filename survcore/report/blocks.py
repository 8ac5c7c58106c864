"""The parts that pages and reports are made of. Any text but a heading may be a user's, and is never markup."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd
import plotly.graph_objects as go


class Text(NamedTuple):
    text: str
    kind: Literal["finding", "heading", "aside", "info", "warning"] = "aside"


class Number(NamedTuple):
    label: str
    value: str
    meaning: str


class Numbers(NamedTuple):
    numbers: list[Number]


class Chart(NamedTuple):
    name: str
    figure: go.Figure


class Table(NamedTuple):
    """`shown` is for reading, and is empty where a chart says it all. `exact` takes its place in the workbook."""

    name: str
    shown: pd.DataFrame
    exact: pd.DataFrame | None = None


Block = Text | Numbers | Chart | Table


def percent(share: float, decimals: int = 0) -> str:
    return "–" if math.isnan(share) else f"{share:z.{decimals}%}"


def with_limits(value: float, lower: float, upper: float, style: str = ".0%") -> str:
    if math.isnan(value):
        return "–"
    return f"{value:z{style}}" if not lower < upper else f"{value:z{style}} ({lower:z{style}} to {upper:z{style}})"


def p_value(p: float) -> str:
    return "–" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def and_list(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
