from survcore.importer.samples import SAMPLES
from tests.browser.test_describe import choose


def test_an_interaction_time_ratios_and_the_lasso_follow_the_controls(visit):
    visitor = visit(height=720)
    visitor.upload(SAMPLES["gbsg2"].path)
    visitor.go("Hazard ratios")
    visitor.sees("per 100")
    visitor.main.get_by_text("Predictors, strata").click()
    choose(visitor, "Interactions", "Menopause × Hormone therapy")
    visitor.sees("Yes vs No, if Menopause = Pre")

    visitor.tab("Equation")
    visitor.sees("(Hormone therapy is Yes)")
    visitor.tab("Over time")
    visitor.main.get_by_text("Time ratios (accelerated").click()
    visitor.sees("Time ratios from a log-normal")

    visitor.tab("Ratios")
    visitor.main.get_by_text("Let the lasso select").click()
    visitor.sees("The lasso kept")
    visitor.tab("Each alone")
    visitor.sees("False discovery rate")
