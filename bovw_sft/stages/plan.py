"""What each stage's output should be made from, and so which stages are out of date. Nothing here writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bovw_sft.config import Config
from bovw_sft.stages import STAGES, Stage
from bovw_sft.stages.context import INDEX, Subject
from bovw_sft.stages.intake import Catalogue, origin_of
from bovw_sft.stages.pages import page_path
from bovw_sft.stages.request import Request
from bovw_sft.store.artifact import Artifact
from bovw_sft.store.folder import WorkFolder
from bovw_sft.store.provenance import Provenance, hash_json

_EARLIER_SETTINGS = "earlier settings"
_CAUSES_NAMED = 4


@dataclass(frozen=True)
class State:
    """One stage's standing, given that all stages before it are up to date."""

    provenance: Provenance  # what `<stage>.h5` should be made from
    artifact: Artifact | None  # that file as it is, if it is sound
    pending: list[Subject]  # whose shards are missing or damaged
    reasons: list[str]  # why it is out of date; none if it is not


class Plan:
    """A catalogue and a configuration, held against what is in the work folder."""

    def __init__(
        self, folder: WorkFolder, request: Request, catalogue: Catalogue, stages: Sequence[Stage] = STAGES
    ) -> None:
        self.folder = folder
        self.catalogue = catalogue
        self.stages = stages
        self.config: Config = request.settings()
        self._request = request
        self._settings = self.config.model_dump(mode="json")
        backgrounds = tuple(sorted({photo.content for photo in catalogue.backgrounds}))
        self._backgrounds = hash_json(backgrounds)
        self._fingerprints: dict[str, str] = {}
        contents = sorted({item.content for item in catalogue.items})
        self.subjects = [Subject(content, folder.path, self.config, backgrounds, {}) for content in contents]
        for stage in stages:
            for subject in self.subjects if stage.per_object else ():
                subject.keys[stage.name] = self.shard_provenance(stage, subject).key

    def shard_provenance(self, stage: Stage, subject: Subject) -> Provenance:
        earlier = {other.name: subject.keys[other.name] for other in self._before(stage)}
        return self._provenance(stage, {"page": subject.content, "backgrounds": self._backgrounds, **earlier})

    def keeps_shards(self, stage: Stage) -> bool:
        return stage.per_object and (self._request.keep_views or not stage.droppable)

    def pending(self, stage: Stage) -> list[Subject]:
        """The subjects whose shards are missing or damaged."""
        wanted = self.subjects if self.keeps_shards(stage) else []
        return [subject for subject in wanted if not self.folder.find(subject.shard_path(stage.name))]

    def state(self, stage: Stage) -> State:
        """Call this only once the stages before are up to date."""
        earlier = self._before(stage)
        inputs = {other.name: self._fingerprint(other) for other in earlier}
        inputs[_EARLIER_SETTINGS] = hash_json([self._provenance(other, {}).settings for other in earlier])
        inputs["backgrounds"] = self._backgrounds
        inputs["pictures"] = hash_json([subject.content for subject in self.subjects])
        if stage.publishes:
            inputs["catalogue"] = self.catalogue.fingerprint()
        provenance = self._provenance(stage, inputs)

        path = self.folder.artifact_path(stage.name)
        artifact = self.folder.find(path)
        reasons = [] if earlier else self._catalogue_faults()
        if artifact is None:
            reasons.append(f"{path.name} is damaged" if path.exists() else "it has not finished yet")
        elif artifact.seal.key != provenance.key:
            reasons.append(_explain(provenance, _provenance_of(artifact)))
        if pending := self.pending(stage):
            reasons.append(f"{len(pending)} of {len(self.subjects)} objects to do")
        if stage.publishes and not reasons:
            index = self.folder.find(self.folder.artifact_path(INDEX))
            if index is None or index.seal.key != replace(provenance, kind=INDEX).key:
                reasons.append(f"{INDEX}.h5 is missing, damaged or from another run")
        return State(provenance, artifact, pending, reasons)

    def _before(self, stage: Stage) -> Sequence[Stage]:
        return self.stages[: self.stages.index(stage)]

    def _provenance(self, stage: Stage, inputs: dict[str, str]) -> Provenance:
        settings = {section: self._settings[section] for section in stage.sections}
        return Provenance(stage.name, settings, self.config.seed, inputs)

    def _fingerprint(self, stage: Stage) -> str:
        """A hash of a finished stage's output. Droppable shards may not exist, so their keys stand for them."""
        if stage.name not in self._fingerprints:
            if stage.droppable:
                parts = [subject.keys[stage.name] for subject in self.subjects]
            else:
                shards = [subject.shard_path(stage.name) for subject in self.subjects if stage.per_object]
                found = map(self.folder.find, shards or [self.folder.artifact_path(stage.name)])
                parts = [artifact.seal.checksum for artifact in found if artifact]
            self._fingerprints[stage.name] = hash_json(parts)
        return self._fingerprints[stage.name]

    def _catalogue_faults(self) -> list[str]:
        if self.catalogue.origin != origin_of(self._request):
            return ["the sources have not been read yet"]
        pictures = self.catalogue.pictures()
        absent = sum(not self.folder.find(page_path(self.folder.path, content)) for content in pictures)
        return [f"{absent} of {len(pictures)} pictures are yet to be read"] if absent else []


def reusable(state: State) -> Artifact | None:
    """The stage's last artifact, if it was made under the settings and backgrounds of now."""

    def conditions(provenance: Provenance) -> tuple[object, ...]:
        inputs = [provenance.inputs.get(name) for name in (_EARLIER_SETTINGS, "backgrounds")]
        return provenance.kind, provenance.settings, provenance.seed, inputs

    same = state.artifact and conditions(_provenance_of(state.artifact)) == conditions(state.provenance)
    return state.artifact if same else None


def _explain(now: Provenance, then: Provenance) -> str:
    """Name the root causes of a difference: new pictures or backgrounds also change every earlier stage's output."""
    changed = now.changes_since(then)
    causes = [name for name in changed if name not in now.inputs or name in ("pictures", "backgrounds")]
    outputs = [f"the output of {name}" for name in changed if name not in (_EARLIER_SETTINGS, "catalogue")]
    names = causes or outputs[-1:] or ["names, sizes or metadata"]
    more = f" and {len(names) - _CAUSES_NAMED} more" if len(names) > _CAUSES_NAMED else ""
    return f"{', '.join(names[:_CAUSES_NAMED])}{more} changed"


def _provenance_of(artifact: Artifact) -> Provenance:
    with artifact.open(verify=False) as stored:
        return stored.provenance


def stored_plan(folder: WorkFolder, stages: Sequence[Stage] = STAGES) -> Plan:
    """The plan of the last run, for readers such as `evaluate`: its `config`, `subjects` and `catalogue.items`."""
    return Plan(folder, Request.remembered(folder.path), Catalogue.stored(folder), stages)
