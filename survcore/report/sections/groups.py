"""Curves by group, and the baseline table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.wording import count, p_clause, p_value, with_limits
from survcore.describe import rmst
from survcore.describe.censoring import with_anniversary
from survcore.describe.groups import Arm, Comparison, first_start
from survcore.describe.table_one import HIDDEN, MAX_PREDICTORS, baseline_table
from survcore.figures.curves import CurveStyle, survival_figure
from survcore.regression.hazard_ratios import ratio_text
from survcore.report.blocks import Block, Chart, Method, Request, Table, Text
from survcore.report.sections import curves as shared

HEADERS = ["Groups", "Measure", "Estimate", "Lower limit", "Upper limit", "p"]

Rows = list[tuple]  # under HEADERS, and then the estimate in words
GRAY = (
    "Gray RJ. A class of K-sample tests for comparing the cumulative incidence of a competing risk. "
    "Ann Stat 1988;16:1141-54."
)


def differences(analysis: Analysis, found: Comparison, arms: list[Arm]) -> list[Block]:
    """Each group against the reference; a group alone has its restricted mean. `arms` have the user's names."""
    rising, scale = arms[0].outcome.competing is not None, analysis.time_scale
    names = {own.name: arm.name for own, arm in zip(found.arms, arms, strict=True)}
    ratios = [
        ("Cause-specific hazard ratio" if rising else "Hazard ratio", found.ratios, analysis.settings.curves_from or 0),
        ("Fine-Gray hazard ratio", found.fine_gray, found.fine_gray.start if found.fine_gray else 0),
    ]
    rows: Rows = []
    for measure, model, start in ratios:
        if model is not None:
            pairs = [f"{names[row.level]} against {names[row.reference]}" for row in model.rows]
            numbers = model.table[["hazard_ratio", "lower", "upper", "p"]].to_numpy()
            cells = zip(pairs, numbers, ratio_text(model.table), strict=True)
            rows += [(pair, measure + scale.condition(start), *values, text) for pair, values, text in cells]
    time, notes = _time(analysis, arms)
    if time > first_start(arms):
        rows += _at_time(analysis, arms, found.reference, time)
    if not rows:
        return []
    table = pd.DataFrame(rows, columns=[*HEADERS, "Estimate (95% limits)"])
    shown = table[["Measure", "Groups", "Estimate (95% limits)"]].assign(p=table["p"].map(p_value))
    shown["Measure"] = shown["Measure"].mask(shown["Measure"].duplicated(), "")
    meaning = (
        "Time lost is the area under the risk curve: the mean time, within that period, that comes after the event."
        if rising
        else "The restricted mean is the area under the curve: the mean time free of the event within that period."
    )
    return [
        Text("How far apart are the groups?" if len(arms) > 1 else "Restricted mean", "heading"),
        Table("Differences between groups", shown, table[HEADERS]),
        Text(meaning + " A dash is a time outside a small group's follow-up." * ("–" in table.iloc[:, -1].tolist())),
        *notes,
        *_changing(found),
    ]


def _time(analysis: Analysis, arms: list[Arm]) -> tuple[float, list[Block]]:
    """The chosen time, or the last tabulated one at which the curves are known."""
    start, chosen, scale = first_start(arms), analysis.settings.compare_at, analysis.time_scale
    ends = sorted(arm.band.end for arm in arms)
    end = min(rmst.common_end(arms), ends[-1])
    if chosen is not None and start < chosen <= end:
        return min(with_anniversary(analysis.analysed, chosen), end), []
    times = steps.tabulated_times(analysis, start)
    times = times[(start < times) & (times <= end)]
    # Where the only other group is a small one, a time that it reaches is better than no comparison.
    usual = max(times[times <= ends[-2:][0]], default=max(times, default=end))
    if chosen is None:
        return usual, []
    span = f"from {scale.format(start)} to {scale.format(end)}" if start else f"until {scale.format(end)}"
    return usual, [Text(f"{scale.format(chosen)} was not used: all groups are followed only {span}.", "info")]


