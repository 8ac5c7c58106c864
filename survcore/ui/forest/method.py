"""A picture of how the forest works."""

import streamlit as st

from survcore.analysis import Analysis
from survcore.figures.effects import first_split_figure
from survcore.forest.illustration import DRAWN_DIPOLES, first_split
from survcore.ui import widgets
from survcore.ui.state import widget_key
from survcore.ui.text import alert, aside, finding


def show_first_split(analysis: Analysis) -> None:
    cohort, seed = analysis.analysed, analysis.settings.seed
    finding("A tree draws a line that parts patients with unlike outcomes, then does so again on each side.")
    numbers_first = [*cohort.X.select_dtypes(float), *cohort.X.select_dtypes(exclude=float)]
    names = st.multiselect(
        "Two predictors", cohort.X.columns, numbers_first[:2], max_selections=2, key=widget_key("plane"),
        persist_state="session",
    )  # fmt: skip
    if len(names) < 2:
        alert("Choose two predictors to see the picture.")
        return
    split = analysis.result("first split", lambda *_: first_split(cohort.X[names], cohort.y, seed)).get()
    widgets.chart(first_split_figure(split), "first-split")
    aside(
        "Each dot is a patient. Blue joins two whose events came close together, and orange two whose outcomes were "
        f"far apart; {DRAWN_DIPOLES} of each are drawn. Such pairs are called dipoles (pure and mixed), and give the "
        "forest its name. Green is the first split of a published tree on these two predictors. A patient's curve "
        "pools the follow-up of those who share their final regions, over all trees."
    )
    if analysis.settings.recipe == "default":
        aside(
            "The default forest also fits a Cox model with curved effects, grows half of its trees on what that model "
            "misses, and lets patients who were left out decide how much each part counts."
        )
