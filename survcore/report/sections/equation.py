"""The Cox model as an equation that a reader can apply."""

import numpy as np
import pandas as pd

from survcore.analysis.steps.describing import SideBySide
from survcore.cohort.time_scale import TimeScale
from survcore.cohort.wording import percent
from survcore.regression.ratios import NO_SHARED_TIME
from survcore.report.blocks import Block, Table, Text
from survcore.stats.risk_sets import curve_start


def equation(models: SideBySide, times: np.ndarray, scale: TimeScale) -> list[Block]:
    """With competing events only Fine and Gray's model gives an absolute risk from one equation."""
    found = models.fine_gray or models.adjusted
    sample, terms = found.sample, found.coefficients
    if sample.outcome.competing is not None and models.fine_gray is None:
        return [Text(NO_SHARED_TIME, "finding")]
    if found.table["p"].isna().all():
        return [Text("This model has no equation, since none of its ratios can be estimated.", "finding")]
    hidden = {(row.predictor, row.level) for row in sample.comparisons.rows}
    hidden -= {(row.predictor, row.level) for row in found.rows}
    terms = terms[[key not in hidden for key in zip(terms["predictor"], terms["level"], strict=True)]]
    references = found.table.groupby("predictor")["reference"].first()
    words = [
        f"{level}, against {centre:g}" if name in sample.comparisons.splines
        else f"if {level}, not {references[name]}" if level else f"× (value − {centre:g})"
        for name, level, centre in terms[["predictor", "level", "centre"]].to_numpy()
    ]  # fmt: skip
    exact = pd.DataFrame(
        {
            "Predictor": terms["predictor"],
            "Coefficient": terms["coefficient"],
            "Term": words,
            "Standard error": terms["se"],
        }
    )
    shown = exact.assign(**{name: exact[name].map(_digits) for name in ("Coefficient", "Standard error")})

    start = curve_start(sample.outcome)
    headers = [f"At {scale.format(time)}{scale.condition(start)}" for time in times]
    baseline = found.baseline_survival(times).set_axis(headers, axis=1).iloc[models.shown_strata]
    heading = "One minus baseline risk" if models.fine_gray else "Baseline survival"
    baseline = baseline.rename_axis(heading).reset_index()
    percents = baseline.assign(**{name: [percent(v, 2) for v in baseline[name]] for name in baseline.columns[1:]})
    what = "one minus their absolute risk, by Fine and Gray's model," if models.fine_gray else "their survival"
    caveats = [
        "A reference level adds nothing.",
        "For a curve, read its height from the natural cubic spline through its rows, straight beyond them."
        * bool(sample.comparisons.splines),
        "It does not serve a patient in a level that has no coefficient here."
        * bool(hidden or terms["se"].isna().any()),
        "Nothing is shrunk, so check it on other patients before it is used.",
    ]
    return [
        Text(f"Add up a patient's terms: {what} is then the baseline to the power of exp(sum).", "finding"),
        Table("Coefficients", shown, exact),
        Table("Baseline survival", percents, baseline),
        Text(" ".join(filter(None, caveats))),
    ]


def _digits(value: float) -> str:
    return "not estimable" if np.isnan(value) else f"{value:z.5g}"
