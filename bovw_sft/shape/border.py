"""The page's border against the background: the only evidence there is in a blank margin."""

from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.tone import Tone
from bovw_sft.shape.view import SurfaceView

_SAMPLES = 96  # a centimetre apart on A4
_DEPTH, _DEPTH_STEPS = 0.2, 96  # how far into the page a margin is followed, as a share of the page's extent
_BLANK = 14  # grey levels by which a margin may vary near the border, and twice that at full depth
_MIN_MARGIN_PX = 3.0  # in a narrower one, the border blurs into the print
_MIN_FACING = 0.1
_REACH_PX = (2, 60)
_STEP = 10.0  # the step in grey levels that counts as half an edge
_SHADING = 0.6  # the logarithm of the change in light at which a grey is half as likely to be the margin
_JUMP = 0.1  # the score that it costs for neighbouring samples to differ by a pixel
_MIN_SCORE = 0.3
_SIGMA_PX = 0.5


@dataclass(frozen=True)
class Border:
    """Points round the page, in order, and how much blank margin lies inside each."""

    uv: np.ndarray  # (B, 2)
    along: np.ndarray  # (B, 2) one millimetre along the border, in uv
    inward: np.ndarray  # (B, 2) one millimetre into the page, in uv
    margin_mm: np.ndarray  # (B,)
    tone: np.ndarray  # (B,) the margin's grey level


def page_border(page: np.ndarray, mask: np.ndarray | None, size_mm: tuple[float, float]) -> Border:
    """Sample the page's rectangle, or the outline of a cut-out's largest part."""
    size = np.array(size_mm)
    outline = np.array([[0.0, 0.0], [1, 0], [1, 1], [0, 1]])
    if mask is not None and (mask > 127).any():
        contours, _ = cv2.findContours((mask > 127).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        outline = (max(contours, key=cv2.contourArea).reshape(-1, 2)[::-1] + 0.5) / mask.shape[::-1]
    outline = np.vstack([outline, outline[:1]]) * size
    walked = np.r_[0, np.linalg.norm(np.diff(outline, axis=0), axis=1).cumsum()]
    spots = (np.arange(_SAMPLES) + np.array([[0.2], [0.5], [0.8]])) * walked[-1] / _SAMPLES
    before, points, after = np.stack([np.interp(spots, walked, axis) for axis in outline.T], -1)
    chord = np.linalg.norm(after - before, axis=1)
    straight = chord > 0.98 * (spots[2] - spots[0])  # a corner has no normal
    points, along = points[straight], (after - before)[straight] / chord[straight, None]
    inward = along[:, ::-1] * (-1, 1)
    if not len(points):
        return Border(points, along, inward, np.empty(0), np.empty(0))
    depths = (np.arange(_DEPTH_STEPS) + 1) * _DEPTH * np.sqrt(size.prod()) / _DEPTH_STEPS
    texels = page.shape[::-1] / size
    profiles = _profiles(page, points * texels - 0.5, inward * texels, along * texels * depths[2], depths)
    marked = np.abs(profiles - profiles[:, :1]) > _BLANK + depths / depths[-1] * _BLANK
    marked[:, -1] = True
    return Border(points / size, along / size, inward / size, depths[marked.argmax(1)], profiles[:, 0])


def _profiles(
    image: np.ndarray, at: np.ndarray, across: np.ndarray, along: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Grey levels (B, S) at `at + step * across`, each the mean of three parallel lines `along` apart."""
    starts = (at + np.array([-1, 0, 1])[:, None, None] * along).astype(np.float32)
    xs, ys = (starts[..., k, None] + np.outer(across[:, k], steps).astype(np.float32) for k in range(2))
    lines = cv2.remap(
        image, xs.reshape(-1, len(steps)), ys.reshape(-1, len(steps)), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return lines.reshape(3, -1, len(steps)).mean(0, dtype=np.float32)


@kernel
def _best_path(scores: np.ndarray, jump: float) -> np.ndarray:
    """The column (B,) in each row of `scores` (B, S) that gives the most in all, less `jump` a column moved."""
    rows, cols = scores.shape
    total, source = np.zeros(cols), np.empty((rows, cols), np.intp)
    for row in range(rows):
        for col in range(cols):
            source[row, col] = col
        for col in range(1, cols):
            if total[col - 1] - jump > total[col]:
                total[col], source[row, col] = total[col - 1] - jump, source[row, col - 1]
        for col in range(cols - 2, -1, -1):
            if total[col + 1] - jump > total[col]:
                total[col], source[row, col] = total[col + 1] - jump, source[row, col + 1]
        for col in range(cols):
            total[col] += scores[row, col]
    path, col = np.empty(rows, np.intp), 0
    for other in range(cols):
        col = other if total[other] > total[col] else col
    for row in range(rows - 1, -1, -1):
        path[row], col = col, source[row, col]
    return path


def align_border(border: Border, view: SurfaceView, reach_mm: np.ndarray, tone: Tone | None) -> Evidence:
    """Look for the border within `reach_mm` (B,) of where the surface puts it: a step with a blank margin inside."""
    pixels, jacobian = view.project(border.uv)
    along, inward = ((jacobian @ direction[..., None])[..., 0] for direction in (border.along, border.inward))
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-9
    outward = along[:, ::-1] * (1, -1)
    margin_px = -border.margin_mm * (inward * outward).sum(1)
    used = view.shows(border.uv, _MIN_FACING) & (margin_px > _MIN_MARGIN_PX)
    if not used.any():
        return Evidence.none()
    pixels, along, outward, margin_px = pixels[used], along[used], outward[used], margin_px[used]
    reach_px = np.clip(reach_mm[used] * view.fit.px_per_mm, *_REACH_PX)[:, None]
    half = int(reach_px.max()) + 10
    steps = np.arange(-half, half + 1.0)
    profiles = _profiles(view.photo[0], pixels, outward, 1.5 * along, steps)
    slope = np.abs(cv2.sepFilter2D(profiles, -1, np.array([-1, -2, 0, 2, 1]) / 3, np.ones(1)))
    edge = slope**2 / (slope**2 + _STEP**2)
    peak = np.zeros(slope.shape, bool)
    peak[:, 1:-1] = (slope[:, 1:-1] >= slope[:, :-2]) & (slope[:, 1:-1] > slope[:, 2:])
    edge *= peak
    # The true border is the first step on the way out through the margin.
    crossed = edge.cumsum(1) - edge
    first = np.arange(len(steps)) - np.minimum(0.8 * margin_px[:, None] - 2, reach_px + 8).astype(np.intp)
    crossed -= np.take_along_axis(crossed, np.clip(first, 0, np.arange(len(steps))), 1)
    scores = edge * np.exp(-crossed - 0.5 * (steps / reach_px) ** 2) * (np.abs(steps) <= reach_px)
    if tone is not None:
        scores /= 1 + (tone.shading(border.tone[used, None], np.roll(profiles, 2, axis=1)) / _SHADING) ** 4
    path, rows = _best_path(scores.astype(np.float64), _JUMP), np.arange(len(scores))
    path = np.clip(path, 1, len(steps) - 2)
    score = scores[rows, path]
    left, top, right = (slope[rows, path + k] for k in (-1, 0, 1))
    offset = steps[path] + np.clip((right - left) / (2 * np.maximum(2 * top - left - right, 1e-6)), -0.5, 0.5)
    precision = outward[:, (0, 0, 1)] * outward[:, (0, 1, 1)] * (score / _SIGMA_PX**2)[:, None]
    return Evidence(border.uv[used], pixels + offset[:, None] * outward, precision)[score > _MIN_SCORE]
