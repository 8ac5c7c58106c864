"""Groups compared: their curves, differences and tests, and the baseline table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.analysis import steps
from survcore.cohort import Cohort
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.wording import count, listing, p_clause, p_value, with_limits
from survcore.describe import rmst
from survcore.describe.censoring import with_anniversary
from survcore.describe.grouping import is_cut
from survcore.describe.groups import EVERYONE, Arm, Comparison, Members, first_start, mean_events, pairwise_tests
from survcore.describe.table_one import BALANCED, HIDDEN, MAX_PREDICTORS, TableOne
from survcore.regression.hazard_ratios import ratio_text
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text, catalogued, narrow, sentences
from survcore.report.sections import curves as shared

GROUPING = ("group", "cut_points", "group_labels")
ESTIMATE = "Estimate (95% limits)"
GRAY = Method(
    "Absolute risks were compared between groups by Gray's test {}.",
    (
        "Gray RJ. A class of K-sample tests for comparing the cumulative incidence of a competing risk. "
        "Ann Stat 1988;16:1141-54.",
    ),
)
SIMON_MAKUCH = Method(
    "Patients counted as exposed only from the time of exposure, in the curves {} and in the test and hazard ratio.",
    (
        "Simon R, Makuch RW. A non-parametric graphical representation of the relationship between survival and the "
        "occurrence of an event. Stat Med 1984;3:35-44.",
    ),
)


def shown_groups(request: Request, found: Comparison | None = None) -> Comparison:
    """What may be shown of these groups, by default of the analysis's, under the user's names."""
    found = request.shown(found or steps.comparison(request.analysis).get())
    labels = [request.analysis.settings.label_of(arm.name) for arm in found.arms]
    if len(set(labels)) < len(labels):  # two groups of one name could not be told apart
        return found
    return found._replace(arms=[arm._replace(name=label) for arm, label in zip(found.arms, labels, strict=True)])


def statistics(request: Request, found: Comparison) -> list[str]:
    """The hazard ratio of two groups, if there is one, and then the test, if there is one."""
    ratio, test = ("Fine-Gray hazard", "Gray's test") if request.cohort.n_competing else ("Hazard", "Log-rank")
    words = [] if found.ratio is None else [f"{ratio} ratio {ratio_text(found.ratio)[0]}"]
    return [*words, f"{test} {p_clause(found.test.p)}"] if found.test else words


def _verdict(request: Request, found: Comparison, subject: str) -> str:
    """The finding. Where the ratio or the trend says otherwise than the test, it says so."""
    arms, test = found.arms, found.test
    if test is None:
        return (
            f"{subject} cannot be compared by {found.predictor}. That needs two groups whose curves start together, "
            "and an event while both are followed."
        )
    evidence = [words.replace("Hazard", "hazard").replace("Log", "log") for words in statistics(request, found)]
    disputed = False
    if found.ratio is not None:
        evidence[0] += f" for {arms[1 - found.reference].name} against {arms[found.reference].name}"
        disputed = (test.p < 0.05) != (found.ratio["p"].item() < 0.05)
    elif found.trend:
        evidence.append(f"and for trend {p_clause(found.trend.p)}")
        disputed = found.trend.p < 0.05 <= test.p
    elif spared := [arm.name for arm in arms if not arm.outcome.event.any()]:
        evidence.insert(0, f"no events in {listing(spared)}")
    start = first_start(arms) if request.cohort.n_competing and arms else request.analysis.settings.curves_from
    by = f"by {found.predictor}{request.scale.condition(start or 0)}"
    verdict = f"differs {by}" if test.p < 0.05 else f"does not clearly differ {by}"
    if disputed:
        verdict = f"may differ {by}, but the tests disagree"
    return f"{subject} {verdict}: {', '.join(evidence)}."


def _left_out(found: Comparison) -> str:
    missing = f"Left out for having no value of {found.predictor}: {count(found.n_missing, 'patient')}"
    hidden = (
        f"Groups of under {SMALLEST_SHARED} patients are in the tests, but are not shown, nor is a lone group that "
        "would give them away by subtraction. The dashboard and the workbook show them"
    )
    return sentences(missing if found.n_missing else "", hidden if found.n_hidden else "")


def _curves(request: Request, found: Comparison, name: str, what: str, **style: str) -> Iterator[Block]:
    """The figure and the table of these groups."""
    arms, scale = found.arms, request.scale
    if not arms:
        yield Text(_left_out(found))
        return
    note = f"Nothing is adjusted for. {_left_out(found)}".strip()
    follow_up = []
    if found.predictor in request.cohort.during:
        note += f" A patient moves to the second group at {found.predictor}, and so may count in both (Simon-Makuch)."
        yield SIMON_MAKUCH
    else:
        follow_up = [steps.follow_up(request.analysis).get().median_follow_up(arm.rows) for arm in arms]
        yield shared.FOLLOW_UP
    title = f"{what} by {found.predictor}"
    yield from shared.late_entry_note(arms, scale, request.analysis.settings.curves_from)
    caption = statistics(request, found)
    yield from shared.curve_chart(
        request, arms, name, title, note, legend_title=found.predictor, caption=caption, **style
    )
    times = steps.tabulated_times(request.analysis, first_start(arms))
    yield shared.survival_table(f"{what} by group", arms, times, scale, follow_up)._replace(title=title)
    yield from shared.table_notes(request, arms, times)


def unlike_at_baseline(request: Request) -> str:
    """Unless the groups were randomised, a sentence on where they differ by more than chance would have it; or ""."""
    found = steps.comparison(request.analysis).get()
    if request.analysis.settings.is_randomised or found.predictor in request.cohort.during or len(found.arms) == 1:
        return ""
    table = request.get(steps.baseline(request.analysis))
    chance = 2 * np.sqrt(np.sum(1 / np.sort(table.sizes)[:2]))  # two standard errors, for the smallest groups
    apart = table.differences.sort_values(ascending=False)
    unlike = listing(apart.index[apart > max(BALANCED, chance)], 3)
    return unlike and f"The groups also differed at the start in {unlike}, so this comparison may be confounded"


@catalogued("curves", "Curves by group", (*GROUPING, *shared.DRAWING, "randomised"))
def curves(request: Request) -> Iterator[Block]:
    cohort = request.cohort
    found = shown_groups(request)
    if cohort.n_competing:
        subject, what, name, method = f"The risk of {shared.event_name(cohort)}", "Absolute risk", "Gray's", GRAY
    else:
        subject = "Survival" if cohort.endpoint in ("death", "event") else f"Survival free of {cohort.endpoint}"
        what, name, method = "Survival", "Log-rank", Method("Groups were compared by the log-rank test.")
    yield Text(sentences(_verdict(request, found, subject), unlike_at_baseline(request)), "finding")
    yield from _curves(request, found, "curves-by-group", what)
    tests = {
        name: found.test,
        "Trend across the groups": found.trend,
        "Log-rank, of the cause-specific hazard": found.cause_specific,
        "Gray's, of the competing event's risk": found.gray_competing,
    }
    if rows := [(name, *test) for name, test in tests.items() if test]:
        words = "; ".join(f"{name}: χ² = {chi:.1f}, {degrees} df, {p_clause(p)}" for name, chi, degrees, p in rows)
        late = found.cause_specific and len({arm.band.start for arm in found.arms}) > 1
        yield Text(sentences(words, "Gray's tests leave out a group whose curve starts later" if late else ""))
        exact = pd.DataFrame(rows, columns=["Test", "Chi-squared", "Degrees of freedom", "p"])
        yield from (Table("Tests between groups", pd.DataFrame(), exact), method)
    if not request.analysis.settings.cut_points and is_cut(cohort.X.get(found.predictor, pd.Series())):
        yield Method(f"{found.predictor} was cut at its median.")
    if found.trend:
        yield Method("Ordered groups also had a test for trend.")


@catalogued("competing", "The competing event", (*GROUPING, *shared.DRAWING))
def competing(request: Request) -> Iterator[Block]:
    if request.cohort.n_competing:
        found = shown_groups(request)
        arms = [arm.swapped() for arm in found.arms]
        found = found._replace(arms=arms, test=found.gray_competing, trend=None, fine_gray=None)
        name = shared.competing_name(request.cohort)
        yield Text(_verdict(request, found, f"The risk of {name}"), "finding")
        yield from _curves(request, found, "competing-by-group", "Competing risk", curve_label=f"Risk of {name}")
        yield from (Text(f"Here the event is {name}, and {shared.event_name(request.cohort)} competes with it."), GRAY)


def has_repeats(cohort: Cohort) -> bool:
    return cohort.intervals is not None and cohort.intervals.y["event"].sum() > cohort.n_events


@catalogued("repeated", "Repeated events", (*GROUPING, *shared.DRAWING))
def repeated(request: Request) -> Iterator[Block]:
    cohort, scale = request.cohort, request.scale
    if has_repeats(cohort) and (found := shown_groups(request)).arms:
        arms = [mean_events(cohort, arm) for arm in found.arms]
        title = f"Mean number of events, by {found.predictor}"
        note = "Every event counts, and limits allow for a patient's events going together"
        blocks = shared.curve_chart(
            request, arms, "mean-events", title, note, counted=True, curve_label="Events a patient"
        )
        yield from (block for block in blocks if isinstance(block, Chart))
        times = steps.tabulated_times(request.analysis, first_start(arms))
        rows = [
            {"Group": arm.name, "Events": arm.outcome.event.sum()}
            | {f"By {scale.format(time)}": with_limits(*arm.estimates(time), ".2f") for time in times}  # type: ignore[call-arg]
            for arm in arms
        ]
        yield Table("Mean number of events", narrow(rows), title=title, note=f"{note}. Brackets hold 95% limits.")
        yield Method("Repeated events were summarised by their mean cumulative number, with limits robust by patient.")


def comparing_time(request: Request, arms: list[Arm]) -> tuple[float, list[Block]]:
    """The chosen time, or else the last tabulated one that the curves reach; and a note if a choice is not used."""
    chosen, scale = request.analysis.settings.compare_at, request.scale
    start = first_start(arms)
    ends = sorted(arm.band.end for arm in arms)
    end = min(rmst.common_end(arms), ends[-1])
    if chosen and start < chosen <= end:
        return min(with_anniversary(request.cohort, chosen), end), []
    times = steps.tabulated_times(request.analysis, start)
    times = times[(start < times) & (times <= end)]
    # Where the only other group is a small one, a time that it reaches is better than no comparison.
    usual = max(times[times <= ends[-2:][0]], default=max(times, default=end))
    span = f"from {scale.format(start)} to {scale.format(end)}"
    return usual, [
        Text(f"{scale.format(chosen)} was not used: all groups are followed only {span}.", "info")
    ] if chosen else []


def difference_table(request: Request, found: Comparison, time: float, start: float | None) -> Table:
    """Each group's ratios, from `start`, and differences against the reference; and the restricted means."""
    scale, arms, label = request.scale, found.arms, request.analysis.settings.label_of
    rising = bool(request.cohort.n_competing)
    rows: list[tuple] = []
    for measure, model in [
        ("Cause-specific hazard ratio" if rising else "Hazard ratio", found.ratios),
        ("Fine-Gray hazard ratio", found.fine_gray),
    ]:
        if model:
            measure += scale.condition(model.start or start or 0)
            for row, words in zip(model.table.itertuples(), ratio_text(model.table), strict=True):
                pair = f"{label(row.level)} against {label(row.reference)}"
                rows.append((measure, pair, words, row.p, row.hazard_ratio, row.lower, row.upper))
    if time > first_start(arms):
        at = scale.format(time)
        means = rmst.compare_at(arms, time, True, found.reference, rising)
        shares = rmst.compare_at(arms, time, False, found.reference, rising)
        share, mean = (
            (f"risk by {at}", f"time lost by {at}") if rising else (f"survival at {at}", f"restricted mean to {at}")
        )
        places = max(0, 2 - int(np.floor(np.log10(scale.show(time)))))
        for measure, table, factor, decimals in [
            (f"Difference in {share} (% points)", shares.differences, 100, 1),
            (f"{mean.capitalize()} ({scale.name})", means.table.assign(p=np.nan), scale.factor, places),
            (f"Difference in {mean} ({scale.name})", means.differences, scale.factor, places),
        ]:
            for groups, row in table.iterrows():
                values = factor * row.iloc[[0, 2, 3]]
                words = with_limits(*values, f",.{decimals}f")  # type: ignore[call-arg]
                rows.append((measure + scale.condition(row.start), groups, words, row.p, *values))
    table = pd.DataFrame(rows, columns=["Measure", "Groups", ESTIMATE, "p", "Estimate", *shared.LIMITS[1:]])
    shown = table.iloc[:, :3].assign(p=table["p"].map(p_value))
    shown["Measure"] = shown["Measure"].mask(shown["Measure"].duplicated(), "")
    note = (
        "Time lost is the area under the risk curve: the mean time, within that period, that comes after the event."
        if rising
        else "The restricted mean is the area under the curve: the mean time free of the event within that period."
    )
    if found.ratios and found.ratios.changing:
        note += (
            f" The hazard ratio changes over time ({p_clause(found.ratios.ph_p)}), so it is an average over follow-up. "
            "The differences do not assume a constant ratio."
        )
    return Table("Differences between groups", shown, table.drop(columns=ESTIMATE), note=note)


