"""Why a patient has the risk that a model gives them."""

from survcore.explanation.explainer import Explainer, Explanation

__all__ = ["Explainer", "Explanation"]
