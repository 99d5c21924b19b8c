"""Querying the index with one labelled photo, or with one object's test views, and judging its answers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bovw_sft.blas import one_blas_thread
from bovw_sft.errors import UnreadableError
from bovw_sft.evaluation.cases import Case, Conditions, Finding, ShapeError
from bovw_sft.evaluation.scoring import Answer, Label, judge
from bovw_sft.evaluation.truth import LabelledPhoto
from bovw_sft.features.sift import enlarged, extract
from bovw_sft.media.catalogue import ASSUMED_LONG_SIDE_MM
from bovw_sft.media.images import Photo, photo_from_array, read_photo
from bovw_sft.meshes.binding import Locator, printed_normals
from bovw_sft.recognition.optics import GivenCamera, given_camera, lens_of
from bovw_sft.recognition.placement import Placement
from bovw_sft.recognition.published import Published
from bovw_sft.recognition.recogniser import Recogniser
from bovw_sft.recognition.trials import LEAST_VISIBLE
from bovw_sft.results import Mesh
from bovw_sft.stages.context import Subject
from bovw_sft.stages.render import RenderedView, read_page, read_views

_GRID_UV = np.stack(np.meshgrid(*[(np.arange(16) + 0.5) / 16] * 2), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class ObjectViews:
    """One object's test views."""

    subject: Subject
    id: str
    long_side_mm: float


Source = LabelledPhoto | ObjectViews


@dataclass(frozen=True)
class Shot:
    name: str
    tier: str | None
    photo: Photo
    labels: list[Label]
    camera: GivenCamera


def camera_of(labelled: LabelledPhoto) -> GivenCamera:
    return given_camera(None if labelled.intrinsics else labelled.focal, labelled.intrinsics, None)


def shots(source: Source, max_side_px: int, *, colour: bool) -> Iterator[Shot]:
    if isinstance(source, LabelledPhoto):
        photo = read_photo(source.path, colour=colour, max_side_px=max_side_px)
        yield Shot(source.name, source.tier, photo, source.labels, camera_of(source))
        return
    alpha = read_page(source.subject).alpha
    for number, view in enumerate(read_views(source.subject, "test", colour=colour), 1):
        uv, xyz_mm = _points_shown(view, alpha)
        points = uv, view.camera.project(xyz_mm), xyz_mm * (source.long_side_mm / ASSUMED_LONG_SIDE_MM)
        label = Label(source.id, view.visible < LEAST_VISIBLE, *points, view.visible)
        photo = photo_from_array(view.pixels, colour=colour, max_side_px=max_side_px)
        yield Shot(f"test view {number} of {source.id}", None, photo, [label], view.camera)


def _points_shown(view: RenderedView, alpha: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The uv (N, 2) and places (N, 3) of a grid's points that are printed, face the camera and lie in the frame."""
    surface, uv = view.surface, _GRID_UV
    if alpha is not None:
        column, row = (uv * alpha.shape[::-1]).astype(int).T
        uv = uv[alpha[row, column] > 127]
    bound = Locator(surface.uv, surface.faces)(uv)
    xyz_mm = bound.at(surface.xyz_mm)
    pixels, facing = view.camera.project(xyz_mm), (bound.at(printed_normals(surface)) * xyz_mm).sum(axis=1) < 0
    shown = facing & ((pixels >= 0) & (pixels < view.pixels.shape[1::-1])).all(axis=1)
    return uv[shown], xyz_mm[shown]


def judge_source(index: Published, with_shapes: bool, source: Source) -> list[Case]:
    """A case for each of the source's pictures. The objects of an unreadable photo are missed."""
    recogniser = index.open()
    try:
        return [_judge(recogniser, it, with_shapes) for it in shots(source, recogniser.max_side_px, colour=False)]
    except UnreadableError as error:
        if isinstance(source, ObjectViews):
            raise
        verdicts = judge(source.labels, [])
        findings = [Finding(verdict, Conditions(), ShapeError(), None) for verdict in verdicts]
        return [Case(source.name, source.tier, str(error), [it.object for it in source.labels], verdicts, findings)]


def _judge(recogniser: Recogniser, shot: Shot, with_shapes: bool) -> Case:
    index, photo = recogniser.index, shot.photo
    reported, rejected = _placements(recogniser, photo)
    placements = [it.resized((photo.height, photo.width)) for it in reported + rejected]
    answers = [Answer(index.name(it.number), it.odds, at < len(reported), it.warp) for at, it in enumerate(placements)]
    verdicts = judge(shot.labels, answers)
    meshes: list[Mesh] = []
    if with_shapes and any(label.located for label in shot.labels):
        with one_blas_thread():
            meshes = recogniser.reporter.shapes(photo, reported, lens_of(shot.name, photo, shot.camera))[0]

    findings = []
    for verdict in verdicts:
        label, at = None if verdict.label is None else shot.labels[verdict.label], verdict.answer
        if label or verdict.reported:
            error = ShapeError.of(label, meshes[at]) if label and at is not None and at < len(meshes) else ShapeError()
            outline = placements[at].outline() if at is not None and verdict.present != verdict.reported else None
            findings.append(Finding(verdict, Conditions.of(label) if label else Conditions(), error, outline))
    return Case(shot.name, shot.tier, None, [label.object for label in shot.labels], verdicts, findings)


def _placements(recogniser: Recogniser, photo: Photo) -> tuple[list[Placement], list[Placement]]:
    """What a query reports, and the fits that fell short of their thresholds."""
    model, matcher = recogniser.index.model, recogniser.matcher
    grey = enlarged(photo.pixels, model.config.extract)
    candidates = matcher.candidates(grey, extract(grey, model.config.extract))
    groups = matcher.answers(candidates, grey.shape), [it for it in candidates if not it.accepted]
    reported, rejected = ([Placement.of(it, model.gallery.extent(it.number), grey.shape) for it in g] for g in groups)
    return reported, rejected
