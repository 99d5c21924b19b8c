"""From a picture of a drawing to the centre lines of its strokes."""

import cv2
import numpy as np

from bovw_sft.sketch.edges import POINTS_A_SIDE
from bovw_sft.sketch.points import EdgePoints

MAX_SIDE_PX = 1200  # a one-pixel line on a canvas four times as large still shows
_LINE_SIDE_PX = POINTS_A_SIDE  # the drawing's long side when it is thinned, so that strokes weigh as edges do
_LEAST_CONTRAST = 14  # levels; JPEG ringing and the grain of paper stay below this
_LEAST_SIDE_PX = 8
_FLAT_LEVELS, _FLAT_SHARE = 2, 0.4  # a digital canvas has so many of its pixels so near one colour
_SHADED_SHARE = 0.05
_TWO_TONED_SHARE = 0.8  # of a silhouette's canvas is flat ground or flat ink
_RECTANGULAR = 0.9  # a mark that fills this share of its tightest box is a sheet of paper, not a silhouette
_WIDEST_PENCIL = 1 / 16  # of the photo's long side
_DEEPEST_SHADOW = 0.4  # of the paper's brightness; anything darker is the table
_PAPER_TINT = 0.05  # in shares of R + G + B; anything further from the paper's colour is the table
_CENTRAL = 0.1  # a drawing that reaches the photo's border still has this share of its ink in the middle
_FAINT, _FIRM = 0.3, 0.55  # of the ink's full contrast; a faint mark counts only where it joins a firm one
_SPECK = 0.04  # of the largest mark's long side
_FILLED = 0.2  # a mark with a disc of this share of the drawing inside it is a silhouette, not a stroke


def find_strokes(rgb: np.ndarray, alpha: np.ndarray | None = None) -> EdgePoints | None:
    """The strokes in `rgb` (H, W, 3), which is flattened onto white if there is an `alpha` (H, W). None if blank."""
    ink = _ink(rgb)
    if ink is None and alpha is not None:  # white strokes on a transparent ground
        ink = _ink(cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB))
    return None if ink is None else _centre_lines(ink)


def _ink(rgb: np.ndarray) -> np.ndarray | None:
    """(H, W) uint8, 255 on ink, cropped tight."""
    ground = np.median(np.concatenate([_rim(rgb), rgb[::16, ::16].reshape(-1, 3)]), axis=0)
    contrast = _largest_channel(cv2.absdiff(rgb, np.full_like(rgb, ground)))
    if _is_shaded(contrast) and not _is_silhouette(contrast):
        contrast = _contrast_on_paper(rgb)
    level, _ = cv2.threshold(contrast, 0, 255, cv2.THRESH_OTSU)
    marked = contrast[contrast > max(level, _LEAST_CONTRAST)]
    if not marked.size:
        return None
    full = np.percentile(marked, 75)
    faint = (contrast > max(_FAINT * full, _LEAST_CONTRAST / 2)).astype(np.uint8)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(faint)
    sides = boxes[:, 2:4].max(axis=1) * (np.bincount(labels[contrast > _FIRM * full], minlength=count) > 0)
    sides[0] = 0
    if sides.max() < _LEAST_SIDE_PX:
        return None
    ink = np.where(sides > _SPECK * sides.max(), 255, 0).astype(np.uint8).take(np.asarray(labels, np.intp))
    x, y, width, height = cv2.boundingRect(ink)
    return ink[y : y + height, x : x + width]


