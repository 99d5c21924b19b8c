"""Sum up a verification as a few numbers, which say whether the whole page agrees with the photo."""

from typing import NamedTuple

import numpy as np

from bovw_sft.jit import inlined, kernel
from bovw_sft.sft.alignment import BLANK, FOUND, Patches, distinctness

_FULL_CONTRAST = 15.0  # a patch this strong shows through blur and noise; a weaker one counts for less
_NEAR = 0.09  # of the long side: wrinkles spoil patches here and there, but another page spoils whole regions
_FOREIGN_CONTRAST = 6.0  # in the page's grey levels: more than shading, creases and noise put on blank paper
_UNLIKE = 0.35  # a correlation that blur and a loose warp do not explain
_FACING = 0.8  # squash at a tilt of 60 degrees; patches beyond it are hard to find, and count for less
_FEWEST_PATCHES = 4  # for a correlation
_TONE_TOLERANCE = 0.35  # of the logarithm of brightness


class Evidence(NamedTuple):
    """Shares are of the part of the page that is in the picture, and patches count by their contrast."""

    inliers: float  # logarithm of their number
    found: float = 0.0  # logarithm of the number of patches found, straight edges counting little
    agreement: float = 0.0  # share of the textured patches that were found
    reach: float = 0.0  # share of them that are near one that was found
    fidelity: float = 0.0  # mean correlation of those found, from 0 at the least that counts to 1
    contradiction: float = 0.0  # share of them, beyond reach, where the photo shows other detail
    intrusion: float = 0.0  # detail in the photo where the page is blank, as a share of all detail
    tone: float = 0.0  # share of all patches that are as bright as they should be
    framed: float = 0.0  # share of the page that is in the picture and not folded away
    spread: float = 0.0  # share of the textured patches that are near an inlier
    sharpness: float = 0.0  # mean correlation of those within reach, found or not
    forgery: float = 0.0  # share of all detail where the paper seems the same but the print is plainly other
    hidden: float = 0.0  # share of the textured patches that seem covered: not found, and of another brightness
    coarse: float = 0.0  # the agreement at an earlier, coarser look, which wrinkles and blur spoil less
    overrun: float = 0.0  # share of the page's border, near what was found, at which the photo shows no edge
    size: float = 0.0  # logarithm of the page's relative size in the photo: a small page gives little of everything
    strength: float = 0.0  # mean weight of the inliers: letters and stock shapes match many pages, each weakly
    layout: float = 0.0  # correlation of the patches' contrasts, which needs no patch to be found
    shade: float = 0.0  # that of their brightness, each against its surroundings
    texture: float = 0.0  # that of their contrasts, each against its surroundings

    @property
    def merit(self) -> float:
        """How wholly the page agrees, for comparing pages on the same pixels, where blur and wrinkles are equal."""
        for_it = self.agreement + self.sharpness + 0.5 * self.spread + 0.15 * self.inliers
        return for_it - 0.5 * (self.forgery + self.overrun)


def weigh(patches: Patches, inlier_xy: np.ndarray, coarse: Evidence | None = None) -> Evidence:
    """The evidence of one look at the page, given where its inliers are (N, 2), and of any coarser look before it."""
    page = np.array([patches.page_contrast, patches.page_brightness, patches.isotropy])
    photo = np.array([patches.correlation, patches.contrast, patches.brightness, patches.scale, patches.squash])
    near = max(_NEAR, 1.5 * patches.spacing)
    evidence = Evidence(np.log1p(len(inlier_xy)), *_weigh(patches.xy, page, photo, inlier_xy.astype(np.float64), near))
    if coarse is None:
        return evidence
    layout, shade, texture = _likeness(patches.xy, page, photo, 2 * near)
    return evidence._replace(coarse=coarse.agreement, layout=layout, shade=shade, texture=texture)


@kernel
def _likeness(xy: np.ndarray, page: np.ndarray, photo: np.ndarray, near: float) -> tuple[float, float, float]:
    rows = np.flatnonzero(photo[2] > 0)
    if len(rows) < _FEWEST_PATCHES:
        return 0.0, 0.0, 0.0
    table = np.empty((6, len(rows)), np.float32)
    for n, row in enumerate(rows):
        table[0, n], table[1, n] = xy[row, 0], xy[row, 1]
        table[2, n], table[3, n] = np.sqrt(page[0, row]), np.sqrt(photo[1, row])
        table[4, n], table[5, n] = np.log(page[1, row] + 15), np.log(photo[2, row] + 15)
    x, y, printed_detail, seen_detail, printed, seen = table[0], table[1], table[2], table[3], table[4], table[5]
    return (
        _local_correlation(x, y, printed_detail, seen_detail, 2.0),
        _local_correlation(x, y, printed, seen, near),
        _local_correlation(x, y, printed_detail, seen_detail, near),
    )