def _at_time(analysis: Analysis, arms: list[Arm], reference: int, time: float) -> Rows:
    scale, rising = analysis.time_scale, arms[0].outcome.competing is not None
    survival, means = (rmst.compare_at(arms, time, by_area, reference) for by_area in (False, True))
    at, groups = scale.format(time), [arm.name for arm in arms]
    pairs = [f"{name} against {groups[reference]}" for place, name in enumerate(groups) if place != reference]
    names = f"survival at {at}", f"Restricted mean to {at}", "restricted mean"
    tables = [survival.differences, means.table.assign(p=np.nan), means.differences]
    if rising:
        names = f"risk by {at}", f"Time lost by {at}", "time lost"
        tables = [_complement(table, whole) for table, whole in zip(tables, (0, time, 0), strict=True)]
    decimals = max(0, 3 - int(np.floor(np.log10(scale.show(time)))) - 1)
    parts = [
        (f"Difference in {names[0]} (% points)", pairs, 100, 1),
        (f"{names[1]} ({scale.name})", groups, scale.factor, decimals),
        (f"Difference in {names[2]} ({scale.name})", pairs, scale.factor, decimals),
    ]
    rows: Rows = []
    for (measure, labels, factor, places), table in zip(parts, tables, strict=True):
        numbers = factor * table.iloc[:, [0, 2, 3]].to_numpy()
        for label, values, p, start in zip(labels, numbers, table["p"], table["start"], strict=True):
            words = with_limits(values[0], values[1], values[2], f",.{places}f")
            rows.append((label, measure + scale.condition(start), *values, p, words))
    return rows


def _complement(table: pd.DataFrame, whole: float) -> pd.DataFrame:
    flipped = {table.columns[0]: whole - table.iloc[:, 0], "lower": whole - table["upper"]}
    return table.assign(**flipped, upper=whole - table["lower"])


def _changing(found: Comparison) -> list[Block]:
    if found.ratios is None or not found.ratios.changing:
        return []
    return [
        Text(
            f"The hazard ratio changes over time ({p_clause(found.ratios.ph_p)}), so it is an average over follow-up. "
            "The differences do not assume a constant ratio.",
            "info",
        )
    ]


def curves(analysis: Analysis, found: Comparison) -> list[Block]:
    cohort = analysis.analysed
    arms, rising = _labelled(analysis, found.arms), cohort.outcome.competing is not None
    if not arms:
        return [Text(_verdict(analysis, found, arms), "finding"), *left_out(found), *_tests(found, rising)]
    what = "Absolute risk" if rising else "Survival"
    style = shared.curve_style(cohort, analysis.settings)._replace(caption=_caption(found, rising))
    return [
        Text(_verdict(analysis, found, arms), "finding"),
        *_figure_and_table(analysis, found._replace(arms=arms), style, "curves-by-group", what),
        *differences(analysis, found, arms),
        *_tests(found, rising),
    ]


def _figure_and_table(analysis: Analysis, found: Comparison, style: CurveStyle, name: str, what: str) -> list[Block]:
    arms, scale, settings = found.arms, analysis.time_scale, analysis.settings
    times = steps.tabulated_times(analysis, first_start(arms))
    figure = survival_figure(arms, scale, style._replace(legend_title=found.predictor))
    return [
        *shared.late_entry_note(arms, scale, settings.curves_from),
        Chart(name, figure, f"{what} by {found.predictor}"),
        *left_out(found),
        shared.survival_table(f"{what} by group", arms, times, scale),
        Text("Brackets hold 95% limits. A dash is a time outside that group's follow-up. Nothing is adjusted for."),
        *shared.median_notes(arms, scale),
        *shared.ignored_times_note(settings.survival_times, times, scale),
    ]


def _labelled(analysis: Analysis, arms: list[Arm]) -> list[Arm]:
    labels = [analysis.settings.label_of(arm.name) for arm in arms]
    # Two groups of one name could not be told apart.
    return [arm._replace(name=new) if labels.count(new) == 1 else arm for arm, new in zip(arms, labels, strict=True)]


