"""The Gaussian scale space. It has no doubled first octave, which is most of the cost of the usual SIFT."""

import threading
from functools import partial

import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.lanes import in_parts

BASE_SIGMA = 1.0  # against Lowe's 1.6 on a doubled image, this gives up only the finest third of an octave
LAYERS = 3  # an octave
_CAMERA_SIGMA = 0.5  # the blur that Lowe assumes of any photo
_SMALLEST_SIDE_PX = 16
_SIGMAS = BASE_SIGMA * 2 ** (np.arange(LAYERS + 3) / LAYERS)
_STEPS = np.sqrt(np.diff(_SIGMAS**2, prepend=_CAMERA_SIGMA**2))
_BELLS = [np.exp(-((np.arange(round(2.8 * step) + 1) / step) ** 2) / 2) for step in _STEPS]
_FILTERS = [tuple((bell / (2 * bell.sum() - 1)).astype(np.float32)) for bell in _BELLS]  # from the centre outward
_MARGINS = [sum(len(taps) - 1 for taps in _FILTERS[layer + 1 :]) for layer in range(len(_FILTERS))]
_CACHE_LINE = 64  # bytes
SHARED_ROWS = 128  # fewer are not worth handing to another thread
_scratch = threading.local()


def gaussian_octaves(grey: np.ndarray) -> list[np.ndarray]:
    """Octaves (LAYERS + 3, H, W) in grey levels. Pixel (x, y) of octave k lies at (x, y) * 2**k in the image.

    The arrays are overwritten by this thread's next call: fresh memory would cost more than the blurs.
    """
    needed = 2 * len(_SIGMAS) * grey.size + _CACHE_LINE
    if len(getattr(_scratch, "buffer", ())) < needed:
        _scratch.buffer = np.empty(needed, np.float32)
    free = _scratch.buffer[-_scratch.buffer.ctypes.data % _CACHE_LINE // 4 :]
    octaves: list[np.ndarray] = []
    source: np.ndarray = np.require(grey, requirements=("C", "W"))  # any other kind would need compiling
    while min(source.shape) >= _SMALLEST_SIDE_PX:
        size = len(_SIGMAS) * source.size
        octave, free = free[:size].reshape(-1, *source.shape), free[size:]
        in_parts(partial(_fill_rows, source, octave, not octaves), len(source), SHARED_ROWS)
        octaves.append(octave)
        source = octave[LAYERS, ::2, ::2]
    return octaves


def _fill_rows(source: np.ndarray, octave: np.ndarray, first: bool, start: int, end: int) -> None:
    """Some rows of every layer, and those around them that later layers draw on, so that no thread waits for another.

    Two threads may write the same row, with the same values.
    """
    for layer, (taps, margin) in enumerate(zip(_FILTERS, _MARGINS, strict=True)):
        top, bottom = max(start - margin, 0), min(end + margin, len(source))
        if layer or first:
            _blur_rows(octave[layer - 1] if layer else source, taps, octave[layer], top, bottom)
        else:
            octave[0, top:bottom] = source[top:bottom]


@kernel
def _blur_rows(source: np.ndarray, taps: tuple[np.float32, ...], out: np.ndarray, start: int, end: int) -> None:
    """Down and then across, a row at a time. A tuple's length is known when it compiles, so the taps unroll."""
    (height, width), reach = source.shape, len(taps) - 1
    padded = np.empty(width + 2 * reach, np.float32)
    row = padded[reach : reach + width]
    for y in range(start, end):
        for x in range(width):
            total = taps[0] * np.float32(source[y, x])
            for k in range(1, reach + 1):
                total += taps[k] * (np.float32(source[max(y - k, 0), x]) + source[min(y + k, height - 1), x])
            row[x] = total
        padded[:reach], padded[reach + width :] = row[0], row[width - 1]
        for x in range(width):
            total = taps[0] * padded[x + reach]
            for k in range(1, reach + 1):
                total += taps[k] * (padded[x + reach - k] + padded[x + reach + k])
            out[y, x] = total
