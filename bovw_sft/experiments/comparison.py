"""Every retrieval method, case and verifier, on one trained work folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.evaluation.report.files import prepare, report_paths, write_report
from bovw_sft.evaluation.report.tables import Table
from bovw_sft.evaluation.truth import read_truth
from bovw_sft.experiments import retrieval, verification
from bovw_sft.experiments.queries import Queries, by_content, photos_of, views_of
from bovw_sft.experiments.results import (
    READINGS,
    Contest,
    Figures,
    Result,
    by_column,
    by_row,
    middles,
    results_of,
    significance,
)
from bovw_sft.experiments.steps import Steps
from bovw_sft.experiments.trained import BASE_SETS, CTDS, Trained
from bovw_sft.parallel import Workers
from bovw_sft.recognition.published import Published
from bovw_sft.sketch.cnn import is_installed
from bovw_sft.stages.context import Say
from bovw_sft.stages.trained import training_inputs
from bovw_sft.store.folder import WorkFolder
from bovw_sft.store.seal import DamagedError

_PAIRS = 20_000  # of a picture and an object that are verified by default; each takes some 40 ms
_STEM, _TABLES = "comparison", ("methods", "cases", "ranking", "significance")
_METHODS = (
    "CTDS is the combined descriptor set. The base sets are T1, the page's own keypoints; T2, those of all its views, "
    "each once; and T3, every sighting of them. FV is Fisher vectors, and VT is voting by nearest descriptor."
)
_VERIFIERS = "SfT is Shape-from-Template, FM the fundamental matrix, and GAIM graph matching."
_CASE_CONTESTS = (
    *((f"Case {case}, CTDS", f"Case {case}, T1") for case in (1, 2, 3)),
    ("Case 3, CTDS", "Case 1, CTDS"),
    ("Case 3, CTDS", "Case 3, CTDS, not normalised"),
    *(("Case 4, SfT", f"Case 4, {rival}") for rival in ("FM", "homography", "GAIM")),
)


@dataclass(frozen=True)
class Effort:
    """How much of the costly work to do."""

    verified: int | None = None  # pictures in which every object is verified
    cnn: bool | None = None  # None: when the extra is installed

    def check(self) -> None:
        if self.cnn and not is_installed():
            raise UserError("the CNN baseline needs an extra; run pip install 'bovw-sft[cnn]', or give --no-cnn")


@dataclass(frozen=True)
class Report:
    tables: list[Table]
    unreadable: int


@dataclass(frozen=True)
class Comparison:
    methods: dict[str, Result]
    validation: dict[str, list[float]]  # each descriptor set's MeanAP and MedAP on the validation views
    cases: dict[str, Result]
    rankings: dict[str, Result]
    indexes: list[str]  # the names of the whole indexes among the methods and the cases
    on: str  # the pictures, in words
    verified_on: str

    def methods_table(self, name: str, title: str, published: Figures, validation: Figures) -> Table:
        more = {
            f"{origin}{label} on validation": {method: it[at] for method, it in figures.items()}
            for origin, figures in (("", self.validation), ("Published ", validation))
            for at, label in enumerate(("MeanAP", "MedAP") if figures else ())
        }
        note = f"{self.on} {_METHODS} A configuration's column is what its index reports, once verified. {READINGS}"
        return by_column(name, title, note, self.methods, published, more)

    def cases_table(self, name: str, title: str, published: Figures) -> Table:
        note = (
            f"{self.verified_on} Case 1 is D1, the cosine's threshold. Case 2 adds D3, verification. Case 3 verifies "
            "only the best few, by D2. Case 4 verifies every object, with no threshold. Thresholds come from the "
            f"validation views. {_VERIFIERS} Seconds are one core's for a picture, with its features."
        )
        return by_row(name, title, note, self.cases, published)

    def ranking_table(self) -> Table:
        note = "D1 and D2 without verification. A normalised score is the cosine less its object's threshold."
        return by_row("ranking", "Ranking with and without normalised scores", note, self.rankings, {})

    def contests(self, methods: Figures, cases: Figures) -> list[Contest]:
        rivals = [name for name in self.methods if name not in (CTDS, *self.indexes)]
        pairs = [*_CASE_CONTESTS, *((name, "Case 4, SfT") for name in self.indexes)]
        return [
            *(Contest("Methods", self.methods, CTDS, rival, methods) for rival in rivals),
            *(Contest("Cases", self.cases, *pair, cases) for pair in pairs),
            Contest("Ranking", self.rankings, f"{CTDS}, normalised", f"{CTDS}, not normalised", {}),
        ]


def compare(work: Path, truth: Path | None, out: Path | None, effort: Effort, workers: Workers, say: Say) -> Report:
    """Measure on the test views or on labelled photos. The steps are kept in `out`, or else in the work folder."""
    effort.check()
    trained, photos = Trained.at(work), read_truth(truth) if truth else []
    if not truth and not trained.config.render.test.views:
        raise UserError("the configuration has no test views; raise render.test.bends, or give photos with --truth")
    inputs = [*training_inputs(work), *([truth] if truth else []), *(photo.path for photo in photos)]
    if out:
        prepare(report_paths(out, _STEM, _TABLES), inputs)
    listing = trained.index.open().index.listing
    contents = trained.contents
    photos = by_content(photos, {name: contents[n] for name, n in zip(listing.ids, listing.numbers, strict=True)}, say)
    steps = Steps(WorkFolder((out or work) / f"{_STEM}-steps"), workers)

    def attempt() -> tuple[Comparison, int]:
        queries = photos_of(steps, photos, trained.config, say) if truth else views_of(steps, trained.subjects)
        measured = measure(steps, trained, queries, {"this configuration": trained.index}, effort, say)
        return measured, len(photos) - len(queries.batches) if truth else 0

    with steps.folder.locked(), workers:
        measured, unreadable = steps.folder.retrying(attempt)
    tables = [
        measured.methods_table("methods", "Retrieval methods", {}, {}),
        measured.cases_table("cases", "Cases and verifiers", {}),
        measured.ranking_table(),
        significance(measured.contests({}, {})),
    ]
    if out:
        write_report(out, _STEM, "Methods and verifiers", tables, inputs=inputs)
    return Report(tables, unreadable)


def measure(
    steps: Steps, trained: Trained, queries: Queries, indexes: Mapping[str, Published], effort: Effort, say: Say
) -> Comparison:
    """`indexes` are of the same objects, and are measured whole beside the methods."""
    objects, sets, pages = len(trained.subjects), [CTDS, *BASE_SETS], retrieval.page_features(steps, trained.subjects)
    wanted = {name: retrieval.set_step(trained, name, queries) for name in sets}
    wanted |= {name: retrieval.baseline_step(name, pages, trained.config.seed, queries) for name in retrieval.BASELINES}
    scores = retrieval.run_scores(steps, wanted, queries)
    cnn, cnn_note = _cnn(steps, trained, queries, effort, say)
    answers = {name: retrieval.index_scores(steps, index, queries) for name, index in indexes.items()}

    sample, rows = queries.sample(effort.verified or max(_PAIRS // objects, 2))
    cases = verification.cases(steps, trained, sample, {name: scores[name][rows] for name in verification.SETS})
    rankings = [verification.rankings(trained, name, scores[name]) for name in verification.SETS]
    truth = queries.truth(trained.contents)
    return Comparison(
        results_of(scores | cnn | answers, truth),
        {name: middles(trained.validation_precisions(name)) for name in sets},
        results_of(cases | {name: it[rows] for name, it in answers.items()}, sample.truth(trained.contents)),
        {name: result for ranked in rankings for name, result in results_of(ranked, truth).items()},
        list(indexes),
        f"{describe(queries, objects)} {cnn_note}",
        describe(sample, objects),
    )


def describe(queries: Queries, objects: int) -> str:
    shown = len({content for labels in queries.labels for content, optional in labels if not optional})
    of = f"{shown:,} of the {objects:,} objects" if shown < objects else f"{objects:,} objects"
    return f"{len(queries.labels):,} pictures of {of}, with {queries.keypoints.mean():,.0f} keypoints each."


def _cnn(
    steps: Steps, trained: Trained, queries: Queries, effort: Effort, say: Say
) -> tuple[dict[str, retrieval.Scores], str]:
    """Its scores, if it can run, and a sentence for the table."""
    if effort.cnn is False:
        return {}, "The CNN was left out."
    note = "The CNN was skipped; it needs pip install 'bovw-sft[cnn]'."
    if is_installed():
        try:
            return {"CNN": retrieval.cnn_scores(steps, trained.subjects, queries)}, "The CNN is VGG16."
        except UserError as error:
            if effort.cnn or isinstance(error, DamagedError):
                raise
            note = f"The CNN was skipped: {error}."
    say(note)
    return {}, note
