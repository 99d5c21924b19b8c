"""A trained work folder, as the experiments read it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bovw_sft.config import Config
from bovw_sft.recognition.published import Published
from bovw_sft.retrieval.combined_set import CombinedSet
from bovw_sft.retrieval.descriptor_sets import BASES, ExtendedSet, extended_sets
from bovw_sft.stages import STAGES
from bovw_sft.stages.context import Subject
from bovw_sft.stages.ctds import Entry, Precision, template_descriptor
from bovw_sft.stages.plan import stored_plan
from bovw_sft.stages.reuse import load_for_object, load_once
from bovw_sft.stages.tds import Frequencies
from bovw_sft.stages.trained import stale, trained_subjects
from bovw_sft.store.artifact import Artifact
from bovw_sft.store.folder import WorkFolder

CTDS = "CTDS"
BASE_SETS = {f"T{base + 1}": ExtendedSet(base) for base in range(BASES)}


@dataclass(frozen=True)
class Trained:
    """Small enough to send to workers."""

    index: Published
    tds: Artifact
    ctds: Artifact
    subjects: list[Subject]  # by number

    @classmethod
    def at(cls, work: Path) -> "Trained":
        index, folder = Published.at(work), WorkFolder(work)
        subjects = trained_subjects(work, index.open().index, "give the work folder that it was trained in")
        plan = stored_plan(folder)
        if any(plan.state(stage).reasons for stage in STAGES):
            raise stale(work)
        tds, ctds = (Artifact.at(folder.artifact_path(name)) for name in ("tds", "ctds"))
        return cls(index, tds, ctds, subjects)

    @property
    def config(self) -> Config:
        return self.subjects[0].config

    @property
    def contents(self) -> list[str]:
        return [subject.content for subject in self.subjects]

    def vectors(self, name: str) -> CombinedSet:
        """The combined set, or one of `BASE_SETS`."""
        vectors = (template_descriptor(self.tds, it, self._set(name, it)) for it in self.subjects)
        return CombinedSet.of(vectors, load_once(self.tds, Frequencies).idf)

    def validation_precisions(self, name: str) -> np.ndarray:
        """Each object's average precision with that set on the validation views, in percent, as training found it."""
        sets = extended_sets(self.config.tds)
        measured = ((it, load_for_object(self.ctds, "precision", Precision, it).by_set) for it in self.subjects)
        return 100 * np.array([by_set[sets.index(self._set(name, it))] for it, by_set in measured], float)

    def _set(self, name: str, subject: Subject) -> ExtendedSet:
        return load_for_object(self.ctds, "entries", Entry, subject).chosen if name == CTDS else BASE_SETS[name]
