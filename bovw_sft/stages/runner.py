"""Running the stages that are out of date. Every step leaves a work folder that the next run can resume from."""

import importlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.media.catalogue import Item
from bovw_sft.parallel import Workers
from bovw_sft.stages import STAGES, Stage
from bovw_sft.stages.context import INDEX, Run, Say, Subject
from bovw_sft.stages.intake import Catalogue, take_in
from bovw_sft.stages.pages import PAGE, page_path
from bovw_sft.stages.plan import Plan, State, reusable
from bovw_sft.stages.request import Options, Request
from bovw_sft.stages.status import format_bytes
from bovw_sft.store.artifact import Artifact, write_artifact
from bovw_sft.store.folder import WorkFolder
from bovw_sft.store.provenance import Provenance

_SAMPLE_OBJECTS = 4  # built first, at the least, to measure what an object needs on disk
_NOTABLE_BYTES = 10**9  # a smaller estimate is not worth a line in cron's mail


@dataclass(frozen=True)
class Outcome:
    built: list[str]  # the stages that had work to do
    unreadable: int  # how many files were reported as such


@dataclass(frozen=True)
class _ShardList:
    """What a per-object stage's own artifact holds."""

    contents: list[str]
    keys: list[str]


def train(
    work: Path,
    options: Options,
    workers: Workers,
    say: Say,
    only: str | None = None,
    stages: Sequence[Stage] = STAGES,
) -> Outcome:
    """Bring every stage up to date, or `only` one. The first stage also reads the sources.

    `workers` are started once the work folder is locked, and stopped before it is released.
    """
    Request.remembered(work).updated(options, work).settings()  # a mistake in the options creates no folder
    folder = WorkFolder(work)
    wanted = [stage for stage in stages if only in (None, stage.name)]
    with folder.locked(), workers:
        request = Request.remembered(work).updated(options, work)
        folder.find(folder.artifact_path(INDEX))  # refuses a foreign or newer index before any work is done
        return folder.retrying(lambda: _attempt(folder, request, options.replace, workers, say, wanted, stages))


def _attempt(
    folder: WorkFolder,
    request: Request,
    may_shrink: bool,
    workers: Workers,
    say: Say,
    wanted: Sequence[Stage],
    stages: Sequence[Stage],
) -> Outcome:
    if wanted[0] == stages[0]:
        catalogue, changes, unreadable = take_in(
            folder, request, workers, say, may_shrink=may_shrink, published_ids=lambda: _published_ids(folder, stages)
        )
        plan, news = Plan(folder, request, catalogue, stages), changes.summary()
    else:
        plan, news, unreadable = Plan(folder, request, Catalogue.stored(folder), stages), "", 0
        for stage in stages[: stages.index(wanted[0])]:
            if reasons := plan.state(stage).reasons:
                raise UserError(
                    f"{stage.name} is out of date ({'; '.join(reasons)}); run `bovw-sft {stage.name}` first, "
                    "with the same options, or `bovw-sft train`"
                )
        request.remember(folder.path)

    built = update(plan, wanted, workers, say)
    if built:
        result = f"Published {folder.artifact_path(INDEX)}" if wanted[-1].publishes else f"Finished {wanted[-1].name}"
        announce(say, result, plan.catalogue, news)
    return Outcome([stage.name for stage in wanted if stage.name in built], unreadable)


def update(plan: Plan, wanted: Sequence[Stage], workers: Workers, say: Say) -> set[str]:
    """Build those of the wanted stages that are out of date, in a locked folder. Returns their names."""
    built = _sample_disk_use(plan, wanted, workers, say)
    for stage in wanted:
        state = plan.state(stage)
        if state.reasons:
            _build(plan, stage, state, workers, say)
            built.add(stage.name)
    _remove_orphans(plan, wanted)
    return built


def _published_ids(folder: WorkFolder, stages: Sequence[Stage]) -> list[str]:
    index, publisher = folder.find(folder.artifact_path(INDEX)), next(stage for stage in stages if stage.publishes)
    return importlib.import_module(publisher.module).published_ids(index) if index else []


def announce(say: Say, result: str, catalogue: Catalogue, news: str) -> None:
    """The one line of a run that changed something."""
    count = len(catalogue.items)
    say(f"{result}: {count} object{'s' * (count != 1)}{f' ({news})' if news else ''}")


