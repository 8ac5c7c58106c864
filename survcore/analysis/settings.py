"""What the user decides, apart from how the file is read.

A field of `Settings` is all that a new setting needs: it is then checked, saved, written to the choices file, and
given a flag of `survcore report`.
"""

# ruff: noqa: RUF009 (`setting` returns a field)

import argparse
import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

import numpy as np

from survcore.cohort.time_scale import DAYS_IN
from survcore.runtime import InputError
from survcore.runtime.from_json import from_json

RECIPES = ("default", "published")
PAPERS = ("trial", "treatment", "marker", "model", "validation")
MODELS = {"forest": "Forest", "additive": "Cox with curved effects", "cox": "Cox"}
MAX_TREES = 5_000
MAX_BOOTSTRAP = 100_000
MAX_SEED = 2**31 - 1


class Kind(NamedTuple):
    """What a setting's type does not say: which values it may take, and how they are written on the command line.

    Of a setting that holds a list or a dictionary, `accepts` judges each item.
    """

    wanted: str  # completes "The setting must be"
    flag: dict[str, Any]  # keywords of argparse's add_argument
    # What it describes, and loses its meaning without. See `survcore.analysis.subjects`.
    tied_to: Literal["predictors", "clock", "endpoint", "time axis", "grouping", "second file", ""] = ""
    accepts: Callable[[Any], bool] = lambda _: True
    parse: Callable[[Any], Any] | None = None  # from the flag's words to a value, where argparse does not give one

    @property
    def names_columns(self) -> bool:
        return str(self.flag.get("metavar")).startswith("COLUMN")


_MANY_WORDS = {"nargs": "+", "action": "extend"}


def setting(default: Any, kind: Kind, help: str) -> Any:
    """A field of `Settings`. One that defaults to () is a list of this kind."""
    if default == ():
        kind = kind._replace(wanted=f"a list, of which each item is {kind.wanted}", flag=_MANY_WORDS | kind.flag)
    return field(default_factory=lambda: default, hash=not kind.parse, metadata={"kind": kind, "help": help})


def whole(low: int, high: int) -> Kind:
    return Kind(f"a whole number from {low} to {high}", {"type": int}, accepts=lambda value: low <= value <= high)


def one_of(options: Collection[str]) -> Kind:
    return Kind("one of " + ", ".join(options), {"choices": options}, accepts=lambda value: value in options)


def by_name(example: str, metavar: str, read: Callable[[str], Any]) -> Kind:
    """A dictionary by predictor. Its flag takes words such as Age=10, whose values `read` converts."""

    def parse(words: list[str]) -> dict[str, Any]:
        return {name: read(text) for name, text in (re.split("(?<=.)=(?!.*=)", word) for word in words)}  # the last =

    return Kind(f"a dictionary such as {example}", _MANY_WORDS | {"metavar": metavar}, "predictors", parse=parse)


def _is_range(ends: Any) -> bool:
    given = [end for end in ends if end is not None]
    return len(ends) == 2 and bool(given) and given[0] <= given[-1]


def _read_range(text: str) -> list[float | None]:
    return [float(end) if end.strip() else None for end in text.split(":")]


def _read_labels(words: list[str]) -> dict[str, str]:
    """A group's name and its label may both hold "=", so each place where they could part is kept."""
    if not all("=" in word for word in words):
        raise ValueError(words)
    return {word[: sign.start()]: word[sign.end() :] for word in words for sign in re.finditer("(?<=[^<>])=", word)}


SWITCH = Kind("true or false", {"action": argparse.BooleanOptionalAction})
TEXT = Kind("text", {"metavar": "TEXT"})
NUMBER = Kind("a number", {"type": float, "metavar": "VALUE"})
TIME = Kind("a positive time", {"type": float, "metavar": "TIME"}, "clock", lambda value: value > 0)
START = TIME._replace(wanted="a time of zero or more", accepts=lambda value: value >= 0)
COLUMN = Kind("a column's name", {"metavar": "COLUMN"}, "predictors")
PAIR = Kind(
    "two different columns, such as ('arm', 'sex')",
    {"metavar": "COLUMN", "nargs": 2, "action": "append"},
    "predictors",
    lambda pair: len(pair) == len(set(pair)) == 2,
)
RISKS = COLUMN._replace(tied_to="clock")  # they need not be a predictor, and are for one time
CUT = NUMBER._replace(tied_to="grouping")
ARM = TEXT._replace(tied_to="grouping")
SUBGROUP_CUTS = by_name("{'Age': 65}", "COLUMN=VALUE", float)
MODEL_CUTS = by_name("{'Age': (50, 65)}", "COLUMN=CUT:CUT", _read_range)._replace(accepts=bool)
UNITS = by_name("{'Age': 10}, with positive sizes", "COLUMN=SIZE", float)._replace(accepts=TIME.accepts)
RANGES = by_name(
    "{'Age': (18, 100), 'Weight': (30, None)}, with the lower limit first", "COLUMN=LOW:HIGH", _read_range
)._replace(accepts=_is_range)
LABELS = by_name("{'Obs': 'Observation'}", "GROUP=LABEL", str)._replace(tied_to="grouping", parse=_read_labels)
KEYWORDS = Kind(
    "a dictionary of plain values", {"metavar": "JSON"}, "second file", parse=lambda text: json.loads(text or "{}")
)
ITEMS = Kind("a list of items, each [result, endpoint, settings, supplement]", KEYWORDS.flag, parse=json.loads)


