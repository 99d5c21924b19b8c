"""Time the sketch scan over 1.2 million descriptors on one core, and compare it with the exhaustive 2D search.

    python scripts/benchmark_sketch.py SKETCH... --work DIR [--work DIR] [--pictures N]

The descriptors are made from the real edge maps in the given sketch indexes. First come 30,000 random crops, turned and
mirrored. Each descriptor is then that of two crops laid over each other, both shifted at random and the second fainter.
A descriptor is linear in the edges and a shift only rotates its components, so this is exact, and takes seconds.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numpy as np
from scipy.linalg import block_diag

from bovw_sft import open_sketch_index
from bovw_sft.media.images import find_images
from bovw_sft.parallel import use_one_thread
from bovw_sft.sketch.descriptor import Codes, FeatureMap, feature_map
from bovw_sft.sketch.methods import METHODS
from bovw_sft.sketch.points import EdgePoints
from bovw_sft.sketch.polynomial import Polynomials
from bovw_sft.sketch.search import SHORTLIST, search
from bovw_sft.stages.sketch_query import read_sketch

DIMENSIONS = 243
TOP = 25
CROPS = 30_000
CROP_POINTS = 1500  # are sampled from an edge map, to save time
BATCH = 500  # descriptors that share their two shifts
REPEATS = 3


def crop(packed: np.ndarray, rng: np.random.Generator) -> EdgePoints:
    edges = EdgePoints.unpacked(packed[rng.permutation(len(packed))[:CROP_POINTS]])
    turn, zoom = rng.normal(0, 0.15), rng.uniform(1, 1.8)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    xy = (edges.xy - rng.uniform(-0.5, 0.5, 2) * (1 - 1 / zoom)) @ rotation * zoom
    inside = (np.abs(xy) < rng.permutation([0.5, rng.uniform(0.33, 0.5)])).all(axis=1)
    return EdgePoints(xy[inside], edges.angle[inside] + turn, edges.weight[inside]).stretched(rng.choice([1, -1]), 1)


def shifting(features: FeatureMap, shift: np.ndarray) -> np.ndarray:
    """(D, D) what flat descriptors are multiplied by when their edges move by `shift` (2,)."""
    turns = np.outer(shift, features.frequencies[1:])
    x, y = (block_diag(1, *([[np.cos(t), np.sin(t)], [-np.sin(t), np.cos(t)]] for t in axis)) for axis in turns)
    return np.kron(np.kron(x, y), np.eye(features.shape[2])).astype(np.float32)


def make_codes(maps: Sequence[np.ndarray], features: FeatureMap, count: int, rng: np.random.Generator) -> Codes:
    chosen = rng.integers(len(maps), size=min(CROPS, count))
    crops = np.array([features.describe(crop(maps[at], rng)).ravel() for at in chosen], np.float32)
    crops = crops[crops[:, 0] > 0]
    crops /= crops[:, :1].copy()
    parts = []
    for start in range(0, count, BATCH):
        size = min(BATCH, count - start)
        first, second = (
            crops[rng.integers(len(crops), size=size)] @ shifting(features, rng.uniform(-0.1, 0.1, 2)) for _ in range(2)
        )
        parts.append(features.encode((first + rng.uniform(0.2, 0.8, (size, 1)) * second).reshape(-1, *features.shape)))
    return Codes.joined(parts)


def seconds(work: Callable[[], object]) -> float:
    """Processor time, which other programs disturb less than the clock's."""
    started = time.process_time()
    work()
    return time.process_time() - started


@click.command(help=__doc__)
@click.argument("sketches", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--work", "folders", multiple=True, required=True, help="A work folder that has a sketch index.")
@click.option("--pictures", type=click.IntRange(TOP), default=1_200_000, show_default=True)
@click.option("--shortlist", type=click.IntRange(TOP), default=SHORTLIST, show_default=True)
def main(sketches: tuple[Path, ...], folders: tuple[str, ...], pictures: int, shortlist: int) -> None:
    use_one_thread()
    rng, features = np.random.default_rng(0), feature_map(DIMENSIONS)
    maps = [edges for folder in folders for edges in open_sketch_index(folder).index.edges]
    codes = make_codes(maps, features, pictures, rng)
    size = (codes.values.nbytes + codes.inverse_norms.nbytes) / pictures
    print(f"{pictures} descriptors from {len(maps)} edge maps, {size:.0f} bytes each")
    matrix, vector = codes.values.T.astype(np.float32, order="C"), rng.random(DIMENSIONS, np.float32)

    def measure(strokes: EdgePoints) -> tuple[float, ...]:
        def scan(length: int) -> np.ndarray:
            return search(Polynomials(strokes, features, METHODS["fit"].sweep), codes, TOP, length).rows

        times = [(seconds(lambda: scan(shortlist)), seconds(lambda: matrix @ vector)) for _ in range(REPEATS)]
        searching, product = np.median(times, axis=0)
        return (
            100 * np.isin(scan(pictures), scan(shortlist)).mean(),
            1000 * searching,
            1000 * product,
            searching / product,
        )

    print(f"{'sketch':<24}{f'% of top {TOP}':>12}{'search ms':>12}{'product ms':>12}{'ratio':>12}")
    rows = []
    for path in find_images(sketches):
        rows.append(measure(read_sketch(path)))
        print(f"{path.name:<24}" + "".join(f"{value:>12.1f}" for value in rows[-1]))
    print(f"{'mean':<24}" + "".join(f"{value:>12.1f}" for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