@inlined
def _local_correlation(x: np.ndarray, y: np.ndarray, first: np.ndarray, second: np.ndarray, near: float) -> float:
    """The correlation of two values at some points, each taken less its mean within `near` of the point."""
    product = first_energy = second_energy = 0.0
    for n in range(len(x)):
        count = first_sum = second_sum = np.float32(0)
        for k in range(len(x)):
            close = np.float32((x[k] - x[n]) ** 2 + (y[k] - y[n]) ** 2 < np.float32(near * near))
            count, first_sum, second_sum = count + close, first_sum + close * first[k], second_sum + close * second[k]
        a, b = first[n] - first_sum / count, second[n] - second_sum / count
        product, first_energy, second_energy = product + a * b, first_energy + a * a, second_energy + b * b
    return float(product / np.sqrt(first_energy * second_energy + 1e-9))


@kernel
def _weigh(
    xy: np.ndarray, page: np.ndarray, photo: np.ndarray, inlier_xy: np.ndarray, near: float
) -> tuple[float, ...]:
    page_contrast, page_brightness, isotropy = page[0], page[1], page[2]
    correlation, contrast, brightness, scale, squash = photo[0], photo[1], photo[2], photo[3], photo[4]
    hits = np.flatnonzero(correlation > FOUND)
    if len(hits) == 0:
        return 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    gain = contrast[hits].sum() / page_contrast[hits].sum()
    hit_x, hit_y, hit_lit, hit_printed = xy[hits, 0], xy[hits, 1], brightness[hits] + 15, page_brightness[hits] + 15
    textured = found = distinct = reached = fidelity = contradicted = intruded = toned = framed = 0.0
    spread = sharpness = forged = hidden = 0.0
    strong = max(_FULL_CONTRAST, 0.7 * page_contrast[hits].mean())
    for n in range(len(xy)):
        weight = min(page_contrast[n] / strong, 1.0) if page_contrast[n] > BLANK else 0.0
        weight *= 0.25 + 0.75 * distinctness(isotropy[n])
        if scale[n] == 0:
            textured += 0.25 * weight  # what cannot be seen is mild evidence against
            continue
        weight *= min(squash[n] / _FACING, 1.0) ** 2
        # The light on this patch is guessed from the found patches around it.
        x, y, neighbours, lit, printed, anchors = xy[n, 0], xy[n, 1], 0, 0.0, 0.0, 0
        for k in range(len(hits)):
            squared = (hit_x[k] - x) ** 2 + (hit_y[k] - y) ** 2
            neighbours += squared < near**2
            pull = 1 / (squared + 0.02)
            lit, printed = lit + pull * hit_lit[k], printed + pull * hit_printed[k]
        for k in range(len(inlier_xy)):
            anchors += (inlier_xy[k, 0] - x) ** 2 + (inlier_xy[k, 1] - y) ** 2 < near**2
        ratio = (brightness[n] + 15) / (page_brightness[n] + 15) * printed / lit
        framed += 1
        tone = np.exp(-((np.log(ratio) / _TONE_TOLERANCE) ** 2))
        toned += tone
        textured += weight
        spread += weight * (anchors > 0)
        detail = contrast[n] / gain
        if correlation[n] > FOUND:
            found += weight
            distinct += distinctness(isotropy[n])
            fidelity += weight * (correlation[n] - FOUND) / (1 - FOUND)
        elif weight == 0 and detail > _FOREIGN_CONTRAST and contrast[n] > BLANK:
            intruded += min(detail / strong, 1.0)
        if correlation[n] < _UNLIKE:
            hidden += weight * (1 - tone)
            forged += (
                tone * min(max(detail, page_contrast[n]) / (2 * strong), 1.0) ** 2 * min(squash[n] / _FACING, 1.0) ** 2
            )
        if neighbours + anchors > 1:
            reached += weight
            sharpness += weight * max(correlation[n], 0.0)
        elif detail > 0.4 * page_contrast[n]:
            contradicted += weight
    return (
        np.log1p(distinct),
        found / textured,
        reached / textured,
        fidelity / found,
        contradicted / textured,
        intruded / (intruded + textured),
        toned / framed,
        framed / len(xy),
        spread / textured,
        sharpness / (reached + 1e-9),
        forged / (forged + found),
        hidden / textured,
    )
