"""How a result shows itself in a notebook or at the prompt."""

from html import escape
from pkgutil import resolve_name
from typing import Any, ClassVar

MOST_ROWS = 20
_NUMBER = "{:.4g}".format


class Displayed:
    """A result that prints as its `heading` over its `table`. A dataclass of this kind needs `repr=False`."""

    @property
    def printed(self: Any) -> Any:
        """What is printed: the whole `table`, unless a result has a part that matters most."""
        return self.table

    def __repr__(self: Any) -> str:
        return f"{self.heading}\n{self.printed.to_string(max_rows=MOST_ROWS, max_cols=12, float_format=_NUMBER)}"

    def _repr_html_(self: Any) -> str:
        return f"<p>{escape(self.heading)}</p>{self.printed.to_html(max_rows=MOST_ROWS, float_format=_NUMBER)}"


class Plotted(Displayed):
    """A result whose page has a figure. `drawn_by` only names its function, since figures are a later layer."""

    drawn_by: ClassVar[str]  # such as "curves:kaplan_meier_plot", within survcore.figures

    def plot(self, **options: Any) -> Any:
        """The page's Plotly figure."""
        return resolve_name(f"survcore.figures.{self.drawn_by}")(self, **options)
