"""An object's synthetic views: random bends, seen by random cameras, under random conditions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from bovw_sft.config import Split, ViewSettings
from bovw_sft.geometry import Artwork, Surface, View
from bovw_sft.synthesis.backgrounds import random_background
from bovw_sft.synthesis.bends import KINDS, random_bend
from bovw_sft.synthesis.cameras import Viewpoint, crop_to, place_in_frame, random_camera, spread_viewpoints
from bovw_sft.synthesis.decoys import forge
from bovw_sft.synthesis.degradation import degrade, random_light, random_severity
from bovw_sft.synthesis.occluders import occlude
from bovw_sft.synthesis.renderer import draw
from bovw_sft.synthesis.shells import Shell
from bovw_sft.synthesis.visibility import visible_share
from bovw_sft.synthesis.wrinkles import wrinkled

_LEARNING_GREY = 128
_LEARNING_MARGIN_PX = 12  # room for the descriptors of small keypoints at the object's border
_SHELL_TILT = 0.7  # of a page's, since a curved object shows steep parts in every view
_OVERHANG = 0.08  # the share of its extent by which an object may leave the frame of a validation or test view


def render_views(
    artwork: Artwork,
    split: Split,
    settings: ViewSettings,
    rng: np.random.Generator,
    backgrounds: Sequence[Callable[[], np.ndarray]] = (),
) -> Iterator[View]:
    """Yield `settings.bends` times `settings.cameras` views, which depend on the arguments alone.

    `backgrounds` load the user's RGB photos for this split. With none, views stand on generated clutter, and test
    views on clutter of their own. Each bend of a decoy shows a new forgery of the artwork.
    """
    viewpoints = iter(spread_viewpoints(settings.bends * settings.cameras, settings, rng))
    if artwork.body and artwork.body.shell:
        shell = Shell(artwork.body.shell, rng)
        for _ in range(settings.bends):
            shown = forge(artwork, max(artwork.rgb.shape), rng, shell.most_seen) if split == "decoy" else artwork
            bent = shell.bent(rng)
            for viewpoint in islice(viewpoints, settings.cameras):
                gentler = replace(viewpoint, tilt_rad=_SHELL_TILT * viewpoint.tilt_rad)
                view = _render_view(
                    shown, shell.turned(bent), shell.long_side_mm, gentler, split, settings, rng, backgrounds
                )
                yield replace(view, visible=min(view.visible / shell.most_seen, 1.0))
        return
    kinds = rng.permutation(len(KINDS))
    for number in range(settings.bends):
        shown = forge(artwork, settings.max_size_px * 9 // 8, rng) if split == "decoy" else artwork
        bend = random_bend(artwork.size_mm, rng, KINDS[kinds[number % len(KINDS)]])
        bent = wrinkled(bend, rng) if rng.random() < settings.wrinkles else bend.surface()
        for viewpoint in islice(viewpoints, settings.cameras):
            yield _render_view(shown, bent, max(artwork.size_mm), viewpoint, split, settings, rng, backgrounds)


def _render_view(
    artwork: Artwork,
    bent: Surface,
    long_side_mm: float,
    viewpoint: Viewpoint,
    split: Split,
    settings: ViewSettings,
    rng: np.random.Generator,
    backgrounds: Sequence[Callable[[], np.ndarray]],
) -> View:
    frame_px = (settings.width_px, settings.height_px)
    camera = random_camera(frame_px, viewpoint.size_px, rng)
    # A learning view keeps clear of the frame's edge, where perspective would stretch the object out of it.
    overhang = {"learning": -0.25, "decoy": 0.0}.get(split, _OVERHANG)
    surface = place_in_frame(bent, long_side_mm, viewpoint, camera, frame_px, overhang, rng)
    severity = random_severity(settings.degradation, rng)
    light = random_light(surface, severity, rng)
    if split == "learning":
        camera, (rows, columns) = crop_to(surface.xyz_mm, camera, frame_px, _LEARNING_MARGIN_PX)
        covered = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        rgb = draw([(artwork, surface)], camera, np.full((*covered.shape, 3), _LEARNING_GREY, np.uint8), light)
    else:
        background = partial(random_background, frame_px, backgrounds, split == "test", rng)
        rgb = draw([(artwork, surface)], camera, background(), light)
        covered = occlude(rgb, camera.project(surface.xyz_mm), background, severity, rng)
    return View(degrade(rgb, severity, rng), surface, camera, visible_share(surface, artwork.alpha, camera, covered))
