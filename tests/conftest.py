"""One small trained work folder, which every end-to-end test shares. Tests that change it work on a copy."""

import json
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

SMALL_CONFIG = """
[render.learning]
bends = 10
[render.validation]
bends = 2
[render.decoy]
bends = 1
[render.test]
bends = 2
min_size_px = 400
degradation = 0.3
"""
MANIFEST = """path,id,width_mm,title
poster.png,poster,210,"Spring, 2nd edition"
comic.png,comic,210,
comic.png,comic-reprint,210,
map.png,../карта,210,
cover.png,cover,,
"""


@dataclass(frozen=True)
class Trained:
    work: Path
    manifest: Path
    pages: dict  # Artwork by kind; "article" is not in the catalogue


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    from click.testing import CliRunner
    from PIL import Image

    from bovw_sft.cli import cli
    from bovw_sft.synthesis.artwork import make_page

    root, rng = tmp_path_factory.mktemp("trained"), np.random.default_rng(7)
    pages = {kind: make_page(rng, kind) for kind in ("poster", "comic", "map", "cover", "article")}
    for kind, page in pages.items():
        Image.fromarray(page.rgb).save(root / f"{kind}.png", compress_level=1)
    manifest, config, work = root / "pages.csv", root / "small.toml", root / "work"
    manifest.write_text(MANIFEST, encoding="utf-8")
    config.write_text(SMALL_CONFIG)
    arguments = ["train", manifest, "--work", work, "--config", config, "--jobs", 1]
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return Trained(work, manifest, pages)


@pytest.fixture(scope="session")
def recogniser(trained):
    import bovw_sft

    return bovw_sft.open_index(trained.work)


@pytest.fixture(scope="session")
def run(trained):
    """Run a command in this process, on the shared work folder unless the arguments name another."""
    from click.testing import CliRunner

    from bovw_sft.cli import cli

    def invoke(command, *arguments, status=0, **options):
        words = [command, "--work", trained.work, *arguments]
        result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def scheduler(tmp_path):
    """A Dask scheduler with two workers, on loopback."""
    from stand_ins.processes import start, wait_until

    file = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tmp_path}
    worker = ["distributed.cli.dask_worker", *common, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    processes = [start("distributed.cli.dask_scheduler", *common, "--port", 0, **quiet)]
    processes += [start(*worker, pause_s=0.1, **quiet) for _ in range(2)]

    def address():
        with suppress(FileNotFoundError, ValueError):
            return json.loads(file.read_text())["address"]

    try:
        wait_until(address)
        yield SimpleNamespace(address=address(), process=processes[0], workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
