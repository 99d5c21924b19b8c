"""What a method achieved, and the tables that set methods side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from bovw_sft.evaluation.baselines.statistics import CONFIDENCE, Truth, margin, paired, precisions
from bovw_sft.evaluation.report.tables import Cell, Column, Table
from bovw_sft.experiments.retrieval import Scores

Figures = Mapping[str, Sequence[float]]  # by method: MeanAP, MedAP and, for the cases, R and seconds

READINGS = (
    "MeanAP and MedAP, in percent, are over the objects: how well each one's scores rank the pictures. That is the "
    "paper's reading. Those by query are over the pictures: how well each one's scores rank the objects."
)


@dataclass(frozen=True)
class Result:
    by_object: np.ndarray  # average precisions, in percent
    by_query: np.ndarray
    verified: float  # hypotheses a picture
    seconds: float  # of one core, a picture

    @classmethod
    def of(cls, scores: Scores, truth: Truth) -> "Result":
        measured = precisions(scores.values, truth)
        return cls(measured.by_object, measured.by_query, float(scores.verified.mean()), float(scores.seconds.mean()))

    def figures(self) -> list[float]:
        """In the order of `_FIGURES`."""
        mean, median = middles(self.by_object)
        return [mean, margin(self.by_object), median, *middles(self.by_query), self.verified, self.seconds]


@dataclass(frozen=True)
class Contest:
    """Two methods on the same objects and pictures."""

    where: str
    results: Mapping[str, Result]
    first: str
    second: str
    published: Figures


_FIGURES = (
    Column("mean_ap", "MeanAP"),
    Column("margin", "±95%"),
    Column("median_ap", "MedAP"),
    Column("mean_ap_by_query", "MeanAP by query"),
    Column("median_ap_by_query", "MedAP by query"),
    Column("verified", "Verified"),
    Column("seconds", "Seconds", ".2f"),
)
_PUBLISHED = (
    Column("published_mean_ap", "Published MeanAP"),
    Column("published_median_ap", "Published MedAP"),
    Column("published_r", "Published R", ".0f"),
    Column("published_seconds", "Published seconds", ".2f"),
)


def results_of(scores: Mapping[str, Scores], truth: Truth) -> dict[str, Result]:
    return {name: Result.of(it, truth) for name, it in scores.items()}


def middles(values: np.ndarray) -> list[float]:
    """The mean and the median."""
    return [float(values.mean()), float(np.median(values))] if len(values) else [np.nan, np.nan]


def by_row(name: str, title: str, note: str, results: Mapping[str, Result], published: Figures) -> Table:
    """A row for each method."""
    quoted = _PUBLISHED[: max(map(len, published.values()), default=0)]
    rows: list[list[Cell]] = [
        [method, *result.figures(), *[*published.get(method, ()), *[None] * len(quoted)][: len(quoted)]]
        for method, result in results.items()
    ]
    return Table(name, title, [Column("method", "Method"), *_FIGURES, *quoted], rows, note)


def by_column(
    name: str,
    title: str,
    note: str,
    results: Mapping[str, Result],
    published: Figures,
    more: Mapping[str, Mapping[str, float]] | None = None,
) -> Table:
    """A column for each method, as most of the paper's tables have. `more` rows give a figure for some methods."""
    table = by_row(name, title, note, results, published)
    rows: list[list[Cell]] = [[column.heading, *(row[at] for row in table.rows)] for at, column in _shown(table)]
    rows += [[label, *map(figures.get, results)] for label, figures in (more or {}).items()]
    return Table(name, title, [Column("statistic", "Statistic"), *results], rows, note)


def significance(contests: Sequence[Contest]) -> Table:
    """With published figures, each contest is a claim of the paper's and gets a verdict."""
    claims = any(contest.published for contest in contests)
    columns = [
        *(Column(key, key.capitalize()) for key in ("where", "first", "second", "objects")),
        Column("difference", "Difference in MeanAP", "+.1f"),
        Column("margin", "±95%"),
        Column("p_student", "p, Student", ".1e"),
        Column("p_wilcoxon", "p, Wilcoxon", ".1e"),
        *([Column("published", "Published", "+.1f"), Column("verdict", "Verdict")] if claims else []),
    ]
    rows: list[list[Cell]] = []
    for it in contests:
        if it.first in it.results and it.second in it.results:
            first, second = it.results[it.first].by_object, it.results[it.second].by_object
            gap = paired(first, second)
            row: list[Cell] = [it.where, it.first, it.second, len(first), *astuple(gap)]
            rows.append([*row, *_verdict(it, gap.mean, max(gap.p_student, gap.p_wilcoxon))][: len(columns)])
    note = "Two-sided tests, paired by object and not corrected for their number."
    verdicts = " A claim held, or was reversed, only if both tests give p < 0.05."
    return Table("significance", "Paired significance tests", columns, rows, note + verdicts * claims)


def _shown(table: Table) -> list[tuple[int, Column]]:
    return [(at, it) for at, it in enumerate(table.header) if it.key not in ("method", "verified", "seconds")]


def _verdict(contest: Contest, difference: float, p: float) -> tuple[Cell, Cell]:
    if contest.first not in contest.published or contest.second not in contest.published:
        return None, None
    claimed = round(contest.published[contest.first][0] - contest.published[contest.second][0], 1)
    return claimed, ("held" if difference * claimed > 0 else "reversed") if p < 1 - CONFIDENCE else "not shown"
