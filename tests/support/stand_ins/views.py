from stand_ins.pipeline import Numbers, note

from bovw_sft.stages.pages import load_page


def draw(subject):
    values = subject.rng("views").random(2000)
    values[0] = load_page(subject.work, subject.content).rgb.mean()
    return Numbers(values)


def build(subject, out):
    out.save(draw(subject))
    note(subject, "render")
