from functools import partial

import numpy as np
from stand_ins.pipeline import Index, Numbers, note


def answer(draft, subject):
    return subject.shard("extract").load(Numbers).values + np.array([0, draft.load(Numbers).values.sum()])


def build(run, out):
    with run.scratch("draft") as draft:
        draft.save(run.artifact("vocab").load(Numbers))
    found = run.map(partial(answer, run.artifact("draft")), run.subjects)
    rows = [(item, row) for row, subject in zip(found, run.subjects, strict=True) for item in run.items(subject)]
    widths_mm = np.array([item.size_mm[0] for item, _ in rows])
    with run.publish() as index:
        index.save(Index([item.id for item, _ in rows], widths_mm, np.array([row for _, row in rows])))
        note(run.subjects[0], "thresholds")


def published_ids(index):
    return index.load(Index).ids
