"""The extract stage: an object's keypoint tracks, and the features of its validation and decoy views."""

from collections.abc import Iterator

import cv2
import numpy as np

from bovw_sft.features.backprojection import Regions, back_project, page_regions
from bovw_sft.features.sift import enlarged, extract
from bovw_sft.features.tracks import build_tracks
from bovw_sft.stages.context import Subject
from bovw_sft.stages.render import read_page, read_views
from bovw_sft.store.artifact import Writer

_DENSITY = 1.3  # more keypoints than a photo would give the page, since which ones it gives is a matter of chance


def build(subject: Subject, out: Writer) -> None:
    settings = subject.config.extract
    out.save(build_tracks(_observations(subject), settings.overlap), "tracks")
    for split in ("validation", "decoy"):
        for view in read_views(subject, split, colour=False):
            out.append(split, extract(view.pixels, settings))


def _observations(subject: Subject) -> Iterator[tuple[Regions, np.ndarray]]:
    settings, page = subject.config.extract, read_page(subject)

    def printed(regions: Regions, descriptors: np.ndarray) -> tuple[Regions, np.ndarray]:
        if page.alpha is None:
            return regions, descriptors
        column, row = (regions.xy * max(page.alpha.shape)).astype(int).T
        solid = page.alpha.ravel()[np.ravel_multi_index((row, column), page.alpha.shape, mode="clip")] > 127
        return regions[solid], descriptors[solid]

    grey = enlarged(cv2.cvtColor(page.rgb, cv2.COLOR_RGB2GRAY), settings)
    features = extract(grey, settings)
    yield printed(page_regions(features.frames, max(grey.shape)), features.descriptors)
    for view in read_views(subject, "learning", colour=False):
        features = extract(view.pixels, settings, _DENSITY)
        rows, regions = back_project(features.frames, view.surface, view.camera, page.extent)
        yield printed(regions, features.descriptors[rows])
