"""Paper as a chain of flat strips hinged on straight rulings: exactly isometric, with two dozen unknowns.

This is Perriollat and Bartoli's model with rulings that fan out smoothly. A fitting step costs a fortieth of a step on
the mesh, so many starts can be tried.
"""

import numpy as np

from bovw_sft.jit import kernel

HINGES = 14
# A sheet is one row of numbers. The first UNKNOWNS are fitted.
POSITION = 0  # 3: where the origin is in the camera frame, mm
TURN = 3  # 3: a small rotation about the origin, folded into FRAME after each step
ZOOM = 6  # the focal length, over that of the camera given
FAN = 7  # 3: the rulings' angle from square to the spine, as a quadratic along the spine, radians
ANGLES = 10  # HINGES: each hinge's angle, radians
UNKNOWNS = ANGLES + HINGES
FRAME = UNKNOWNS  # 9: rotation from the page's frame to the camera's, of the strip that holds the origin
SPINE = FRAME + 9  # direction of the line through the page's centre on which the hinges are spaced, radians
LENGTH = SPINE + 1  # the page's extent along the spine, mm
ROOT = LENGTH + 1  # which strip holds the origin
ORIGIN = ROOT + 1  # 2: a point amid the evidence, mm from the page's centre
WIDTH = ORIGIN + 2

_LONGEST_TURN = 0.5  # radians in one step: about as far as a linearised rotation holds
_LEAST_ZOOM = 0.2


