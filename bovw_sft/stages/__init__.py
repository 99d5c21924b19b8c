"""The training stages. Each one loads, calls and saves; `runner` decides what is out of date and runs only that.

A stage is a row of `STAGES` and a module with a `build` function, imported only when there is work for it. It is
redone when its sections of the configuration, the seed or the output of an earlier stage change.

A **per-object** stage fills one shard for each distinct picture, in a worker:

    def build(subject: Subject, out: Writer) -> None:
        out.save(find_keypoints(read_page(subject), subject.config.extract, subject.rng("extract")), "page")
        for view in read_views(subject, "validation", colour=False):
            out.append("validation", describe(view))     # a series; `out.extend` grows one array instead

Any **other** stage fills one artifact, in the main process:

    def build(run: Run, out: Writer) -> None:
        vocabulary = run.artifact("vocab")               # an earlier stage's; small and hashable
        old = run.previous.load(Weights) if run.previous else None
        counts = run.map(partial(count_words, vocabulary), run.subjects, "tds")   # in order, streamed from workers
        out.save(weigh(counts, old, run.config.tds, run.rng()))

    def count_words(vocabulary: Artifact, subject: Subject) -> np.ndarray:
        with subject.shard("extract").open() as stored:  # also stored.each(Features, "validation")
            return _loaded(vocabulary).count(stored.load(Keypoints, "page"))

    @lru_cache(maxsize=1)                                # once in each worker
    def _loaded(vocabulary: Artifact) -> Vocabulary:
        return vocabulary.load(Vocabulary, mapped=True)

- `run.subjects` are the distinct pictures, sorted by `content`. They carry no names or sizes, so renaming a page
  redoes nothing but the stage that publishes; only that stage has `run.items(subject)`.
- `run.previous` is the stage's own last artifact if no setting, here or in an earlier stage, has changed since. An
  earlier stage's output may have changed wholly (a retrained vocabulary), so store what a reused part depends on.
- `with run.scratch("draft") as draft: draft.save(...)` hands workers something large as `run.artifact("draft")`.
- `with run.publish() as index: index.save(...)` replaces `index.h5`, which `open_artifact(path, "index")` reads.
  That stage's module also has `published_ids(index)`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    name: str
    module: str  # where its `build` is
    sections: tuple[str, ...]  # of the configuration
    summary: str
    per_object: bool = False
    droppable: bool = False  # its readers can make a shard's contents again, so the shards need not be kept
    publishes: bool = False


STAGES = (
    Stage(
        "render",
        "bovw_sft.stages.render",
        ("render",),
        "Draw each object bent, from random cameras.",
        per_object=True,
        droppable=True,
    ),
    Stage(
        "extract",
        "bovw_sft.stages.extract",
        ("extract",),
        "Find and track keypoints in the pages and their views.",
        per_object=True,
    ),
    Stage("vocab", "bovw_sft.stages.vocab", ("vocab",), "Cluster the descriptors into visual words."),
    Stage("tds", "bovw_sft.stages.tds", ("tds",), "Weigh the words: the TF-IDF descriptor sets."),
    Stage("ctds", "bovw_sft.stages.ctds", ("ctds",), "Choose each object's best descriptor set."),
    Stage(
        "thresholds",
        "bovw_sft.stages.thresholds",
        ("thresholds", "query"),
        "Learn each object's thresholds, and publish index.h5.",
        publishes=True,
    ),
)
