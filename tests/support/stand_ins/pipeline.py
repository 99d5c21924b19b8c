"""Four tiny stages with the shapes of the real ones, for testing the runner. As a script, the command line over them.

Each piece of work adds a line to `log` beside the work folder, and takes `STAND_IN_PAUSE_S` seconds.
"""

import os
import time
from dataclasses import dataclass

import numpy as np
from PIL import Image

import bovw_sft.stages
from bovw_sft.stages import Stage
from bovw_sft.store.artifact import open_artifact

STAGES = (
    Stage("render", "stand_ins.views", ("render",), "Views.", per_object=True, droppable=True),
    Stage("extract", "stand_ins.features", ("extract",), "Features.", per_object=True),
    Stage("vocab", "stand_ins.words", ("vocab",), "Words."),
    Stage("thresholds", "stand_ins.index", ("thresholds",), "Index.", publishes=True),
)


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray


@dataclass(frozen=True)
class Index:
    ids: list[str]
    widths_mm: np.ndarray
    answers: np.ndarray  # (objects, 2): the page's mean grey level, and a sum that depends on every seed


def note(subject, stage):
    with (subject.work.parent / "log").open("a") as log:
        log.write(f"{stage} {os.getpid()}\n")
    time.sleep(float(os.environ.get("STAND_IN_PAUSE_S", 0)))


def logged(work):
    """The stage and the process of each piece of work so far."""
    log = work.parent / "log"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def write_pages(folder, levels):
    """One flat picture for each grey level, named after it."""
    folder.mkdir(parents=True, exist_ok=True)
    for level in levels:
        Image.new("L", (40, 30), level).save(folder / f"{level}.png")
    return folder


def load_index(work):
    with open_artifact(work / "index.h5", "index") as stored:
        return stored.load(Index, mapped=True)


def answers(work):
    index = load_index(work)
    return dict(zip(index.ids, index.answers.tolist(), strict=True))


if __name__ == "__main__":
    bovw_sft.stages.STAGES = STAGES
    from bovw_sft.cli import main, training

    training.name_the_poor = lambda work: None  # these stages leave nothing to grade
    main()
