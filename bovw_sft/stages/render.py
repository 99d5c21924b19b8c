"""The render stage: each object's synthetic views with their exact truth, and the readers that later stages use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from bovw_sft.config import Split
from bovw_sft.geometry import Artwork, Camera, Surface
from bovw_sft.media.images import decode_jpeg, encode_jpeg
from bovw_sft.stages.context import Subject
from bovw_sft.stages.pages import load_page
from bovw_sft.store.artifact import Writer

_JPEG_QUALITY = 90  # what phone cameras use
_TEST_BACKGROUND_STEP = 3  # every third background photo is held out for the test views


@dataclass(frozen=True)
class RenderedView:
    """A view as later stages see it. Millimetres are those of `read_page`, whose long side is 297."""

    pixels: np.ndarray  # (H, W) grey or (H, W, 3) RGB, uint8
    surface: Surface  # in the camera frame
    camera: Camera
    visible: float  # share of the object's area that the picture shows


@dataclass(frozen=True)
class _StoredView:
    jpeg: np.ndarray  # (N,) uint8
    surface: Surface
    camera: Camera
    visible: float


def build(subject: Subject, out: Writer) -> None:
    page = read_page(subject)
    for split in get_args(Split):
        for view in _draw(subject, page, split):
            out.append(split, view)


def read_page(subject: Subject) -> Artwork:
    """The picture that the views show. The object's true size is its `Item.size_mm`."""
    return load_page(subject.work, subject.content)


def read_views(subject: Subject, split: Split, *, colour: bool) -> Iterator[RenderedView]:
    """A split's views, one at a time. Learning views hold no colour. Views that were not kept are drawn again."""
    for view in _stored_or_drawn(subject, split):
        yield RenderedView(decode_jpeg(view.jpeg.tobytes(), colour=colour), view.surface, view.camera, view.visible)


def split_backgrounds(backgrounds: tuple[str, ...], split: Split) -> list[str]:
    """The background photos of a split. No photo is behind both a test view and any other."""
    held_out = split == "test"
    return [photo for at, photo in enumerate(backgrounds) if (at % _TEST_BACKGROUND_STEP == 1) == held_out]


def _stored_or_drawn(subject: Subject, split: Split) -> Iterator[_StoredView]:
    if subject.shard_path("render").exists():
        with subject.shard("render").open() as stored:
            yield from stored.each(_StoredView, split)
    else:
        yield from _draw(subject, read_page(subject), split)


def _draw(subject: Subject, page: Artwork, split: Split) -> Iterator[_StoredView]:
    import cv2

    from bovw_sft.synthesis.views import render_views  # here, so that reading stored views needs no OpenGL

    photos = [partial(_background, subject.work, photo) for photo in split_backgrounds(subject.backgrounds, split)]
    for view in render_views(page, split, getattr(subject.config.render, split), subject.rng("render", split), photos):
        pixels = cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY) if split == "learning" else view.rgb
        jpeg = np.frombuffer(encode_jpeg(pixels, _JPEG_QUALITY), np.uint8)
        yield _StoredView(jpeg, view.surface, view.camera, float(view.visible))


def _background(work: Path, content: str) -> np.ndarray:
    return load_page(work, content).rgb
