"""Paper as a chain of flat strips hinged on straight rulings: exactly isometric, with two dozen unknowns.

A step costs a tenth of a step on a mesh, and whole batches take theirs together, so many starts can be tried.
"""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Chains:
    """The strips of a batch of sheets."""

    rulings: np.ndarray  # (B, HINGES, 4): a point of each ruling and its unit normal, in the page
    strips: np.ndarray  # (B, HINGES + 1, 3, 4): each strip's rotation and translation into the camera frame
    motions: np.ndarray  # (B, HINGES + 1, 7, UNKNOWNS): each unknown's effect on a strip's shift, spin and zoom


def chains(sheets: np.ndarray) -> Chains:
    """Fold sheets (B, WIDTH)."""
    count = len(sheets)
    result = Chains(
        np.empty((count, HINGES, 4)), np.empty((count, HINGES + 1, 3, 4)), np.zeros((count, HINGES + 1, 7, UNKNOWNS))
    )
    _fold(sheets, result.rulings, result.strips, result.motions)
    return result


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
def _fold(sheets: np.ndarray, rulings: np.ndarray, strips: np.ndarray, motions: np.ndarray) -> None:
    axis, pivot = np.empty(3), np.empty(3)
    for n in range(len(sheets)):
        sheet, root = sheets[n], int(sheets[n, ROOT])
        base = strips[n, root]
        for i in range(3):
            for j in range(3):
                base[i, j] = sheet[FRAME + 3 * i + j]
            base[i, 3] = sheet[POSITION + i] - base[i, 0] * sheet[ORIGIN] - base[i, 1] * sheet[ORIGIN + 1]
            pivot[i] = sheet[POSITION + i]
        for i in range(3):
            for j in range(3):
                axis[j] = i == j
            motions[n, root, i, POSITION + i] = 1
            _add_spin(motions[n, root], TURN + i, 1.0, axis, pivot)
        motions[n, root, 6, ZOOM] = 1
        for step in range(HINGES):
            hinge, side = (root + step, 1.0) if root + step < HINGES else (HINGES - 1 - step, -1.0)
            near, far = (hinge, hinge + 1) if side > 0 else (hinge + 1, hinge)
            inner, outer, motion = strips[n, near], strips[n, far], motions[n, far]
            s = (hinge + 1) / (HINGES + 1) - 0.5
            x, y = s * sheet[LENGTH] * np.cos(sheet[SPINE]), s * sheet[LENGTH] * np.sin(sheet[SPINE])
            direction = sheet[SPINE] + sheet[FAN] + s * (sheet[FAN + 1] + s * sheet[FAN + 2])
            cos, sin = np.cos(direction), np.sin(direction)
            rulings[n, hinge, 0], rulings[n, hinge, 1], rulings[n, hinge, 2], rulings[n, hinge, 3] = x, y, cos, sin
            for i in range(3):
                pivot[i] = inner[i, 0] * x + inner[i, 1] * y + inner[i, 3]
                axis[i] = inner[i, 1] * cos - inner[i, 0] * sin
            _rotate(axis[0], axis[1], axis[2], side * sheet[ANGLES + hinge], inner, outer)
            for i in range(7):
                for j in range(UNKNOWNS):
                    motion[i, j] = motions[n, near, i, j]
            _add_spin(motion, ANGLES + hinge, side, axis, pivot)
            for i in range(3):
                outer[i, 3] = pivot[i] - outer[i, 0] * x - outer[i, 1] * y
                axis[i] = inner[i, 2] - outer[i, 2]  # swinging a ruling spins all beyond it about this
            for power in range(3):
                _add_spin(motion, FAN + power, s**power, axis, pivot)


@kernel
def _place(rulings: np.ndarray, strips: np.ndarray, u: float, v: float, strip: int) -> tuple[int, float, float, float]:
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
    """Page points (N, 2), in mm from its centre, on one folded sheet (N, 3)."""
    xyz, strip = np.empty((len(points_mm), 3)), HINGES // 2
    for n in range(len(points_mm)):
        strip, xyz[n, 0], xyz[n, 1], xyz[n, 2] = _place(rulings, strips, points_mm[n, 0], points_mm[n, 1], strip)
    return xyz


@kernel
def strip_equations(
    rulings: np.ndarray, strips: np.ndarray, zooms: np.ndarray, data: np.ndarray, tolerance: float, misfit: np.ndarray
) -> np.ndarray:
    """Gauss-Newton equations (B, HINGES + 1, 8, 8) of the Cauchy reprojection loss, in each strip's own motion.

    `data` (N, 7) holds page points in mm, their sightlines' x / z and y / z, and the factor (a, b, c) that whitens
    an error (x, y) to (a x + b y, c y). Row 7 is the downhill slope. `misfit` (B, N) gets the squared errors.
    """
    sums, first, second = np.zeros((len(strips), HINGES + 1, 8, 8)), np.empty(8), np.empty(8)
    for n in range(len(strips)):
        strip, zoom, lines, frames, own = HINGES // 2, zooms[n], rulings[n], strips[n], sums[n]
        for p in range(len(data)):
            strip, x, y, z = _place(lines, frames, data[p, 0], data[p, 1], strip)
            x, y, near = x / z, y / z, zoom / z
            ex, ey = data[p, 2] - zoom * x, data[p, 3] - zoom * y
            a, b, c = data[p, 4], data[p, 5], data[p, 6]
            misfit[n, p] = (a * ex + b * ey) ** 2 + (c * ey) ** 2
            trust = 1 / (1 + misfit[n, p] / tolerance)
            dx = (near, 0.0, -near * x, -zoom * x * y, zoom * (1 + x * x), -zoom * y, x, ex)
            dy = (0.0, near, -near * y, -zoom * (1 + y * y), zoom * x * y, zoom * x, y, ey)
            first[0], first[1], first[2], first[3], first[4], first[5], first[6], first[7] = dx
            second[0], second[1], second[2], second[3], second[4], second[5], second[6], second[7] = dy
            for i in range(8):
                first[i], second[i] = a * first[i] + b * second[i], c * second[i]
            for i in range(8):
                left, right = trust * first[i], trust * second[i]
                for j in range(8):
                    own[strip, i, j] += left * first[j] + right * second[j]
    return sums


@kernel
def advance(sheets: np.ndarray, steps: np.ndarray) -> None:
    """Move sheets (B, WIDTH) by steps (B, UNKNOWNS), shortened where they would turn anything by much."""
    frame = np.empty((3, 4))
    for n in range(len(sheets)):
        longest = 0.5
        for i in range(TURN, UNKNOWNS):
            longest = max(longest, abs(steps[n, i]) * (2.0 if i == ZOOM else 1.0))
        for i in range(UNKNOWNS):
            sheets[n, i] += steps[n, i] * 0.5 / longest
        x, y, z = sheets[n, TURN], sheets[n, TURN + 1], sheets[n, TURN + 2]
        angle = np.sqrt(x * x + y * y + z * z) + 1e-12
        for i in range(9):
            frame[i // 3, i % 3] = sheets[n, FRAME + i]
        _rotate(x / angle, y / angle, z / angle, angle, frame, frame)
        for i in range(9):
            sheets[n, FRAME + i] = frame[i // 3, i % 3]
        sheets[n, TURN] = sheets[n, TURN + 1] = sheets[n, TURN + 2] = 0
        sheets[n, ZOOM] = max(sheets[n, ZOOM], 0.2)
