import numpy as np
import pytest

from bovw_sft.meshes.cutouts import triangulate
from bovw_sft.meshes.triangles import signed_areas


@pytest.mark.parametrize("height_px", [1, 2, 3, 40])
def test_triangles_cover_a_strip_however_thin(height_px):
    mask = np.zeros((60, 576), np.uint8)
    mask[10 : 10 + height_px, 20:520] = 255
    uv, faces = triangulate(mask)
    areas_px = signed_areas((uv * (576, 60))[faces])
    assert areas_px.min() > 0 and areas_px.sum() / 500 == pytest.approx(height_px, abs=0.6)