def _is_shaded(contrast: np.ndarray) -> bool:
    """Whether the ground is uneven, as in a photo. On a canvas, tones between ground and ink only rim a stroke."""
    spread = cv2.morphologyEx(contrast, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    shading = (contrast > _FLAT_LEVELS) & (contrast < contrast.max() * _FIRM) & (spread < _LEAST_CONTRAST)
    return bool((contrast <= _FLAT_LEVELS).mean() < _FLAT_SHARE or shading.mean() > _SHADED_SHARE)


def _is_silhouette(contrast: np.ndarray) -> bool:
    """Whether a flat mark takes up most of a flat ground, and is not the sheet of paper in a scan."""
    firm = contrast > _FIRM * contrast.max()
    flat = (contrast <= _FLAT_LEVELS) | (np.abs(contrast - np.median(contrast[firm])) <= _FLAT_LEVELS)
    if flat.mean() < _TWO_TONED_SHARE:
        return False
    contours, _ = cv2.findContours(firm.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    mark = max(contours, key=cv2.contourArea)
    width, height = cv2.minAreaRect(mark)[1]
    return contrast.size / 2 < cv2.contourArea(mark) < _RECTANGULAR * width * height


def _largest_channel(rgb: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def _contrast_on_paper(rgb: np.ndarray) -> np.ndarray:
    """(H, W) uint8: how far each pixel of a photo is from the paper or board around it, whatever the light."""
    rgb = cv2.GaussianBlur(rgb, (0, 0), 1.0)
    reach_px = int(max(rgb.shape) * _WIDEST_PENCIL) | 1
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    departures = _middle(grey).astype(np.float32) - _middle(cv2.medianBlur(grey, reach_px))
    darkest, lightest = np.percentile(departures, [0.2, 99.8])
    if lightest > max(-darkest, _LEAST_CONTRAST):  # chalk
        rgb = 255 - rgb
    window = np.ones((reach_px, reach_px), np.uint8)
    paper = cv2.morphologyEx(rgb, cv2.MORPH_CLOSE, window).astype(np.float32) + 1
    usual = np.median(_middle(paper)[::4, ::4], axis=(0, 1))
    light = cv2.transform(paper, np.ones((1, 3)))
    tint = _largest_channel(np.abs(paper / light[..., None] - usual / usual.sum()))
    unlike = (light < _DEEPEST_SHADOW * usual.sum()) | (tint > _PAPER_TINT)
    patches = cv2.connectedComponents(unlike.astype(np.uint8))[1]
    on_paper = (~(unlike & np.isin(patches, _rim(patches)))).astype(np.uint8)  # a patch further in is colouring
    on_paper = cv2.erode(on_paper, window[::4, ::4])  # the sheet's edge casts a thin shadow
    contrast = _largest_channel(1 - (rgb + np.float32(1)) / paper) * usual.mean() * on_paper
    grain = 2 * np.median(_middle(contrast))  # a closing follows the peaks of the noise, not its middle
    contrast = np.clip(contrast - grain, 0, 255).astype(np.uint8)
    contrast[_surroundings(contrast > _LEAST_CONTRAST / 2, on_paper == 0, window[::3, ::3])] = 0
    return contrast


def _surroundings(marks: np.ndarray, off_paper: np.ndarray, window: np.ndarray) -> np.ndarray:
    """(H, W) bool: the marks that reach the photo's border and keep out of its middle, such as a table's grain."""
    count, labels = cv2.connectedComponents(cv2.dilate((marks | off_paper).astype(np.uint8), window))
    groups = np.asarray(labels, np.intp)
    everywhere = np.bincount(groups[marks], minlength=count)
    central = np.bincount(_middle(groups)[_middle(marks)], minlength=count)
    return (np.isin(np.arange(count), _rim(groups)) & (central < _CENTRAL * everywhere))[groups]


def _rim(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _middle(image: np.ndarray) -> np.ndarray:
    rows, columns = image.shape[0] // 6, image.shape[1] // 6
    return image[rows : image.shape[0] - rows, columns : image.shape[1] - columns]


def _centre_lines(ink: np.ndarray) -> EdgePoints | None:
    scale = _LINE_SIDE_PX / max(ink.shape)
    size = max(round(ink.shape[1] * scale), 1), max(round(ink.shape[0] * scale), 1)
    cover = cv2.resize(ink, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    marks = np.pad(cover > 127 * min(scale, 1) ** 2, 8).astype(np.uint8) * 255
    depth = cv2.distanceTransform(marks, cv2.DIST_L2, 3)
    labels = cv2.connectedComponents(marks)[1]
    marks[np.isin(labels, labels[2 * depth > _FILLED * _LINE_SIDE_PX]) & (depth > 2)] = 0
    lines = cv2.ximgproc.thinning(marks, thinningType=cv2.ximgproc.THINNING_GUOHALL)
    xy = np.argwhere(lines)[:, ::-1]
    if len(xy) < _LEAST_SIDE_PX:
        return None
    soft = cv2.GaussianBlur(lines.astype(np.float32), (0, 0), 1.0)
    dx, dy = cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)
    cosine, sine = (cv2.GaussianBlur(part, (0, 0), 1.5)[lines > 0] for part in (dx * dx - dy * dy, 2 * dx * dy))
    angle = np.arctan2(sine, cosine) / 2 % np.pi
    length = 1 / np.maximum(np.abs(np.cos(angle)), np.abs(np.sin(angle)))  # of line in a pixel
    low, high = xy.min(axis=0), xy.max(axis=0)
    return EdgePoints((xy - (low + high) / 2) / (high - low).max(), angle, length)