def folded(sheet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rulings and strips of a sheet (WIDTH,), as `fold` describes them."""
    rulings, strips = np.empty((HINGES, 4)), np.empty((HINGES + 1, 3, 4))
    fold(sheet, rulings, strips, np.zeros((HINGES + 1, 7, UNKNOWNS)))
    return rulings, strips


@kernel
def _rotate(x: float, y: float, z: float, angle: float, matrix: np.ndarray, out: np.ndarray) -> None:
    """Turn the three columns of `matrix` about the unit axis (x, y, z), into `out`."""
    cos, sin = np.cos(angle), np.sin(angle)
    for col in range(3):
        a, b, c = matrix[0, col], matrix[1, col], matrix[2, col]
        along = (1 - cos) * (x * a + y * b + z * c)
        out[0, col] = cos * a + sin * (y * c - z * b) + along * x
        out[1, col] = cos * b + sin * (z * a - x * c) + along * y
        out[2, col] = cos * c + sin * (x * b - y * a) + along * z


@kernel
def _add_spin(motion: np.ndarray, unknown: int, scale: float, axis: np.ndarray, pivot: np.ndarray) -> None:
    """Let an unknown spin a strip about an axis through a pivot."""
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        motion[i, unknown] += scale * (pivot[j] * axis[k] - pivot[k] * axis[j])
        motion[3 + i, unknown] += scale * axis[i]


@kernel
def fold(sheet: np.ndarray, rulings: np.ndarray, strips: np.ndarray, motions: np.ndarray) -> None:
    """Hinge the strips outwards from the one that holds the origin.

    Fills `rulings` (HINGES, 4) with a point of each and its unit normal in the page, `strips` (HINGES + 1, 3, 4) with
    each one's rotation and translation into the camera frame, and `motions` (HINGES + 1, 7, UNKNOWNS) with each
    unknown's effect on a strip's shift, its spin about the camera's centre, and the zoom.
    """
    axis, pivot, root = np.empty(3), np.empty(3), int(sheet[ROOT])
    base = strips[root]
    for i in range(7):
        for j in range(UNKNOWNS):
            motions[root, i, j] = i == j and not TURN <= j < ZOOM
    for i in range(3):
        for j in range(3):
            base[i, j] = sheet[FRAME + 3 * i + j]
        base[i, 3] = sheet[POSITION + i] - base[i, 0] * sheet[ORIGIN] - base[i, 1] * sheet[ORIGIN + 1]
        pivot[i] = sheet[POSITION + i]
    for i in range(3):
        for j in range(3):
            axis[j] = i == j
        _add_spin(motions[root], TURN + i, 1.0, axis, pivot)
    spine_x, spine_y = sheet[LENGTH] * np.cos(sheet[SPINE]), sheet[LENGTH] * np.sin(sheet[SPINE])
    for step in range(HINGES):
        hinge, side = (root + step, 1.0) if root + step < HINGES else (HINGES - 1 - step, -1.0)
        near, far = (hinge, hinge + 1) if side > 0 else (hinge + 1, hinge)
        inner, outer, motion = strips[near], strips[far], motions[far]
        s = (hinge + 1) / (HINGES + 1) - 0.5
        x, y = s * spine_x, s * spine_y
        direction = sheet[SPINE] + sheet[FAN] + s * (sheet[FAN + 1] + s * sheet[FAN + 2])
        cos, sin = np.cos(direction), np.sin(direction)
        rulings[hinge, 0], rulings[hinge, 1], rulings[hinge, 2], rulings[hinge, 3] = x, y, cos, sin
        for i in range(3):
            pivot[i] = inner[i, 0] * x + inner[i, 1] * y + inner[i, 3]
            axis[i] = inner[i, 1] * cos - inner[i, 0] * sin
        _rotate(axis[0], axis[1], axis[2], side * sheet[ANGLES + hinge], inner, outer)
        for i in range(7):
            for j in range(UNKNOWNS):
                motion[i, j] = motions[near, i, j]
        _add_spin(motion, ANGLES + hinge, side, axis, pivot)
        for i in range(3):
            outer[i, 3] = pivot[i] - outer[i, 0] * x - outer[i, 1] * y
            axis[i] = inner[i, 2] - outer[i, 2]  # swinging a ruling spins all beyond it about this
        for power, scale in enumerate((1.0, s, s * s)):
            _add_spin(motion, FAN + power, scale, axis, pivot)


@kernel
def place(rulings: np.ndarray, strips: np.ndarray, u: float, v: float, strip: int) -> tuple[int, float, float, float]:
    """The strip that holds a page point, sought from a nearby one, and the point in the camera frame."""
    while strip > 0:
        if (u - rulings[strip - 1, 0]) * rulings[strip - 1, 2] > (rulings[strip - 1, 1] - v) * rulings[strip - 1, 3]:
            break
        strip -= 1
    while strip < HINGES and (u - rulings[strip, 0]) * rulings[strip, 2] > (rulings[strip, 1] - v) * rulings[strip, 3]:
        strip += 1
    return (
        strip,
        strips[strip, 0, 0] * u + strips[strip, 0, 1] * v + strips[strip, 0, 3],
        strips[strip, 1, 0] * u + strips[strip, 1, 1] * v + strips[strip, 1, 3],
        max(strips[strip, 2, 0] * u + strips[strip, 2, 1] * v + strips[strip, 2, 3], 1e-3),
    )


@kernel
def bend_points(rulings: np.ndarray, strips: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """Page points (N, 2), in mm from its centre, on the folded sheet (N, 3)."""
    xyz, strip = np.empty((len(points_mm), 3)), len(rulings) // 2
    for n in range(len(points_mm)):
        strip, xyz[n, 0], xyz[n, 1], xyz[n, 2] = place(rulings, strips, points_mm[n, 0], points_mm[n, 1], strip)
    return xyz


@kernel
def advance(sheet: np.ndarray, step: np.ndarray) -> None:
    """Move a sheet by a step (UNKNOWNS,), shortened where it would turn anything by much."""
    longest = _LONGEST_TURN
    for i in range(TURN, UNKNOWNS):
        longest = max(longest, abs(step[i]) * (2.0 if i == ZOOM else 1.0))
    for i in range(UNKNOWNS):
        sheet[i] += step[i] * _LONGEST_TURN / longest
    x, y, z = sheet[TURN], sheet[TURN + 1], sheet[TURN + 2]
    angle, frame = np.sqrt(x * x + y * y + z * z) + 1e-12, np.empty((3, 3))
    for i in range(9):
        frame[i // 3, i % 3] = sheet[FRAME + i]
    _rotate(x / angle, y / angle, z / angle, angle, frame, frame)
    for i in range(9):
        sheet[FRAME + i] = frame[i // 3, i % 3]
    sheet[TURN] = sheet[TURN + 1] = sheet[TURN + 2] = 0
    sheet[ZOOM] = max(sheet[ZOOM], _LEAST_ZOOM)
