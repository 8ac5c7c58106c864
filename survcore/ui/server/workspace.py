"""What the server keeps in memory for each browser, and for how long."""

import os
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import count
from threading import RLock
from typing import Any

from survcore.analysis import Analysis
from survcore.runtime import Results

HOURS_VARIABLE = "SURVCORE_KEEP_HOURS"
USUAL_HOURS = 12.0
RESULTS_SECONDS = 600  # forests are large, and can be computed again
MAX_IDLE_BYTES = 2**30
SMALLEST_BYTES = 2**20  # what anything kept is counted as, at least
COOKIE_SECONDS = 30 * 24 * 3600  # it is renewed only when a page loads, and a tab may stay open for weeks

_CARRY_ON = " To carry on, open its data file or saved analysis on the Data page."
_CROWDED_OUT = "An analysis of yours was closed while you were away, because the server needed the memory."
_numbers = count(1)


def keep_hours() -> float:
    return float(os.environ.get(HOURS_VARIABLE) or USUAL_HOURS)


def snapshot(analysis: Analysis) -> object:
    """Equal for two analyses that would be saved alike."""
    return hash(analysis.data), analysis.newer_reading, analysis.decisions()


@dataclass(eq=False)
class Work:
    """One analysis through all its changes. Tabs that show the same work share it."""

    analysis: Analysis
    saved_as: str = ""  # the SHA-256 of the saved file that it was opened from, or last written to
    key: str = field(default_factory=lambda: secrets.token_hex(8))  # names what is sealed on disk
    sealed: object = None  # its state when that was last written
    sealing_failed: bool = False
    earlier: Analysis | None = None  # before the file was corrected
    views: dict[str, Any] = field(default_factory=dict)  # such as the selected patient
    last_shown: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.move_on(self.analysis)
        self.mark_saved(self.analysis)

    @property
    def unsaved(self) -> bool:
        return snapshot(self.analysis) != self.saved

    @property
    def unsaved_notes(self) -> bool:
        return (self.analysis.reviews, self.analysis.unplaced) != self.saved_reviews

    @property
    def is_example(self) -> bool:
        return bool(self.analysis.sample or (self.analysis.source == "saved" and not self.analysis.saved_name))

    @property
    def is_upload(self) -> bool:
        return not (self.is_example or self.analysis.saved_name)

    def mark_saved(self, analysis: Analysis) -> None:
        self.saved = snapshot(analysis)
        self.saved_reviews: object = analysis.reviews, analysis.unplaced

    def move_on(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.number = next(_numbers)  # keeps two analyses' widgets apart
        tables = len(analysis.endpoints) * analysis.cohort.X.memory_usage().sum()
        self.size = max(SMALLEST_BYTES, 2 * (2 * len(analysis.data) + tables))  # twice, for `earlier`


@dataclass(eq=False)
class Workspace:
    """One browser's analyses. `extras` holds whatever a page keeps apart from any analysis, such as an opened model."""

    works: list[Work] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
    notice: str = ""  # why something is gone, until a tab has said so
    last_shown: float = field(default_factory=time.time)

    def add(self, work: Work, shown: Collection[Work | None]) -> Work:
        """Of the analyses that no tab shows, those with unsaved changes stay, and the latest that is the user's own."""
        kept = [*shown, latest(other for other in self.works if not other.is_example)]
        self.works = [*(other for other in self.works if other.unsaved or other in kept), work]
        return work

    def remove(self, work: Work) -> None:
        self.works = [other for other in self.works if other is not work]


def latest(works: Iterable[Work]) -> Work | None:
    return max(works, key=lambda work: work.last_shown, default=None)


class Store:
    """Every browser's workspace, by its cookie."""

    def __init__(self) -> None:
        self.workspaces: dict[str, Workspace] = defaultdict(Workspace)
        self.lock = RLock()

    def sweep(self, tokens: Collection[str], shown: Collection[Work], now: float) -> bool:
        """Let go of what has been idle too long, or is over the bound. `tokens` and `shown` are those of open tabs."""
        expiry = now - 3600 * keep_hours()
        expired = f"An analysis of yours has expired, {keep_hours():g} hours after you last had it open."
        idle, freed = [], False
        for token, workspace in list(self.workspaces.items()):
            idle += [(workspace, work) for work in workspace.works if work not in shown]
            if token in tokens:
                workspace.last_shown = now
            elif workspace.extras and workspace.last_shown < expiry:
                workspace.extras, workspace.notice = {}, expired + _CARRY_ON
                freed = True
            elif not workspace.works and workspace.last_shown < (
                expiry - COOKIE_SECONDS if workspace.notice else expiry
            ):
                del self.workspaces[token]
        excess = sum(work.size for _, work in idle) - MAX_IDLE_BYTES
        if excess > 0:
            idle.sort(key=lambda item: (item[1].unsaved, item[1].last_shown))
        for workspace, work in idle:
            if work.last_shown < expiry or excess > 0:
                workspace.remove(work)
                if work.unsaved or not workspace.works:
                    workspace.notice = (expired if work.last_shown < expiry else _CROWDED_OUT) + _CARRY_ON
                excess -= work.size
                freed = True
            elif work.last_shown < now - RESULTS_SECONDS:
                for analysis in filter(None, (work.analysis, work.earlier)):
                    analysis.results = Results()
        return freed


STORE = Store()