@catalogued("differences", "Differences between groups", (*GROUPING, "compare_at", "curves_from", "survival_times"))
def differences(request: Request) -> Iterator[Block]:
    found = shown_groups(request)
    if found.arms:
        # No patient can be sure of following a Simon-Makuch curve, so those have only their ratio.
        time, notes = (0, []) if found.predictor in request.cohort.during else comparing_time(request, found.arms)
        table = difference_table(request, found, time, request.analysis.settings.curves_from)
        yield table._replace(title=f"Unadjusted differences by {found.predictor}", note=table.note if time else "")
        yield from notes
        if time:
            yield Method(f"Groups' curves were compared at {request.scale.format(time)}, and by the area under them.")


@catalogued("pairwise", "Each pair of groups", (*GROUPING, "curves_from"))
def pairwise(request: Request) -> Iterator[Block]:
    settings = request.analysis.settings
    found = steps.comparison(request.analysis).get()
    if len(found.arms) > 2:
        table = pairwise_tests(request.cohort.outcome, found.arms, settings.curves_from)
        names = {name: settings.label_of(name) for name in request.shown(found).members}
        table = table.assign(Group=table["Group"].map(names), Against=table["Against"].map(names))
        table = table.dropna(subset=["Group", "Against"])
        test = "Gray's" if request.cohort.n_competing else "Log-rank"
        title = f"{test} tests of each pair of groups by {found.predictor}"
        shown = table.iloc[:, :2].join(table.iloc[:, 2:].map(p_value))
        yield Table("Pairwise tests", shown, table, title=title, note="Holm's p allows for the number of pairs.")
        yield Method("Pairs of groups were tested one by one, with Holm's correction.")