def remove_unused_pages(folder: WorkFolder, catalogue: Catalogue) -> None:
    folder.remove_shards(PAGE, {page_path(folder.path, content).stem for content in catalogue.pictures()})


def _build(plan: Plan, stage: Stage, state: State, workers: Workers, say: Say) -> None:
    path = plan.folder.artifact_path(stage.name)
    if stage.per_object:
        _build_shards(plan, stage, state.pending, workers)
        with write_artifact(path, state.provenance) as out:
            out.save(_ShardList([it.content for it in plan.subjects], [it.keys[stage.name] for it in plan.subjects]))
    else:
        run = _start_run(plan, stage, state, workers, say)
        with write_artifact(path, state.provenance) as out:
            importlib.import_module(stage.module).build(run, out)
        for scratch in run.scratch_paths:
            scratch.unlink()
    plan.folder.trust(path)
    if stage.publishes:
        plan.folder.trust(plan.folder.artifact_path(INDEX))


def _start_run(plan: Plan, stage: Stage, state: State, workers: Workers, say: Say) -> Run:
    earlier = plan.stages[: plan.stages.index(stage)]
    artifacts = {other.name: Artifact.at(plan.folder.artifact_path(other.name)) for other in earlier}
    items: dict[str, list[Item]] = {}
    for item in plan.catalogue.items:
        items.setdefault(item.content, []).append(item)
    named = items if stage.publishes else None
    work = plan.folder.path
    return Run(plan.config, plan.subjects, reusable(state), workers, say, work, state.provenance, artifacts, named)


def _build_shards(plan: Plan, stage: Stage, subjects: Sequence[Subject], workers: Workers) -> None:
    tasks = ((stage, subject, plan.shard_provenance(stage, subject)) for subject in subjects)
    for path in workers.map(_build_shard, tasks, stage.name if subjects else None, len(subjects)):
        plan.folder.trust(path)


def _build_shard(task: tuple[Stage, Subject, Provenance]) -> Path:
    stage, subject, provenance = task
    path = subject.shard_path(stage.name)
    with write_artifact(path, provenance) as out:
        importlib.import_module(stage.module).build(subject, out)
    return path


def _sample_disk_use(plan: Plan, wanted: Sequence[Stage], workers: Workers, say: Say) -> set[str]:
    """Before a long run, build a few objects' shards and refuse to go on if the rest will not fit.

    Returns the stages that built something.
    """
    pending = {stage: plan.pending(stage) for stage in wanted if plan.keeps_shards(stage)}
    longest = max(pending.values(), key=len, default=[])
    size = max(_SAMPLE_OBJECTS, workers.size)
    if len(longest) <= 2 * size:
        return set()
    sample, needed, built = longest[:size], 0.0, set()
    for stage, subjects in pending.items():
        if missing := [subject for subject in sample if subject in subjects]:
            _build_shards(plan, stage, missing, workers)
            built.add(stage.name)
        shard_bytes = sum(subject.shard(stage.name).seal.size_bytes for subject in sample) / size
        needed += shard_bytes * (len(subjects) - len(missing))
    if not wanted[-1].per_object:  # the later artifacts condense the last shards, and are together no larger
        last = [plan.folder.find(plan.folder.artifact_path(name)) for name in (INDEX, *(it.name for it in wanted))]
        needed += shard_bytes * len(longest) + sum(artifact.seal.size_bytes for artifact in last if artifact)
    free = shutil.disk_usage(plan.folder.path).free
    estimate = f"this run needs about {format_bytes(needed)} in {plan.folder.path}, where {format_bytes(free)} is free"
    if needed > free:
        raise UserError(f"{estimate}; free some space, give --drop-views or choose another work folder")
    if needed > _NOTABLE_BYTES:
        say(estimate[0].upper() + estimate[1:])
    return built


def _remove_orphans(plan: Plan, finished: Sequence[Stage]) -> None:
    folder = plan.folder
    remove_unused_pages(folder, plan.catalogue)
    for stage in finished:
        keep = {subject.keys[stage.name] for subject in plan.subjects} if plan.keeps_shards(stage) else set()
        folder.remove_shards(stage.name, keep)
