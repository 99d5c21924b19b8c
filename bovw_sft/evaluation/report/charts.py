"""Small charts in one style, as pictures for a page."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bovw_sft.evaluation.report.page import Html, image, tag

_BLUE, _ORANGE, _GREY = "#1d5fa8", "#e07000", "#566171"
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e8ebf0",
    "font.size": 8.5,
    "text.parse_math": False,
    "svg.hashsalt": "",  # the same figures give the same file
}
Point = tuple[float, float]


class Charts:
    """A row of charts, each added by one call."""

    def __init__(self, width_in: float = 3.6) -> None:
        self._width_in = width_in
        self._pictures: list[Html] = []

    def html(self) -> Html:
        return tag("div", *self._pictures, class_="charts")

    def curve(
        self, title: str, labels: tuple[str, str], points: Sequence[Point], marked: Point | None, log: bool
    ) -> None:
        """A line through shares in percent, and the point at which the index works. `log` stretches x near zero."""
        x, y = np.array(points, float).reshape(-1, 2).T
        with self._axes(title, *labels) as axes:
            axes.plot(x, y, color=_BLUE, marker="." * (len(x) < 20), clip_on=False, label="one cut-off for all objects")
            if marked:
                axes.plot(*marked, "o", color=_ORANGE, clip_on=False, label="the index's own thresholds")
            if log:
                least = 10 ** np.floor(np.log10(x[x > 0].min(initial=1)))
                axes.set_xscale("symlog", linthresh=least, linscale=0.5)
                axes.xaxis.set_major_formatter("{x:g}")
            axes.set_xlim(0, 100)
            lowest = min(y.min(initial=90), marked[1] if marked else 90)
            axes.set_ylim(0 if log else max(lowest - 5, 0), 100)
            axes.legend(loc="lower right" if log else "lower left", frameon=False)

    def bands(self, title: str, names: Sequence[str], shares: Sequence[tuple[float, float, float]]) -> None:
        """Recall in percent, with the ends of its interval, in each named band."""
        share, low, high = np.array(shares).T
        with self._axes(title, "", "Recall, %") as axes:
            axes.errorbar(
                range(len(names)), share, [share - low, high - share], fmt="o-", color=_BLUE, ecolor="#9db8d8"
            )
            axes.set_xticks(range(len(names)), names, fontsize=7)
            axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(-3, 103))

    def histogram(self, title: str, labels: tuple[str, str], values: Sequence[float], top: float = 100.0) -> None:
        """Values from 0 to `top`. Larger ones count in the last bar."""
        with self._axes(title, *labels) as axes:
            counts, _, bars = axes.hist(
                np.minimum(values, top), np.linspace(0, top, 11).tolist(), color=_BLUE, rwidth=0.92
            )
            axes.bar_label(bars, [f"{it:.0f}" if it else "" for it in counts], color=_GREY, fontsize=7)  # type: ignore[arg-type]
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.margins(x=0.01, y=0.1)

    @contextmanager
    def _axes(self, title: str, x_label: str, y_label: str) -> Iterator[Axes]:
        with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
            figure = Figure((self._width_in, 2.9), layout="constrained")
            axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
            axes.set_title(title, loc="left", fontsize=9.5, fontweight="bold", pad=10)
            yield axes
            picture = io.BytesIO()
            figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
        self._pictures.append(image(picture.getvalue(), "svg+xml", title))
