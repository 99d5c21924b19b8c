"""Gauss-Newton on ruled sheets."""

import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.shape.ruled import HINGES, LENGTH, TURN, UNKNOWNS, ZOOM, advance, fold, place

_DAMPING = 3.0  # per square radian: it holds only what neither evidence nor prior decides


@kernel
def _add_evidence(
    rulings: np.ndarray, strips: np.ndarray, zoom: float, data: np.ndarray, tolerance: float, sums: np.ndarray
) -> float:
    """The Cauchy reprojection loss. Fills `sums` (HINGES + 1, 7, 8) with its equations in each strip's own motion;
    the last column is the downhill slope.
    """
    sums[:] = 0
    cost, product, strip = 0.0, 1.0, len(rulings) // 2
    for p in range(len(data)):
        strip, x, y, z = place(rulings, strips, data[p, 0], data[p, 1], strip)
        x, y, near = x / z, y / z, zoom / z
        a, b, c = data[p, 4], data[p, 5], data[p, 6]
        ex, ey = data[p, 2] - zoom * x, data[p, 3] - zoom * y
        xy, xx, yy = zoom * x * y, zoom * (1 + x * x), zoom * (1 + y * y)
        along = a * x + b * y
        first = (a * near, b * near, -near * along, -a * xy - b * yy, a * xx + b * xy, zoom * (b * x - a * y), along,
                 a * ex + b * ey)  # fmt: skip
        second = (0.0, c * near, -c * near * y, -c * yy, c * xy, c * zoom * x, c * y, c * ey)
        loss = 1 + (first[7] ** 2 + second[7] ** 2) / tolerance
        product *= loss
        if product > 1e100:  # one logarithm serves many points
            cost, product = cost + np.log(product), 1.0
        for i in range(7):
            left, right = first[i] / loss, second[i] / loss
            for j in range(8):
                sums[strip, i, j] += left * first[j] + right * second[j]
    return tolerance * (cost + np.log(product))


@kernel
def _add_prior(sheet: np.ndarray, prior: np.ndarray, soft: float, matrix: np.ndarray, downhill: np.ndarray) -> float:
    """Cauchy losses, one for each row of `prior` (T, 5): an unknown, another to subtract or -1, mean, scale, weight."""
    cost = 0.0
    for term in range(len(prior)):
        a, b, scale = int(prior[term, 0]), int(prior[term, 1]), prior[term, 3]
        value = sheet[a] - prior[term, 2] - (sheet[b] if b >= 0 else 0.0)
        cost += prior[term, 4] * np.log(1 + (value / scale) ** 2)
        weight = soft * prior[term, 4] / (scale**2 + value**2)
        matrix[a, a] += weight
        downhill[a] -= weight * value
        if b >= 0:
            matrix[b, b] += weight
            matrix[a, b] -= weight
            matrix[b, a] -= weight
            downhill[b] += weight * value
    return cost


@kernel
def _eliminate(matrix: np.ndarray, side: np.ndarray) -> None:
    """Solve a positive definite system in place. At this size a call to LAPACK costs more than the arithmetic."""
    for pivot in range(UNKNOWNS):
        for row in range(pivot + 1, UNKNOWNS):
            factor = matrix[pivot, row] / matrix[pivot, pivot]
            side[row] -= factor * side[pivot]
            for col in range(np.uintp(row), np.uintp(UNKNOWNS)):
                matrix[row, col] -= factor * matrix[pivot, col]
    for row in range(UNKNOWNS - 1, -1, -1):
        for col in range(row + 1, UNKNOWNS):
            side[row] -= matrix[row, col] * side[col]
        side[row] /= matrix[row, row]


@kernel
def descend(
    sheets: np.ndarray, data: np.ndarray, prior: np.ndarray, tolerance: float, softness: np.ndarray
) -> np.ndarray:
    """Improve sheets (B, WIDTH) in place and return their costs (B,). Each softness (S,) is one step, in which the
    evidence counts as that many times noisier in variance.

    `data` (N, 7) holds page points in mm, their sightlines' x / z and y / z, and the factor (a, b, c) that whitens
    an error (x, y) to (a x + b y, c y).
    """
    rulings, strips, sums = np.empty((HINGES, 4)), np.empty((HINGES + 1, 3, 4)), np.empty((HINGES + 1, 7, 8))
    motions, weighted = np.empty((HINGES + 1, 7, UNKNOWNS)), np.empty((HINGES + 1, 7, UNKNOWNS))
    matrix, downhill, costs = np.empty((UNKNOWNS, UNKNOWNS)), np.empty(UNKNOWNS), np.empty(len(sheets))
    for n in range(len(sheets)):
        sheet = sheets[n]
        for step in range(len(softness) + 1):
            soft = softness[min(step, len(softness) - 1)]
            fold(sheet, rulings, strips, motions)
            costs[n] = _add_evidence(rulings, strips, sheet[ZOOM], data, tolerance * soft, sums) / soft
            downhill[:] = 0
            if step < len(softness):
                for strip in range(HINGES + 1):
                    for i in range(7):
                        s0, s1, s2, s3 = sums[strip, i, 0], sums[strip, i, 1], sums[strip, i, 2], sums[strip, i, 3]
                        s4, s5, s6, s7 = sums[strip, i, 4], sums[strip, i, 5], sums[strip, i, 6], sums[strip, i, 7]
                        for j in range(UNKNOWNS):
                            weighted[strip, i, j] = (
                                s0 * motions[strip, 0, j] + s1 * motions[strip, 1, j] + s2 * motions[strip, 2, j]
                                + s3 * motions[strip, 3, j] + s4 * motions[strip, 4, j] + s5 * motions[strip, 5, j]
                                + s6 * motions[strip, 6, j]
                            )  # fmt: skip
                            downhill[j] += s7 * motions[strip, i, j]
                np.dot(motions.reshape(-1, UNKNOWNS).T, weighted.reshape(-1, UNKNOWNS), matrix)
            costs[n] += _add_prior(sheet, prior, soft, matrix, downhill)
            if step < len(softness):
                for i in range(UNKNOWNS):
                    matrix[i, i] += soft * _DAMPING / (sheet[LENGTH] ** 2 if i < TURN else 1.0)
                _eliminate(matrix, downhill)
                advance(sheet, downhill)
    return costs
