"""Cut-outs and meshes in a query: from a fit of their page to their own outline and mesh."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bovw_sft.geometry import Surface
from bovw_sft.meshes.binding import Follower, printed_normals
from bovw_sft.meshes.cutouts import silhouette
from bovw_sft.meshes.form import Form
from bovw_sft.recognition.placement import Placement, mesh_outline
from bovw_sft.results import Mesh
from bovw_sft.shape.lens import Lens
from bovw_sft.shape.sighting import Sighting
from bovw_sft.shape.template import Template, mesh_template

_CACHED = 16


def shaped(sighting: Sighting, form: Form | None) -> Sighting:
    """A flat object is solved as a sheet of which only a part is printed, and any other on its simplified mesh."""
    if form is None:
        return sighting
    return replace(sighting, mask=form.mask, template=_template(form, sighting.size_mm) if form.shell else None)


def finished(
    placement: Placement, solved: Mesh | None, form: Form | None, size_mm: tuple[float, float], lens: Lens
) -> tuple[np.ndarray, Mesh | None]:
    """A detection's outline (N, 2) and mesh. An object that closes on itself is outlined by its silhouette."""
    if form is None:
        return mesh_outline(solved, solved.pixels) if solved else placement.outline(), solved
    mesh = solved and _own_mesh(form, solved, size_mm, lens, placement.shape[::-1])
    pixels = (mesh.simple or mesh).pixels if mesh else placement.warp(form.simple.uv)
    return silhouette(pixels, form.simple.faces) if form.has_seams else mesh_outline(form.simple, pixels), mesh


def _own_mesh(form: Form, solved: Mesh, size_mm: tuple[float, float], lens: Lens, size_px: tuple[int, ...]) -> Mesh:
    """The object's own mesh, bent as the one that was solved."""
    sheet = (
        None if form.shell else _Grid(solved.uv.astype(np.float32).tobytes(), solved.faces.astype(np.int32).tobytes())
    )

    def following(detailed: bool) -> Mesh:
        rest, follower = _follower(form, sheet, detailed)
        bent = replace(rest, xyz_mm=follower.xyz(solved.xyz_mm, max(size_mm)).astype(np.float32))
        pixels = lens.project(bent.xyz_mm)
        inside = ((pixels >= -0.5) & (pixels <= np.subtract(size_px, 0.5))).all(axis=1)
        forward = (printed_normals(bent) * bent.xyz_mm).sum(axis=1) < 0
        return Mesh(bent.uv, bent.faces, bent.xyz_mm, pixels, inside & forward & (follower.share(solved.visible) > 0.4))

    simple = solved if form.shell else following(detailed=False)
    if form.body is None:
        return simple
    own = following(detailed=True)
    return replace(own, uv=form.body.texture_uv, page_uv=own.uv, simple=simple)


@dataclass(frozen=True)
class _Grid:
    """The mesh on which a sheet was solved, as a key."""

    uv: bytes
    faces: bytes


@lru_cache(maxsize=_CACHED)
def _template(form: Form, size_mm: tuple[float, float]) -> Template:
    return mesh_template(form.shell_mm(size_mm))


@lru_cache(maxsize=2 * _CACHED)
def _follower(form: Form, sheet: _Grid | None, detailed: bool) -> tuple[Surface, Follower]:
    rest = form.body.mesh if detailed and form.body else form.simple
    if sheet is None:
        return rest, Follower(rest, form.simple)

    def flat(uv: np.ndarray, faces: np.ndarray) -> Surface:
        return Surface(uv, faces, np.pad(uv * form.extent, ((0, 0), (0, 1))))

    grid = flat(np.frombuffer(sheet.uv, np.float32).reshape(-1, 2), np.frombuffer(sheet.faces, np.int32).reshape(-1, 3))
    return rest, Follower(flat(rest.uv, rest.faces), grid)
