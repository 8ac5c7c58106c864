"""What the server keeps in memory for each browser, and for how long."""

import os
import secrets
import time
from collections.abc import Collection, Hashable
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
MAX_NOTICES = 10_000

_numbers = count(1)


def keep_hours() -> float:
    return float(os.environ.get(HOURS_VARIABLE) or USUAL_HOURS)


def new_key() -> str:
    return secrets.token_hex(8)


def snapshot(analysis: Analysis) -> Hashable:
    """Equal for two analyses that would be saved alike."""
    return hash(analysis.data), repr(analysis.cohort.choices), bool(analysis.newer_reading), analysis.decisions()


@dataclass(eq=False)
class Work:
    """One analysis through all its changes. Tabs that show the same work share it."""

    analysis: Analysis
    saved: Hashable  # the snapshot when it was opened or last saved
    saved_reviews: Hashable = ()
    saved_as: str = ""  # the SHA-256 of the saved file that it was opened from, or last written to
    key: str = field(default_factory=new_key)  # names what is sealed on disk
    sealed: Hashable = None  # its state when that was last written
    sealing_failed: bool = False
    earlier: Analysis | None = None  # before the file was corrected
    read_afresh: bool = False  # the corrected file could not be read as the earlier one was
    views: dict[str, Any] = field(default_factory=dict)  # such as the selected patient
    number: int = field(default_factory=_numbers.__next__)  # keeps two analyses' widgets apart
    last_shown: float = field(default_factory=time.time)
    size: int = 0

    @classmethod
    def of(cls, analysis: Analysis) -> "Work":
        work = cls(analysis, None)
        work.move_on(analysis)
        work.mark_saved(analysis)
        return work

    @property
    def unsaved(self) -> bool:
        return snapshot(self.analysis) != self.saved

    @property
    def unsaved_notes(self) -> bool:
        return _reviews(self.analysis) != self.saved_reviews

    @property
    def is_example(self) -> bool:
        return bool(self.analysis.sample) or (self.analysis.source == "saved" and not self.analysis.saved_name)

    def mark_saved(self, analysis: Analysis) -> None:
        self.saved, self.saved_reviews = snapshot(analysis), _reviews(analysis)

    def move_on(self, analysis: Analysis) -> None:
        self.analysis, self.number = analysis, next(_numbers)
        self.size = 2 * (2 * len(analysis.data) + int(analysis.cohort.X.memory_usage().sum()))  # and `earlier`


@dataclass(eq=False)
class Workspace:
    """One browser's analyses. `extras` holds whatever a page keeps apart from any analysis, such as an opened model."""

    works: list[Work] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
    last_shown: float = field(default_factory=time.time)

    def add(self, work: Work, shown: Collection[Work]) -> Work:
        """Of the analyses that no tab shows, those with unsaved changes stay, and the latest that is the user's own."""
        own = [other for other in self.works if not other.is_example]
        kept = [*shown, *sorted(own, key=lambda other: other.last_shown)[-1:]]
        self.works = [*(other for other in self.works if other.unsaved or other in kept), work]
        return work

    def remove(self, work: Work) -> None:
        self.works = [other for other in self.works if other is not work]

    def latest(self) -> Work | None:
        return max(self.works, key=lambda work: work.last_shown, default=None)


class Store:
    """Every browser's workspace, by its cookie."""

    def __init__(self) -> None:
        self._workspaces: dict[str, Workspace] = {}
        self._notices: dict[str, str] = {}
        self.lock = RLock()

    def workspace(self, token: str) -> Workspace:
        with self.lock:
            return self._workspaces.setdefault(token, Workspace())

    def take_notice(self, token: str) -> str:
        """Why something of this browser's is gone, once."""
        with self.lock:
            return self._notices.pop(token, "")

    def sweep(self, tokens: Collection[str], shown: Collection[Work], now: float) -> bool:
        """Let go of what has been idle too long, or is over the bound. `tokens` and `shown` are those of open tabs."""
        with self.lock:
            idle, expiry, freed = [], now - 3600 * keep_hours(), False
            for token, workspace in list(self._workspaces.items()):
                if token in tokens:
                    workspace.last_shown = now
                idle += [(token, work) for work in workspace.works if work not in shown]
                if workspace.extras and workspace.last_shown < expiry:
                    workspace.extras, freed = {}, True
                    self._tell(token, expired())
                if not (workspace.works or workspace.extras or token in tokens):
                    del self._workspaces[token]
            excess = sum(max(work.size, SMALLEST_BYTES) for _, work in idle) - MAX_IDLE_BYTES
            if excess > 0:
                idle.sort(key=lambda item: (item[1].unsaved, item[1].last_shown))
            for token, work in idle:
                if work.last_shown < expiry or excess > 0:
                    self._workspaces[token].remove(work)
                    if work.unsaved or not self._workspaces[token].works:
                        self._tell(token, expired() if work.last_shown < expiry else CROWDED_OUT)
                    excess, freed = excess - max(work.size, SMALLEST_BYTES), True
                elif work.last_shown < now - RESULTS_SECONDS:
                    for analysis in filter(None, (work.analysis, work.earlier)):
                        analysis.results = Results()
            return freed

    def _tell(self, token: str, notice: str) -> None:
        self._notices[token] = notice
        if len(self._notices) > MAX_NOTICES:
            del self._notices[next(iter(self._notices))]


def expired() -> str:
    return f"An analysis of yours has expired, {keep_hours():g} hours after you last had it open. {_CARRY_ON}"


def _reviews(analysis: Analysis) -> Hashable:
    return frozenset(analysis.reviews.items()), analysis.unplaced


_CARRY_ON = "To carry on, open its data file or saved analysis on the Data page."
CROWDED_OUT = f"An analysis of yours was closed while you were away, because the server needed the memory. {_CARRY_ON}"

STORE = Store()
