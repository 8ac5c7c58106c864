"""Whether hazard ratios change over time, and how."""

import numpy as np
import pandas as pd

from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import listing, p_clause, p_value
from survcore.figures.ratios import over_time_figure
from survcore.regression.hazard_ratios import HazardRatios, ratio_text
from survcore.report.blocks import Block, Chart, Table, Text
from survcore.report.sections.ratio_rows import HEADERS, comparisons, row_names

MAX_CHANGING, MAX_LINES = 4, 6  # predictors drawn over time, and levels of each


def proportional_hazards(found: HazardRatios) -> list[Block]:
    if not found.changing:
        return [] if np.isnan(found.ph_p) else [Text(finding(found).text)]
    return [
        Text(
            f"Hazards are not proportional, most clearly for {listing(found.changing)}. Read such a ratio as an "
            "average over follow-up, see its effect over time, or stratify by that predictor.",
            "warning",
        )
    ]


def finding(found: HazardRatios) -> Text:
    if found.changing:
        return Text(f"Effects change over time, most clearly for {listing(found.changing)}.", "finding")
    if np.isnan(found.ph_p):
        return Text("These events cannot show whether an effect changes over time.", "finding")
    p, curves = (found.curved or found).ph_p, f", with a curve for {listing(found.bending)}" if found.curved else ""
    doubt = ", but the change is slight or rests on few events" if p < 0.05 else ""
    return Text(
        f"There is no clear sign that effects change over time{curves} (global {p_clause(p)}{doubt}).", "finding"
    )


def table(found: HazardRatios) -> Table:
    """A bend that is not allowed for looks like a change over time, so these are the tests with the curves."""
    found = found.curved or found
    by_predictor = found.table.groupby("predictor", sort=False)["ph_p"].first()
    exact = pd.concat([by_predictor, pd.Series({"All together": found.ph_p})])
    exact = exact.rename_axis("Predictor").reset_index(name="p for a change over time")
    return Table("Proportional hazards", exact.assign(**{exact.columns[1]: exact.iloc[:, 1].map(p_value)}), exact)


def by_period(found: HazardRatios, periods: pd.DataFrame, scale: TimeScale) -> list[Block]:
    names = found.changing[:MAX_CHANGING]
    periods = periods[periods["predictor"].isin(names) & periods.index.isin(found.table.index)]
    periods = periods.assign(name=row_names(found), comparison=comparisons(found)).sort_index(kind="stable")
    blocks: list[Block] = []
    for place, name in enumerate(names):
        own = periods[periods["predictor"] == name]
        own = own.loc[own.index.unique()[:MAX_LINES]]
        if own["p"].notna().any():
            figure = over_time_figure(own, own["name"], scale)
            blocks.append(Chart(f"over-time-{place}", figure, f"Hazard ratio of {name} over time"))
    first = pd.DataFrame({"Predictor": periods["predictor"], "Comparison": periods["comparison"]})
    start, end = scale.show(periods[["start", "end"]].to_numpy().T)
    spans = periods["start"].map(scale.number).to_numpy() + " to " + periods["end"].map(scale.number).to_numpy()
    shown = first.assign(**{f"Period ({scale.name})": spans, "Hazard ratio (95% limits)": ratio_text(periods)})
    exact = first.assign(**{f"From ({scale.name})": start, f"To ({scale.name})": end})
    exact[list(HEADERS.values())] = periods[list(HEADERS)].to_numpy()
    empty = " A ratio is not estimable if a group had no events then." * bool(periods["p"].isna().any())
    return [
        *blocks,
        Text(f"The same model, fitted to each period alone. Periods have about equal numbers of events.{empty}"),
        Table("Hazard ratios over time", shown, exact),
    ]
