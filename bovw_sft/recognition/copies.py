"""Which pictures are one page in different files, such as a print master and the smaller JPEG made from it."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from bovw_sft.meshes.triangles import groups
from bovw_sft.recognition.gallery import Gallery

_GRID, _GRID_LEVELS = 8, 4  # cells along each side, and how far their means may differ
_NEIGHBOURS = 4  # that are compared in full; a book of forms has thousands that are nearly the same
_SHAPE_TOLERANCE = 0.005  # of the long side
_GREY_BLUR_PX, _COLOUR_BLUR_PX = 1.2, 5.0  # they even out resampling and JPEG, which keeps colour coarsely
_SHIFT_PX = 0.3  # since sizes are rounded to whole pixels
_MOST_LEVELS = 16  # of 255; resaving and resizing give up to 13, and one other word of small print 39 or more


def find_originals(gallery: Gallery) -> np.ndarray | None:
    """For each picture (N,), the lowest number among its copies and itself. None if there are no copies."""
    count = len(gallery.extents)
    grids = np.array([_resized(gallery.thumbnail(number), (_GRID, _GRID)).ravel() for number in range(count)])
    nearest = KDTree(grids).query(grids, 1 + _NEIGHBOURS, distance_upper_bound=_GRID_LEVELS * _GRID)[1]
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(nearest.tolist()) for b in row if a != b < count}
    links = np.array([pair for pair in pairs if _are_copies(gallery, *pair)])
    if not len(links):
        return None
    pages = groups(count, *links.T)
    return np.unique(pages, return_index=True)[1][pages]


def _are_copies(gallery: Gallery, *numbers: int) -> bool:
    if np.ptp(gallery.extents[[*numbers]], axis=0).max() > _SHAPE_TOLERANCE or any(map(gallery.form, numbers)):
        return False
    return _difference(*(gallery.picture(number, colour=True) for number in numbers)) <= _MOST_LEVELS


def _difference(first: np.ndarray, second: np.ndarray) -> float:
    """The largest one in fine grey detail or in coarse colour, less what a slight shift would explain."""
    height, width = np.minimum(first.shape[:2], second.shape[:2]).tolist()
    colours = [_resized(picture, (width, height)) for picture in (first, second)]
    greys, largest = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in colours], 0.0
    for pair, blur_px in ((greys, _GREY_BLUR_PX), (colours, _COLOUR_BLUR_PX)):
        one, other = (cv2.GaussianBlur(picture, (0, 0), blur_px) for picture in pair)
        slope = cv2.morphologyEx(one, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / 2
        largest = max(largest, float((np.abs(one - other) - _SHIFT_PX * slope).max()))
    return largest


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
