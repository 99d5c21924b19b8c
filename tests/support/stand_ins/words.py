from stand_ins.pipeline import Numbers, note


def build(run, out):
    """Keeps its words while the settings stay, as a vocabulary does."""
    out.save(run.previous.load(Numbers) if run.previous else Numbers(run.rng().random(8)))
    note(run.subjects[0], "vocab-again" if run.previous else "vocab")
