"""Orientations and RootSIFT descriptors, from gradients on small grids that are sampled around each keypoint."""

import numpy as np

from bovw_sft.features.keypoints import DESCRIPTOR_NORM, DESCRIPTOR_SIZE
from bovw_sft.features.pyramid import BASE_SIGMA, LAYERS
from bovw_sft.jit import inlined, kernel
from bovw_sft.sampling import sample_patch

_BINS = 36
_SECOND_PEAK = 0.8  # Lowe's
_COMPASS_SIDE, _COMPASS_STEP, _COMPASS_SIGMA = 11, 1.0, 1.9  # the orientation grid; step and window in sigmas
_SIDE, _STEP = 18, 0.8  # the descriptor grid: four cells of four gradients, and a border
_CELL_TOPS = np.array([0, 2, 6, 8])  # each cell draws on eight rows of gradients, from this one
_CLIP = 0.2  # Lowe's limit on one bin


def _compass_window() -> np.ndarray:
    offsets = (np.arange(_COMPASS_SIDE) - _COMPASS_SIDE // 2) * _COMPASS_STEP
    bell = np.exp(-(offsets**2) / (2 * _COMPASS_SIGMA**2))
    bell[[0, -1]] = 0
    return np.outer(bell, bell).ravel()[_COMPASS_SIDE + 1 : -_COMPASS_SIDE - 1].astype(np.float32)


def _cell_weights() -> np.ndarray:
    """(4, 16): how much each cell takes from each row or column of gradients, under Lowe's Gaussian window."""
    position = (np.arange(16) - 7.5) / 4
    tent = np.maximum(0, 1 - np.abs(position - (np.arange(4)[:, None] - 1.5)))
    return (tent * np.exp(-(position**2) / 8)).astype(np.float32)


_COMPASS_WINDOW = _compass_window()
_CELL_WEIGHTS = _cell_weights()


@kernel
def describe(octave: np.ndarray, extrema: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frames (M, 4) in the octave's pixels and descriptors (M, 128): one or two for each row of `extrema`."""
    frames = np.empty((2 * len(extrema), 4), np.float32)
    descriptors = np.empty((2 * len(extrema), DESCRIPTOR_SIZE), np.uint8)
    patch = np.zeros(_SIDE * _SIDE, np.float32)
    channels = np.empty(16 * 8 * 16, np.float32)
    pooled = np.empty(4 * 8 * 16, np.float32)
    histogram = np.empty(DESCRIPTOR_SIZE, np.float32)
    count = 0
    for n in range(len(extrema)):
        x, y, layer = float(extrema[n, 0]), float(extrema[n, 1]), extrema[n, 2]
        sigma = BASE_SIGMA * 2.0 ** (layer / LAYERS)
        image = octave[int(layer + 0.5)]
        step = _COMPASS_STEP * sigma
        sample_patch(image, x, y, (step, 0.0, 0.0, step), _COMPASS_SIDE, patch)
        for angle in _orientations(patch, channels, pooled, histogram):
            if np.isnan(angle):
                continue
            cos, sin = _STEP * sigma * np.cos(angle), _STEP * sigma * np.sin(angle)
            sample_patch(image, x, y, (cos, -sin, sin, cos), _SIDE, patch)
            _split_gradients(patch, channels)
            _pool(channels, pooled, histogram)
            _root_normalise(histogram, descriptors[count])
            frames[count, 0], frames[count, 1], frames[count, 2], frames[count, 3] = x, y, sigma, angle
            count += 1
    return frames[:count], descriptors[:count]


@inlined
def _orientations(patch: np.ndarray, bins: np.ndarray, weights: np.ndarray, votes: np.ndarray) -> tuple[float, float]:
    """The dominant gradient direction and a second one nearly as strong; NaN where there is none."""
    f = np.float32
    for n in range(len(_COMPASS_WINDOW)):
        gx = patch[n + _COMPASS_SIDE + 2] - patch[n + _COMPASS_SIDE]
        gy = patch[n + 2 * _COMPASS_SIDE + 1] - patch[n + 1]
        ax, ay = abs(gx), abs(gy)
        ratio = (ax if ax < ay else ay) / ((ay if ax < ay else ax) + f(1e-9))
        turn = ratio * (f(0.125) + f(0.04345) * (f(1) - ratio))  # arctangent in turns, to a quarter of a degree
        turn = f(0.25) - turn if ax < ay else turn
        turn = f(0.5) - turn if gx < 0 else turn
        bins[n] = (f(1) - turn if gy < 0 else turn) * f(_BINS)
        weights[n] = np.sqrt(gx * gx + gy * gy) * _COMPASS_WINDOW[n]
    votes[:] = 0
    for n in range(len(_COMPASS_WINDOW)):
        low = np.uint32(bins[n])
        upper = (bins[n] - f(low)) * weights[n]
        votes[low + np.uint32(3)] += weights[n] - upper
        votes[low + np.uint32(4)] += upper
    votes[3] += votes[_BINS + 3]
    votes[4] += votes[_BINS + 4]
    for n in range(3):
        votes[n], votes[_BINS + 3 + n] = votes[_BINS + n], votes[3 + n]
    for n in range(_BINS + 2):
        bins[n] = votes[n] + votes[n + 4] + f(4) * (votes[n + 1] + votes[n + 3]) + f(6) * votes[n + 2]
    first, second, first_height, second_height = np.nan, np.nan, 0.0, 0.0
    for n in range(_BINS):
        before, height, after = bins[n], bins[n + 1], bins[n + 2]
        if height > before and height >= after and height > second_height:
            angle = (n + 0.5 * (before - after) / (before - 2 * height + after)) * (2 * np.pi / _BINS)
            if height > first_height:
                first, first_height, second, second_height = angle, height, first, first_height
            else:
                second, second_height = angle, height
    return first, second if second_height >= _SECOND_PEAK * first_height else np.nan


@inlined
def _split_gradients(patch: np.ndarray, channels: np.ndarray) -> None:
    """Write each gradient as a sum of the two nearest of eight directions, which needs no arctangent.

    `channels` is flat: 16 rows of 8 directions of 16 columns.
    """
    zero, root2 = np.float32(0), np.float32(np.sqrt(2))
    for row in range(16):
        for column in range(16):
            n, at = row * _SIDE + column, row * 128 + column
            gx, gy = patch[n + _SIDE + 2] - patch[n + _SIDE], patch[n + 2 * _SIDE + 1] - patch[n + 1]
            for half in range(2):
                a, b, c, d = gx - abs(gy), gx if gx < gy else gy, gy - abs(gx), -gx if -gx < gy else gy
                channels[at + 64 * half] = a if a > zero else zero
                channels[at + 64 * half + 16] = root2 * b if b > zero else zero
                channels[at + 64 * half + 32] = c if c > zero else zero
                channels[at + 64 * half + 48] = root2 * d if d > zero else zero
                gx, gy = -gx, -gy


@inlined
def _pool(channels: np.ndarray, pooled: np.ndarray, histogram: np.ndarray) -> None:
    """Sum the channels over the 4x4 cells, first down the rows and then along them."""
    for cell in range(4):
        top = np.uint64(_CELL_TOPS[cell])
        w0, w1, w2, w3, w4, w5, w6, w7 = _CELL_WEIGHTS[cell, top : top + np.uint64(8)]
        rows, out = channels[128 * _CELL_TOPS[cell] :], pooled[128 * cell :]
        for n in range(128):
            upper = w0 * rows[n] + w1 * rows[n + 128] + w2 * rows[n + 256] + w3 * rows[n + 384]
            out[n] = upper + w4 * rows[n + 512] + w5 * rows[n + 640] + w6 * rows[n + 768] + w7 * rows[n + 896]
    for line in range(32):
        for cell in range(4):
            total = np.float32(0)
            for column in range(16):
                total += _CELL_WEIGHTS[cell, column] * pooled[16 * line + column]
            histogram[4 * line + cell] = total


@inlined
def _root_normalise(histogram: np.ndarray, out: np.ndarray) -> None:
    energy, total = np.float32(0), np.float32(1e-9)
    for n in range(len(histogram)):
        energy += histogram[n] * histogram[n]
    limit = np.float32(_CLIP) * np.sqrt(energy)
    for n in range(len(histogram)):
        histogram[n] = histogram[n] if histogram[n] < limit else limit
        total += histogram[n]
    scale = np.float32(DESCRIPTOR_NORM**2) / total
    for n in range(len(histogram)):
        value = np.sqrt(histogram[n] * scale) + np.float32(0.5)
        out[n] = np.uint8(np.int32(value if value < np.float32(255) else np.float32(255)))
