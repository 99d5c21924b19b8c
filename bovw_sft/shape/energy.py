"""The three terms of the fit. Each returns its cost and adds its Gauss-Newton equations to a banded system.

`band` (3n, width) holds the lower triangle, entry (i, j) at [j, i - j]. `downhill` (3n,) is minus half the gradient.
"""

import numpy as np

from bovw_sft.jit import kernel


@kernel
def _add_block(band: np.ndarray, a: int, b: int, scale: float, block: tuple[float, ...]) -> None:
    """Add a symmetric 3x3 block (xx, xy, xz, yy, yz, zz) between two nodes."""
    col, gap = 3 * min(a, b), 3 * abs(a - b)
    band[col, gap] += scale * block[0]
    band[col, gap + 1] += scale * block[1]
    band[col, gap + 2] += scale * block[2]
    band[col + 1, gap] += scale * block[3]
    band[col + 1, gap + 1] += scale * block[4]
    band[col + 2, gap] += scale * block[5]
    if gap:
        band[col + 1, gap - 1] += scale * block[1]
        band[col + 2, gap - 2] += scale * block[2]
        band[col + 2, gap - 1] += scale * block[4]


@kernel
def add_reprojection(
    xyz: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    precision: np.ndarray,
    fx: float,
    fy: float,
    tolerance: float,
    band: np.ndarray,
    downhill: np.ndarray,
    zoom: np.ndarray,
    misfit: np.ndarray,
) -> float:
    """Cauchy loss on the distance of anchored points from `targets` (N, 2), pixels from the principal point.

    `zoom` (3n + 2,) gets the equations of a relative change in focal length: its coupling with each coordinate, its
    curvature and its downhill slope. `misfit` (N,) gets each point's squared error in standard deviations.
    """
    cost = 0.0
    for n in range(len(nodes)):
        x = y = z = 0.0
        for k in range(3):
            x += weights[n, k] * xyz[nodes[n, k], 0]
            y += weights[n, k] * xyz[nodes[n, k], 1]
            z += weights[n, k] * xyz[nodes[n, k], 2]
        sx, sy, x, y = fx / z, fy / z, x / z, y / z
        ex, ey = targets[n, 0] - fx * x, targets[n, 1] - fy * y
        pxx, pxy, pyy = precision[n, 0], precision[n, 1], precision[n, 2]
        misfit[n] = pxx * ex * ex + 2 * pxy * ex * ey + pyy * ey * ey
        cost += tolerance * np.log(1 + misfit[n] / tolerance)
        trust = 1 / (1 + misfit[n] / tolerance)
        gx, gy = trust * sx * (pxx * ex + pxy * ey), trust * sy * (pxy * ex + pyy * ey)
        xx, xy, yy = trust * pxx * sx * sx, trust * pxy * sx * sy, trust * pyy * sy * sy
        xz, yz = -xx * x - xy * y, -xy * x - yy * y
        block = (xx, xy, xz, yy, yz, -xz * x - yz * y)
        pull = (gx, gy, -gx * x - gy * y)
        coupling = (-z * xz, -z * yz, -z * block[5])
        zoom[-2] += z * z * block[5]
        zoom[-1] -= z * pull[2]
        for k in range(3):
            for axis in range(3):
                downhill[3 * nodes[n, k] + axis] += weights[n, k] * pull[axis]
                zoom[3 * nodes[n, k] + axis] += weights[n, k] * coupling[axis]
            for other in range(k + 1):
                _add_block(band, nodes[n, k], nodes[n, other], weights[n, k] * weights[n, other], block)
    return cost


@kernel
def add_stretch(
    xyz: np.ndarray,
    edges: np.ndarray,
    terms: np.ndarray,
    stiffness: float,
    give: float,
    band: np.ndarray,
    downhill: np.ndarray,
) -> float:
    """Squared strain of the edges. Shortening beyond `give` costs less, as an edge across a crease is a chord."""
    cost = 0.0
    for n in range(len(edges)):
        a, b, rest = edges[n, 0], edges[n, 1], terms[n, 0]
        x, y, z = xyz[a, 0] - xyz[b, 0], xyz[a, 1] - xyz[b, 1], xyz[a, 2] - xyz[b, 2]
        length = np.sqrt(x * x + y * y + z * z) + 1e-12
        x, y, z, strain = x / length, y / length, z / length, length / rest - 1
        ease = np.sqrt(1 + (min(strain, 0.0) / give) ** 2)
        weight = stiffness * terms[n, 1]
        cost += weight * strain * strain * 2 / (1 + ease)
        weight /= ease * rest * rest
        # A taut edge also resists turning. This part of the exact Hessian stops the steps from overshooting.
        taut = max(1 - rest / length, 0.0)
        axial = 1 - taut
        block = (axial * x * x + taut, axial * x * y, axial * x * z, axial * y * y + taut, axial * y * z,
                 axial * z * z + taut)  # fmt: skip
        _add_block(band, a, a, weight, block)
        _add_block(band, b, b, weight, block)
        _add_block(band, a, b, -weight, block)
        direction = (x, y, z)
        for axis in range(3):
            downhill[3 * a + axis] -= weight * (length - rest) * direction[axis]
            downhill[3 * b + axis] += weight * (length - rest) * direction[axis]
    return cost


@kernel
def add_bending(
    xyz: np.ndarray,
    hinges: np.ndarray,
    terms: np.ndarray,
    stiffness: float,
    crease: float,
    band: np.ndarray,
    downhill: np.ndarray,
) -> float:
    """Change of curvature from rest: squared up to `crease`, then linear, so a fold costs no more than a wide bend."""
    cost = 0.0
    for n in range(len(hinges)):
        a, b, c, d = hinges[n, 0], hinges[n, 1], hinges[n, 2], hinges[n, 3]
        ux, uy, uz = xyz[b, 0] - xyz[a, 0], xyz[b, 1] - xyz[a, 1], xyz[b, 2] - xyz[a, 2]
        vx, vy, vz = xyz[c, 0] - xyz[d, 0], xyz[c, 1] - xyz[d, 1], xyz[c, 2] - xyz[d, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        rest = -terms[n, 4] / (np.sqrt(x * x + y * y + z * z) + 1e-12)
        x, y, z = rest * x, rest * y, rest * z
        for k in range(4):
            x += terms[n, k] * xyz[hinges[n, k], 0]
            y += terms[n, k] * xyz[hinges[n, k], 1]
            z += terms[n, k] * xyz[hinges[n, k], 2]
        bend = (x, y, z)
        squared = x * x + y * y + z * z
        ease = np.sqrt(1 + squared / crease**2)
        cost += stiffness * terms[n, 5] * squared * 2 / (1 + ease)
        for k in range(4):
            weight = stiffness * terms[n, 5] / ease * terms[n, k]
            for axis in range(3):
                downhill[3 * hinges[n, k] + axis] -= weight * bend[axis]
            for other in range(k + 1):
                col, gap = 3 * min(hinges[n, k], hinges[n, other]), 3 * abs(hinges[n, k] - hinges[n, other])
                for axis in range(3):
                    band[col + axis, gap] += weight * terms[n, other]
    return cost