class PaperItem(NamedTuple):
    """One result in a paper. It is computed on `analysis.variant(item.endpoint, **item.settings)`."""

    result: str  # its key in the report's catalogue
    endpoint: str | None = None  # None for every endpoint
    settings: dict[str, Any] = {}  # noqa: RUF012 (never changed in place)
    supplement: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that the user decides about an analysis, as plain values. Times are in the file's unit.

    None means the default. `survcore report --help` and docs/reference/command-line.md describe each setting.

    Examples
    --------
    >>> Settings(group="Sex", per={"Age": 10}, allowed_ranges={"Age": (18, None)}).per
    {'Age': 10}
    """

    # Curves and groups
    group: str | None = setting(None, COLUMN, "the predictor to compare curves by")
    cut_points: tuple[float, ...] = setting((), CUT, "where to cut a numeric group")
    randomised: bool = setting(False, SWITCH._replace(tied_to="grouping"), "the groups were randomised")
    baseline_columns: tuple[str, ...] = setting((), TEXT, "the rows of the baseline table; by default all predictors")
    survival_times: tuple[float, ...] = setting((), TIME, "when to tabulate survival")
    compare_at: float | None = setting(None, TIME, "the time of restricted means and differences in survival")
    curves_from: float | None = setting(None, START, "draw and compare curves for those still event-free at this time")
    bands: bool = setting(True, SWITCH, "shade the 95%% limits of curves (the default)")
    full_risk_table: bool = setting(False, SWITCH, "count censorings and events too, under curves by group")
    group_labels: dict[str, str] = setting({}, LABELS, "your own names for groups in the figure")
    curve_label: str | None = setting(None, TEXT._replace(tied_to="endpoint"), "the title of the curves' vertical axis")
    time_label: str | None = setting(None, TEXT._replace(tied_to="time axis"), "the title of the curves' time axis")

    # Hazard ratios
    terms: tuple[str, ...] = setting((), COLUMN, "the predictors of the Cox model; by default all")
    select: bool = setting(False, SWITCH, "let the lasso choose among the Cox model's predictors")
    strata: tuple[str, ...] = setting((), COLUMN, "predictors to stratify the Cox model by")
    splines: tuple[str, ...] = setting((), COLUMN, "numbers whose hazard ratio may curve")
    interactions: tuple[tuple[str, str], ...] = setting((), PAIR, "two predictors whose effects depend on each other")
    model_cuts: dict[str, tuple[float, ...]] = setting({}, MODEL_CUTS, "numbers that enter the Cox model as ranges")
    time_ratios: bool = setting(False, SWITCH, "give time ratios too, from accelerated failure time models")
    per: dict[str, float] = setting({}, UNITS, "the unit of a number's hazard ratio")
    complete_cases: bool = setting(False, SWITCH, "leave patients with gaps out of the Cox model; do not impute")

    # Subgroups and treatments
    subgroups: tuple[str, ...] = setting((), COLUMN, "predictors to repeat the groups' comparison within")
    subgroup_cuts: dict[str, float] = setting(
        {}, SUBGROUP_CUTS, "where to cut a number for subgroups; by default its median"
    )
    treated: str | None = setting(None, ARM, "the treated group, in subgroups and treatments; by default the last")
    against: str | None = setting(None, ARM, "the group that it is compared with; by default the first")
    decided: str | None = setting(
        None,
        one_of(("start", "date", "unknown"))._replace(tied_to="grouping"),
        "compare --group as a treatment that was decided at time zero, on a date (see --during), or on no known date",
    )
    weighting: str = setting("overlap", one_of(("overlap", "matching", "inverse")), "how treatments are made alike")
    confounders: tuple[str, ...] = setting((), COLUMN, "what treatments are adjusted for; by default all predictors")

    # The forest
    recipe: str = setting("default", one_of(RECIPES), "which forest")
    n_trees: int | None = setting(None, whole(20, MAX_TREES), "default 100 to 500, by the cohort's size")
    effects: tuple[str, ...] = setting((), COLUMN, "whose effects the forest draws; by default those that matter")

    # Accuracy
    horizon: float | None = setting(None, TIME, "the time up to which predictions are scored")
    calibration_time: float | None = setting(None, TIME, "the time at which predicted risks are validated")
    risk_column: str | None = setting(None, RISKS, "your own predicted risks by --calibration-time, to validate")
    test_set: str | None = setting(None, TEXT, "the one value of the --split column whose patients are scored")
    score_by: str | None = setting(None, COLUMN, "a predictor within whose groups to validate")
    recalibrate: bool = setting(False, SWITCH, "predict with, and save, the model recalibrated to the new patients")
    marker: str | None = setting(None, COLUMN, "a predictor whose worth to judge, beside the rest of the Cox model")
    threshold: float | None = setting(None, NUMBER._replace(tied_to="clock"), "the risk to treat above, for --marker")
    find_cut: bool = setting(False, SWITCH, "find the marker's best cut-point too")
    compare_random_forest: bool = setting(False, SWITCH, "score scikit-survival's forest too")

    # Predicting
    predict_with: str = setting("forest", one_of(MODELS), "the model that heads the scores, predicts and is saved")
    time_zero: str | None = setting(None, TEXT._replace(tied_to="clock"), "what follow-up counts from, as in 'surgery'")
    score_matches: bool = setting(False, SWITCH, "also score new patients who seem to be in the cohort")
    new_file_choices: dict[str, Any] = setting({}, KEYWORDS, "keywords of load_new_patients")

    # Outliers
    n_bootstrap: int | None = setting(None, whole(20, MAX_BOOTSTRAP), "DBHT's samples a side; default 200 to 1000")
    allowed_ranges: dict[str, tuple[float | None, float | None]] = setting(
        {}, RANGES, "values outside these look wrong, and those inside do not; either limit may be left out"
    )

    # The paper
    paper: str | None = setting(None, one_of(PAPERS), "the kind of paper to write; by default the full report")
    paper_variable: str | None = setting(None, COLUMN, "the paper's main variable; by default --group")
    contents: tuple[PaperItem, ...] | None = setting(None, ITEMS, "the paper's results; by default those of its kind")

    # Everything
    seed: int = setting(0, whole(0, MAX_SEED), "default 0")
    apply_exclusions: bool = setting(True, SWITCH, "leave excluded patients out of curves and models (the default)")
    shown_unit: str | None = setting(None, one_of(DAYS_IN), "the unit to show times in")
    axis_end: float | None = setting(None, TIME, "where time axes stop")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            try:
                object.__setattr__(self, name, _checked(name, value))
            except (AttributeError, TypeError, ValueError):
                raise InputError(f"The setting {name} must be {KINDS[name].wanted}.") from None

    @property
    def changed(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != DEFAULTS[name]}

    @property
    def is_randomised(self) -> bool:
        """The groups of a trial's paper were, if they are its main variable."""
        return self.randomised or (self.paper == "trial" and self.paper_variable in (None, self.group))

    def label_of(self, group: str) -> str:
        return self.group_labels.get(group) or group


KINDS: dict[str, Kind] = {each.name: each.metadata["kind"] for each in fields(Settings)}


def parsed(words: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from the words of their flags, which is also how formats 1 and 2 stored them."""
    values = dict(words)
    for name in words:
        kind = KINDS[name]
        try:
            if kind.parse:
                values[name] = kind.parse(words[name])
                Settings(**{name: values[name]})
        except ValueError:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} takes {kind.flag['metavar']}, and must come to {kind.wanted}.") from None
    return values


def _checked(name: str, given: Any) -> Any:
    """A copy of the value in the setting's own type. Passing through JSON makes NumPy's values plain and finite."""
    plain = json.loads(json.dumps(given, allow_nan=False, default=lambda value: np.asarray(value).tolist()))
    if name == "contents" and plain:
        plain = [_checked_item(PaperItem(*item))._asdict() for item in plain]
    value = from_json(Settings.__annotations__[name], plain)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
    if value is not None and not all(map(KINDS[name].accepts, items)):
        raise ValueError(name)
    return value


def _checked_item(item: PaperItem) -> PaperItem:
    settings = Settings(**item.settings)
    return item._replace(settings={name: getattr(settings, name) for name in item.settings})


DEFAULTS = vars(Settings())
