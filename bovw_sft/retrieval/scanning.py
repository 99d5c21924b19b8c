"""Keep the closest few of many stored vectors: the inner loop both of finding words and of reading postings."""

from typing import Any

import numpy as np

from bovw_sft.jit import inlined
from bovw_sft.simd import BLOCK, GROUP, keep_smallest, squared_gap, squared_gaps

_IDS = 2**32  # a distance and a row sort as one float: distance * _IDS + row
_BATCH = 64
SCRATCH = 2 * _BATCH  # the length of the int32 array that `scan` needs


def empty_list(length: int, distance: int) -> tuple[float, ...]:
    """A list of the closest rows that admits any closer than `distance`, which is under 2**21."""
    return (float(distance * _IDS),) * length


@inlined
def split_key(key: float) -> tuple[int, int]:
    """The distance and the row of an entry of such a list."""
    return int(key) // _IDS, int(key) % _IDS


@inlined
def squared_distance(vectors: np.ndarray, vector: int, rows: np.ndarray, row: int) -> int:
    """Between one of `vectors`, which are one or two blocks long, and one of `rows`, which may be codes."""
    size, width = vectors.shape[1], rows.shape[1]
    total = squared_gap(vectors, vector * size, rows, row * width)
    if size > BLOCK:
        total += squared_gap(vectors, vector * size + BLOCK, rows, row * width + width // 2)
    return int(total)


@inlined
def squared_distances(vectors: np.ndarray, vector: Any, rows: np.ndarray, first: Any, count: int, out: Any) -> None:
    """Fill `out` with those to `count` rows from `first` on. The last group may overrun, but not `rows`."""
    done = 0
    while done < count and first + done + GROUP <= len(rows):
        vector_at, row_at = vector * vectors.shape[1], (first + done) * rows.shape[1]
        if vectors.shape[1] == BLOCK:
            squared_gaps(vectors, vector_at, rows, row_at, out, done, 1)
        else:
            squared_gaps(vectors, vector_at, rows, row_at, out, done, 2)
        done += GROUP
    for n in range(done, count):
        out[n] = squared_distance(vectors, vector, rows, first + n)


@inlined
def scan(
    closest: Any, vectors: np.ndarray, vector: Any, rows: np.ndarray, start: Any, end: int, scratch: np.ndarray
) -> Any:
    """The list `closest`, with whichever of `rows[start:end]` belong in it."""
    for first in range(start, end, _BATCH):
        count = min(end - first, _BATCH)
        squared_distances(vectors, vector, rows, first, count, scratch)
        # Few rows beat the worst one kept, but a branch on that would be mispredicted too often.
        passed, worst = np.uint64(0), split_key(closest[-1])[0]
        for n in range(count):
            scratch[np.uint64(_BATCH) + passed] = n
            passed += np.uint64(scratch[n] <= worst)
        for k in range(passed):
            at = scratch[np.uint64(_BATCH) + np.uint64(k)]
            closest = keep_smallest(closest, float(scratch[np.uint32(at)] * _IDS + first + at))
    return closest