def _only_ratio(found: Comparison, rising: bool) -> str:
    """The ratio of two groups in words; "" if there are more, or it is not estimable."""
    model = found.fine_gray if rising else found.ratios
    if model is None or len(found.arms) != 2 or found.n_hidden or model.table["reason"].iloc[0]:
        return ""
    return ratio_text(model.table)[0]


def _verdict(analysis: Analysis, found: Comparison, arms: list[Arm]) -> str:
    cohort = analysis.analysed
    rising = cohort.outcome.competing is not None
    free = "" if cohort.endpoint in ("death", "event") else f" free of {cohort.endpoint}"
    subject = f"The risk of {shared.event_name(cohort)}" if rising else f"Survival{free}"
    test = found.gray if rising else found.test
    if test is None:
        why = "no event happened while two groups were followed"
        if len(arms) + found.n_hidden == 1:
            why = "there is only one group"
        elif found.test and len({arm.band.start for arm in arms}) > 1:
            why = "the curves start at different times"
        return f"{subject} cannot be compared by {found.predictor}, because {why}."
    evidence = f"Gray's test {p_clause(test.p)}" if rising else f"log-rank {p_clause(test.p)}"
    if len(arms) == 2 and not found.n_hidden:
        base, other = arms[found.reference], arms[1 - found.reference]
        if ratio := _only_ratio(found, rising):
            evidence = f"{'Fine-Gray ' * rising}hazard ratio {ratio} for {other.name} against {base.name}, {evidence}"
        elif spared := [arm.name for arm in arms if not arm.outcome.event.any()]:
            evidence = f"no events in {spared[0]}, {evidence}"
    elif found.trend:
        evidence += f", and for trend {p_clause(found.trend.p)}"
    given = analysis.time_scale.condition(first_start(arms) if rising and arms else analysis.settings.curves_from or 0)
    if found.disputed:
        return f"{subject} may differ by {found.predictor}{given}, but the tests disagree: {evidence}."
    verb = "differs" if test.p < 0.05 else "does not clearly differ"
    return f"{subject} {verb} by {found.predictor}{given}: {evidence}."


def _caption(found: Comparison, rising: bool) -> tuple[str, ...]:
    ratio, test = _only_ratio(found, rising), found.gray if rising else found.test
    name = "Gray's test" if rising else "Log-rank"
    lines = [f"{'Fine-Gray hazard' if rising else 'Hazard'} ratio {ratio}"] * bool(ratio)
    return (*lines, *([f"{name} {p_clause(test.p)}"] if test else []))


def _tests(found: Comparison, rising: bool) -> list[Block]:
    tests = {
        "Log-rank, of the cause-specific hazard" if rising else "Log-rank": found.test,
        "Gray's, of the absolute risk": found.gray,
        "Gray's, of the competing event's risk": found.gray_competing,
        "Trend across the groups": found.trend,
    }
    rows = [(found.predictor, name, *test) for name, test in tests.items() if test]
    exact = pd.DataFrame(rows, columns=["Groups by", "Test", "Chi-squared", "Degrees of freedom", "p"])
    words = "; ".join(f"{name}: χ² = {chi:.1f}, {degrees} df, {p_clause(p)}" for _, name, chi, degrees, p in rows)
    if rising and found.gray and len({arm.band.start for arm in found.arms}) > 1:
        words += ". Gray's tests leave out a group whose curve starts later"
    return [Text(f"{words}."), Table("Tests between groups", pd.DataFrame(), exact)] if rows else []


def left_out(found: Comparison) -> list[Block]:
    blocks: list[Block] = []
    if found.n_missing:
        blocks.append(Text(f"Left out for having no value of {found.predictor}: {count(found.n_missing, 'patient')}."))
    if found.n_hidden:
        lone = "" if found.arms else " Nor is the group beside them, which would give them away by subtraction."
        blocks.append(
            Text(
                f"Groups of under {SMALLEST_SHARED} patients are in the tests, but are not shown, so that nobody can "
                f"be recognised.{lone} The dashboard and the workbook show them."
            )
        )
    return blocks


