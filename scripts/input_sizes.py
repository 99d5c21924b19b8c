"""Print the CPU time and peak memory of commands and API calls on small and large inputs, as a Markdown table.

    python scripts/input_sizes.py DIR [pictures] [book] [mesh] [video] [WORK...]

The inputs are made in DIR/inputs, and kept for the next run. Each WORK is a trained work folder, whose commands are
timed too. Everything runs as one job. Run it twice after installing, because the first run includes compiling.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

NO_VIEWS = "render = { learning.bends = 1, validation.bends = 0, decoy.bends = 0, test.bends = 0 }"
# The call is timed on its second go, when the libraries are loaded.
API = """
import time, numpy, PIL.Image, bovw_sft
{setup}
for _ in range(2):
    started = time.process_time()
    assert {call}
print(time.process_time() - started)
"""
FIRST_PAGE = """
import PIL.Image, bovw_sft
index = bovw_sft.open_index("work")
PIL.Image.fromarray(index.artwork(index.objects[0])).save("page.jpg")
print(len(index.objects))
"""


def run(*words: str) -> tuple[float, float, str]:
    """CPU seconds, peak megabytes and output. This process stays small, because a child inherits its peak."""
    environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, *words], stdout=output, stderr=output, env=environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        if process.returncode:
            sys.exit(f"{shlex.join(words)} failed:\n{output.read()}")
        peak_mb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return usage.ru_utime + usage.ru_stime, peak_mb, output.read(10_000)


def command(line: str, note: str = "") -> None:
    jobs = [] if line.startswith("status") else ["--jobs", "1"]
    seconds, peak_mb, output = run("-m", "bovw_sft", *line.split(), *jobs)
    if "nothing found" in output:
        sys.exit(f"{line} missed its object, so its time says nothing")
    print(f"| `{line}`{note} | {seconds:.1f} | {peak_mb:.0f} |", flush=True)


def api(setup: str, call: str, note: str = "") -> None:
    _, peak_mb, output = run("-c", API.format(setup=setup, call=call))
    print(f"| `{call}`{note} | {float(output):.2f} | {peak_mb:.0f} |", flush=True)


def pictures() -> None:
    for size in ("0.3", "48"):
        photo, sketch = f"../inputs/photo-{size}.jpg", f"../inputs/sketch-{size}.jpg"
        command(f"train ../inputs/page-{size}.jpg --work page-{size}")
        command(f"sketch index --work page-{size} --no-cnn")
        for options in ("", " --mesh", " --out out", " --out out --overlay ../inputs/pages/1.jpg"):
            command(f"query {photo} --work pages{options}")
        for options in ("", " --out out"):
            command(f"sketch query {sketch} --work page-{size}{options}")
        opened = "index = bovw_sft.open_index('pages')"
        api(opened, f"index.recognise('{photo}').detections")
        api(
            f"{opened}; rgb = numpy.array(PIL.Image.open('{photo}'))", "index.recognise(rgb).detections", f", {size} MP"
        )
        api(f"finder = bovw_sft.open_sketch_index('page-{size}')", f"finder.search('{sketch}').results")
    for suffix in ("png", "heic"):
        command(f"query ../inputs/photo-48.{suffix} --work pages")


def book() -> None:
    Path("no-views.toml").write_text(NO_VIEWS)
    for pages in (30, 300):
        shutil.copy(f"../inputs/book-{pages}.pdf", "book.pdf")
        command(f"render book.pdf --work book-{pages} --config no-views.toml", f", {pages} pages")
    command("render --work book-300", ", unchanged")
    shutil.copy("../inputs/book-300-edited.pdf", "book.pdf")
    command("render --work book-300", ", one page edited")


def mesh() -> None:
    for faces in (10_000, 100_000):
        command(f"train ../inputs/mesh-{faces}.glb --work mesh-{faces}")
        for options in ("", " --mesh --json", " --out out"):
            command(f"query ../inputs/photo-mesh.jpg --work mesh-{faces}{options}")


def video() -> None:
    for minutes, options in ((1, ""), (10, ""), (1, " --mesh"), (1, " --out out")):
        command(f"query ../inputs/video-{minutes}.mp4 --work pages{options}")


def catalogue(work: Path) -> None:
    """Its first page stands in for a photo."""
    Path("work").unlink(missing_ok=True)
    Path("work").symlink_to(work)
    note = f", a catalogue of {run('-c', FIRST_PAGE)[2].strip()}"
    for line in ("train", "status", "query page.jpg", "query page.jpg --mesh --out out", "inspect", "evaluate"):
        command(f"{line} --work work", note)
    api("", "bovw_sft.open_index('work').objects", note)
    api("index = bovw_sft.open_index('work')", "index.recognise('page.jpg').detections", note)


def main(folder: Path, names: list[str]) -> None:
    groups = {group.__name__: group for group in (pictures, book, mesh, video)}
    works = [Path(name).absolute() for name in names if name not in groups]
    if not all((work / "index.h5").exists() for work in works):
        sys.exit(__doc__)
    if not (folder / "inputs" / "video-10.mp4").exists():
        run(str(Path(__file__).with_name("sized_inputs.py")), str(folder / "inputs"))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        os.chdir(scratch)
        run("-m", "bovw_sft", "train", "../inputs/pages", "--work", "pages", "--jobs", "1")
        run("-m", "bovw_sft", "query", "../inputs/photo-0.3.jpg", "--work", "pages", "--mesh")
        print("| Run | CPU s | Peak MB |\n|---|---|---|")
        for name in (name for name in groups if name in names or not names):
            groups[name]()
        for work in works:
            catalogue(work)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
