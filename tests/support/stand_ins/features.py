import numpy as np
from stand_ins.pipeline import Numbers, note
from stand_ins.views import draw


def build(subject, out):
    views = subject.shard("render").load(Numbers) if subject.shard_path("render").exists() else draw(subject)
    out.save(Numbers(np.array([views.values[0], views.values[1:].sum()])))
    note(subject, "extract")