def shown_baseline(request: Request, found: TableOne) -> TableOne:
    return replace(found, summaries={name: request.shown(summary) for name, summary in found.summaries.items()})


def baseline_note(table: pd.DataFrame) -> str:
    notes = ["Shares are of those with a value"]
    if "difference" in table.columns[-1]:
        notes.append(
            "A standardised difference is the gap between groups in standard deviations; under 0.1 is usually called "
            "balanced, though small groups often exceed that by chance. Any dash stands where groups do not overlap, "
            "or have too few values"
        )
    if table.iloc[:, 2:].stack().str.match(f"{HIDDEN}|mean").any():
        notes.append(
            f"Counts under {SMALLEST_SHARED} are hidden, with any that would give them by subtraction, and a small "
            "group has its mean in place of quartiles. The dashboard and the workbook have them all"
        )
    return sentences(*notes)


def _baseline(request: Request, members: Members, title: str, note: str = "") -> Iterator[Block]:
    found = shown_baseline(request, request.get(steps.baseline(request.analysis, members))) if members else None
    if not (found and found.summaries):
        yield Text("There is nothing else to tabulate.", "info")
        return
    apart = found.differences
    if apart.count() > 1:
        yield Text(
            f"Of the predictors with a figure below, the groups differed most at the start in {apart.idxmax()} "
            f"(standardised difference {apart.max():.2f}).",
            "finding",
        )
    cut = f"Only the first {MAX_PREDICTORS} predictors are listed" if len(apart) == MAX_PREDICTORS else ""
    weighted = "" if request.shown(request.cohort).weights is None else "Quartiles and shares take the sampling weights"
    yield Table("Baseline", found.table, title=title, note=sentences(baseline_note(found.table), weighted, cut, note))


@catalogued("baseline", "Baseline characteristics", (*GROUPING, "baseline_columns"), by_endpoint=False)
def baseline(request: Request) -> Iterable[Block]:
    found = shown_groups(request)
    return _baseline(request, found.members, f"Patients at the start, by {found.predictor}", _left_out(found))


@catalogued("patients", "The patients", ("baseline_columns",), by_endpoint=False)
def patients(request: Request) -> Iterable[Block]:
    return _baseline(request, {EVERYONE: np.arange(len(request.cohort))}, "Patients at the start")