def competing_events(analysis: Analysis, found: Comparison) -> list[Block]:
    cohort = analysis.analysed
    arms, test = [arm.swapped() for arm in _labelled(analysis, found.arms)], found.gray_competing
    name = shared.competing_name(cohort)
    verdict = "cannot be compared" if test is None else "differs" if test.p < 0.05 else "does not clearly differ"
    evidence = f"Gray's test {p_clause(test.p)}" if test else ""
    style = shared.curve_style(cohort, analysis.settings)
    style = style._replace(curve_label=f"Risk of {name}", caption=(evidence,) * bool(test))
    return [
        Text(f"The risk of {name} {verdict} by {found.predictor}{': ' * bool(test)}{evidence}.", "finding"),
        *_figure_and_table(analysis, found._replace(arms=arms), style, "competing-by-group", "Competing risk"),
        Text(f"Here the event is {name}, and {shared.event_name(cohort)} competes with it."),
    ]


def baseline(analysis: Analysis, found: Comparison, table: pd.DataFrame) -> list[Block]:
    cohort, first = analysis.analysed, 2 + (len(found.arms) > 1)
    headers = [f"{arm.name} (n = {len(arm.rows):,})" for arm in _labelled(analysis, found.arms)]
    table = table.rename(columns=dict(zip(table.columns[first:], headers, strict=False)))
    if table.empty:
        return [Text(f"There is no predictor to tabulate besides {found.predictor}.", "info")]
    cut = f" Only the first {MAX_PREDICTORS} predictors are listed." if cohort.X.shape[1] > MAX_PREDICTORS + 1 else ""
    difference = (
        " A standardised difference is the gap between groups in standard deviations; under 0.1 is usually called "
        "balanced, though small groups often exceed that by chance."
    ) * (len(found.arms) > 1)
    stated = table.iloc[:, -1][table["Predictor"] != ""] if len(found.arms) > 1 else pd.Series()
    apart = pd.to_numeric(stated, errors="coerce")
    finding = f"Patients at the start, by {found.predictor}."
    if apart.count() > 1:
        among = ", of those with a figure below," if cut or apart.hasnans else ""
        finding = (
            f"The predictor in which the groups by {found.predictor} differed most at the start{among} was "
            f"{table['Predictor'][apart.idxmax()]} (standardised difference {apart.max():.2f})."
        )
    difference += " A dash stands where groups do not overlap, or have too few values." * apart.hasnans
    if table.iloc[:, 2:].stack().str.match(f"{HIDDEN}|mean").any():
        cut += (
            f" Counts under {SMALLEST_SHARED} are hidden, with any that would give them by subtraction, and a small "
            "group has its mean in place of quartiles. The dashboard and the workbook have them all."
        )
    return [
        Text(finding, "finding"),
        Table("Baseline", table),
        Text(f"Shares are of those with a value.{difference}{cut}"),
        *left_out(found),
    ]


def chapter(request: Request) -> Iterator[Block]:
    analysis, cohort = request.analysis, request.shown(request.cohort)
    found = request.shown(steps.comparison(analysis).get())
    yield from curves(analysis, found)
    if found.arms:
        if cohort.outcome.competing is not None:
            yield Text("The competing event", "heading")
            yield from competing_events(analysis, found)
        yield Text("Baseline table", "heading")
        yield from baseline(analysis, found, baseline_table(cohort.X, found, request.shown))
    trend = ", with a test for trend" * bool(found.trend)
    if found.gray:
        yield Method(f"Absolute risks were compared between groups by Gray's test {{}}{trend}.", (GRAY,))
    elif found.test:
        yield Method(f"Groups were compared by the log-rank test{trend}, and by restricted mean survival.")
