"""The Gaussian scale space. It has no doubled first octave, which is most of the cost of the usual SIFT."""

import threading

import cv2
import numpy as np

BASE_SIGMA = 1.0  # against Lowe's 1.6 on a doubled image, this gives up only the finest third of an octave
LAYERS = 3  # an octave
_CAMERA_SIGMA = 0.5  # the blur that Lowe assumes of any photo
_SMALLEST_SIDE_PX = 16
_SIGMAS = BASE_SIGMA * 2 ** (np.arange(LAYERS + 3) / LAYERS)
_STEPS = np.sqrt(np.diff(_SIGMAS**2, prepend=_CAMERA_SIGMA**2))
_FILTERS = [cv2.getGaussianKernel(2 * round(2.8 * step) + 1, step, cv2.CV_32F) for step in _STEPS]
_scratch = threading.local()


def gaussian_octaves(grey: np.ndarray) -> list[np.ndarray]:
    """Octaves (LAYERS + 3, H, W) in grey levels. Pixel (x, y) of octave k lies at (x, y) * 2**k in the image.

    The arrays are overwritten by this thread's next call: fresh memory would cost more than the blurs.
    """
    needed = 2 * len(_SIGMAS) * grey.size
    if len(getattr(_scratch, "buffer", ())) < needed:
        _scratch.buffer = np.empty(needed, np.float32)
    free = _scratch.buffer
    octaves: list[np.ndarray] = []
    source = grey
    while min(source.shape) >= _SMALLEST_SIDE_PX:
        size = len(_SIGMAS) * source.size
        octave, free = free[:size].reshape(-1, *source.shape), free[size:]
        if octaves:
            octave[0] = source
        else:
            octave[1] = source
            _blur(octave[1], _FILTERS[0], octave[0])
        for layer in range(1, len(_SIGMAS)):
            _blur(octave[layer - 1], _FILTERS[layer], octave[layer])
        octaves.append(octave)
        source = octave[LAYERS, ::2, ::2]
    return octaves


def _blur(source: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    cv2.sepFilter2D(source, cv2.CV_32F, taps, taps, dst=out, borderType=cv2.BORDER_REPLICATE)
