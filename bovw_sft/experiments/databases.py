"""The paper's databases: parts of one collection of pages, some of them trained in work folders of their own."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bovw_sft.config import Config, ViewSettings
from bovw_sft.experiments.steps import Steps
from bovw_sft.experiments.trained import Trained
from bovw_sft.media.catalogue import scan
from bovw_sft.stages import STAGES
from bovw_sft.stages.context import Say, Subject
from bovw_sft.stages.intake import Catalogue, origin_of, take_in
from bovw_sft.stages.pages import PAGE, page_path
from bovw_sft.stages.plan import Plan
from bovw_sft.stages.request import Request
from bovw_sft.stages.runner import update
from bovw_sft.store.atomic import write_text
from bovw_sft.store.folder import WorkFolder, shard_path

_FEWEST_VIEWS = 2  # of a split that has any


@dataclass(frozen=True)
class Collection:
    """All the pages, copied into the folder of the steps. Nothing is trained there."""

    steps: Steps
    request: Request
    catalogue: Catalogue
    subjects: dict[str, Subject]  # by content
    unreadable: int
    say: Say

    @classmethod
    def read(cls, steps: Steps, request: Request, say: Say) -> "Collection":
        catalogue, _, unreadable = take_in(steps.folder, request, steps.workers, say, may_shrink=True)
        subjects = {subject.content: subject for subject in Plan(steps.folder, request, catalogue).subjects}
        return cls(steps, request, catalogue, subjects, unreadable, say)

    def ordered(self, sources: Sequence[Path]) -> list[str]:
        """The sources' contents, source by source. Within one they are in order of hash, as good as shuffled."""
        scans = (scan([it], exclude=self.steps.folder.path, known=self.catalogue.items) for it in sources)
        contents = (content for found in scans for content in sorted(item.content for item in found.items))
        return [content for content in dict.fromkeys(contents) if content in self.subjects]

    def train(self, name: str, contents: Sequence[str], config: Config, *, backgrounds: bool = True) -> Trained:
        """Bring a work folder beside this one up to date. It shares the shards that its neighbours already have."""
        folder = WorkFolder(self.steps.folder.path.with_name(name))
        settings, items = folder.path / "settings.toml", [it for it in self.catalogue.items if it.content in contents]
        place = self.request.backgrounds if backgrounds else None
        request = Request(self.request.sources, str(settings), to_toml(config), place)
        catalogue = Catalogue(items, self.catalogue.backgrounds if backgrounds else [], origin_of(request))
        with folder.locked():
            write_text(settings, request.config_text)
            request.remember(folder.path)
            if catalogue != Catalogue.stored(folder):
                catalogue.store(folder)
            plan = Plan(folder, request, catalogue)

            def attempt() -> set[str]:
                _borrow_shards(plan)
                return update(plan, STAGES, self.steps.workers, self.say)

            if folder.retrying(attempt):
                self.say(f"Trained {folder.path}")
        return Trained.at(folder.path)


def with_share(config: Config, share: float) -> Config:
    """That share of the views of each split. Cameras go first, so that the views keep as many bends as they can."""

    def fewer(split: ViewSettings) -> ViewSettings:
        views = max(round(share * split.views), min(split.views, _FEWEST_VIEWS))
        cameras = -(-views // split.bends) if views else split.cameras
        return split.model_copy(update={"bends": round(views / cameras), "cameras": cameras})

    render = config.render.model_copy(update={name: fewer(split) for name, split in config.render})
    return config.model_copy(update={"render": render})


def to_toml(config: Config) -> str:
    def lines(prefix: str, table: Mapping[str, Any]) -> Iterator[str]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from lines(f"{prefix}{key}.", value)
            else:
                yield f"{prefix}{key} = {json.dumps(value)}\n"

    return "".join(lines("", config.model_dump(mode="json")))


def _borrow_shards(plan: Plan) -> None:
    """Shards never change and are named by what they depend on, so a hard link is as good as the work."""
    work = plan.folder.path
    neighbours = [WorkFolder(path) for path in sorted(work.parent.iterdir()) if path.is_dir() and path != work]
    wanted = [(PAGE, page_path(work, content).stem) for content in plan.catalogue.pictures()]
    for kind, key in wanted + [shard for subject in plan.subjects for shard in subject.keys.items()]:
        path = shard_path(work, kind, key)
        copies = (folder.find(shard_path(folder.path, kind, key)) for folder in neighbours)
        if not plan.folder.find(path) and (copy := next(filter(None, copies), None)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.hardlink_to(copy.path)
