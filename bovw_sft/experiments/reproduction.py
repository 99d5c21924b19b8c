"""The paper's ten tables, on the user's pages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bovw_sft.config import Config
from bovw_sft.config_file import DEFAULT, parse_config, read_config
from bovw_sft.errors import UserError
from bovw_sft.evaluation.report.files import prepare, report_paths, write_report
from bovw_sft.evaluation.report.tables import Cell, Column, Table
from bovw_sft.evaluation.truth import LabelledPhoto, read_truth
from bovw_sft.experiments import published, retrieval
from bovw_sft.experiments.comparison import Effort, Report, describe, measure
from bovw_sft.experiments.databases import Collection, to_toml, with_share
from bovw_sft.experiments.queries import Queries, by_content, photos_of, views_of
from bovw_sft.experiments.results import Contest, by_column, results_of, significance
from bovw_sft.experiments.steps import Steps
from bovw_sft.experiments.trained import CTDS, Trained
from bovw_sft.features.keypoints import Features
from bovw_sft.parallel import Workers
from bovw_sft.stages.context import Say
from bovw_sft.stages.request import Options, Request
from bovw_sft.stages.trained import training_inputs
from bovw_sft.store.folder import WorkFolder

_STEM = "reproduction"
_TABLES = (*(f"table-{number}" for number in range(1, 11)), "ranking", "significance")
_PAPER, _DEFAULT = "paper configuration", "default configuration"

_Part = tuple[list[Table], list[Contest]]


@dataclass(frozen=True)
class Setup:
    sources: Sequence[Path]
    comic: Path | None  # the pages of table 5
    truth: Path | None  # the photos of tables 9 and 10
    backgrounds: Path | None
    config: str  # a name or a path
    share: float  # of that configuration's views
    effort: Effort


def reproduce(setup: Setup, out: Path, workers: Workers, say: Say) -> Report:
    """Write the tables to `out`, and keep all work in `out/work`."""
    setup.effort.check()
    sources = [*setup.sources, *([setup.comic] if setup.comic else [])]
    request = Request().updated(Options(sources, setup.config, setup.backgrounds), out)
    config = with_share(request.settings(), setup.share)
    if not (config.render.test.views and config.render.validation.views):
        raise UserError(f"{setup.config} has no test views or no validation views; raise their bends")
    photos = read_truth(setup.truth) if setup.truth else []
    inputs = [*sources, Path(setup.config), *([setup.truth] if setup.truth else []), *(it.path for it in photos)]
    prepare(report_paths(out, _STEM, _TABLES), inputs)
    steps = Steps(WorkFolder(out / "work" / "steps"), workers)

    def attempt() -> Report:
        collection = Collection.read(steps, replace(request, config_text=to_toml(config)), say)
        return _Reproduction(setup, config, collection, photos).run()

    with steps.folder.locked(), workers:
        report = steps.folder.retrying(attempt)
    views = {split: settings.views for split, settings in config.render}
    facts = {"config": setup.config, "share": setup.share, "views": views}
    title = f"Rantson and Bartoli's tables, at {100 * setup.share:g}% of the views"
    page = write_report(out, _STEM, title, report.tables, facts=facts, inputs=training_inputs(steps.folder.path))
    say(f"The tables are in {page}")
    return report


class _Reproduction:
    def __init__(self, setup: Setup, config: Config, collection: Collection, photos: list[LabelledPhoto]) -> None:
        self.setup, self.config, self.collection = setup, config, collection
        self.steps, self.say = collection.steps, collection.say
        self.order = collection.ordered(setup.sources)
        if len(self.order) < 2:
            raise UserError("the experiments rank objects against each other; give at least two different pages")
        self.photos = by_content(photos, {item.id: item.content for item in collection.catalogue.items}, self.say)

    def run(self) -> Report:
        photos = photos_of(self.steps, self.photos, self.config, self.say) if self.photos else None  # faults show early
        paper, default = self._train("", self.order[: published.OBJECTS], self.config)
        self.collection.subjects.update((it.content, it) for it in paper.subjects)  # these have their views stored
        indexes = {_DEFAULT: default.index}  # the paper's own index is case 3
        measured = measure(
            self.steps, paper, views_of(self.steps, paper.subjects), indexes, self.setup.effort, self.say
        )
        tables = [
            measured.methods_table(
                "table-1", "Table 1: retrieval methods", published.TABLE_1, published.TABLE_1_VALIDATION
            ),
            measured.cases_table("table-2", "Table 2: cases and verifiers", published.TABLE_2),
        ]
        contests = measured.contests(published.TABLE_1, published.TABLE_2)
        parts = [self._sweep(sweep) for sweep in published.SWEEPS] + ([self._on_photos(photos)] if photos else [])
        for more_tables, more_contests in parts:
            tables += more_tables
            contests += more_contests
        unreadable = self.collection.unreadable + (len(self.photos) - len(photos.batches) if photos else 0)
        return Report([*tables, measured.ranking_table(), significance(contests)], unreadable)

    def _train(self, prefix: str, contents: Sequence[str], config: Config) -> tuple[Trained, Trained]:
        """With the method's settings, and as `train` would without any option."""
        default = parse_config(read_config(DEFAULT), DEFAULT)
        train = self.collection.train
        return train(f"{prefix}paper", contents, config), train(
            f"{prefix}default", contents, default, backgrounds=False
        )

    def _pages_of(self, sweep: published.Sweep) -> list[str]:
        """Too few pages fill the first table that they fall short of, and leave the later ones empty."""
        if sweep.comic:  # the paper's comic is the second half of its hundred objects
            pages = self.collection.ordered([self.setup.comic]) if self.setup.comic else self.order[sweep.objects :]
            return pages[: sweep.objects]
        smaller = max((it.objects for it in published.SWEEPS if it.objects < sweep.objects), default=0)
        return self.order[: sweep.objects] if len(self.order) > smaller else []

    def _sweep(self, sweep: published.Sweep) -> _Part:
        name, contents = f"table-{sweep.table}", self._pages_of(sweep)
        title = f"Table {sweep.table}: the first base set against voting"
        if len(contents) < 2:
            return [Table(name, title, [], [], f"This table needs more pages; the paper has {sweep.objects:,}.")], []
        subjects = [self.collection.subjects[content] for content in sorted(contents)]
        queries = views_of(self.steps, [it for it in subjects if it.content in contents[: published.OBJECTS]])
        pages, seed = retrieval.page_features(self.steps, subjects), self.config.seed
        descriptors = sum(len(page.load(Features, mapped=True)) for page in pages)
        sizes = {f"{words:,} words": words for words in sweep.by_words}
        wanted = {
            label: retrieval.vocabulary_step(
                self.config.vocab.model_copy(update={"words": words}), pages, seed, queries
            )
            for label, words in sizes.items()
            if words <= descriptors
        }
        largest = list(wanted)[-1:]
        wanted["VT"] = retrieval.baseline_step("VT", pages, seed, queries)
        results = results_of(retrieval.run_scores(self.steps, wanted, queries), queries.truth(sorted(contents)))
        figures = {label: sweep.by_words[words] for label, words in sizes.items()} | {"VT": sweep.voting}
        note = (
            f"{describe(queries, len(contents))} The pages have {descriptors:,} descriptors; the paper's "
            f"{sweep.objects:,} had {sweep.descriptors:,}."
            + " Vocabularies of more words than that are left out."
            * (max(sweep.by_words) > descriptors)
        )
        table = by_column(name, f"{title}, {len(contents):,} objects", note, results, figures)
        return [table], [Contest(f"Table {sweep.table}", results, label, "VT", figures) for label in largest]

    def _on_photos(self, photos: Queries) -> _Part:
        labelled = sorted({content for labels in photos.labels for content, _ in labels})
        contents = list(dict.fromkeys([*labelled, *self.order]))[: max(published.PHOTO_OBJECTS, len(labelled))]
        vocab = self.config.vocab.model_copy(update={"words": published.PHOTO_WORDS})
        paper, default = self._train("photos-", contents, self.config.model_copy(update={"vocab": vocab}))
        pages = retrieval.page_features(self.steps, paper.subjects)
        wanted = {name: retrieval.set_step(paper, name, photos) for name in (CTDS, "T1")}
        wanted["VT"] = retrieval.baseline_step("VT", pages, self.config.seed, photos)
        scores = retrieval.run_scores(self.steps, wanted, photos)
        for name, trained in ((_PAPER, paper), (_DEFAULT, default)):
            scores[name] = retrieval.index_scores(self.steps, trained.index, photos)
        truth = photos.truth(paper.contents)
        results = results_of(scores, truth)

        ids = {item.content: item.id for item in reversed(self.collection.catalogue.items)}
        counts = {content: n for content, n in zip(paper.contents, truth.present.sum(axis=0), strict=True) if n}
        rows: list[list[Cell]] = [
            [ids[content], count, *(result.by_object[at] for result in results.values())]
            for at, (content, count) in enumerate(counts.items())
        ]
        note = f"{describe(photos, len(contents))} The vocabulary has up to {published.PHOTO_WORDS:,} words."
        columns = [Column("object", "Object"), Column("photos", "Photos"), *map(Column, results)]
        tables = [
            by_column("table-9", "Table 9: labelled photos", note, results, published.TABLE_9),
            Table("table-10", "Table 10: each object's average precision in the photos", columns, sorted(rows)),
        ]
        return tables, [Contest("Table 9", results, CTDS, rival, published.TABLE_9) for rival in ("T1", "VT")]
