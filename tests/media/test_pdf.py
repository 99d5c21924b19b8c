import numpy as np
import pypdfium2
import pytest

from bovw_sft.errors import UnreadableError
from bovw_sft.media.pages import MAX_PAGES
from bovw_sft.media.pdf import read_pages, render_page

BOX = "/MediaBox[0 0 288 144]"  # 4 by 2 inches
RED_TOP_LEFT = "1 0 0 rg 0 72 144 72 re f"


@pytest.mark.parametrize("turns", range(4))
def test_rotated_pages_are_upright(tmp_path, write_pdf, turns):
    path = write_pdf(tmp_path / "a.pdf", [(f"{BOX}/Rotate {90 * turns}", RED_TOP_LEFT)])
    truth = np.full((100, 200, 3), 255)
    truth[:50, :100, 1:] = 0
    assert np.array_equal(render_page(path, 1, 200), np.rot90(truth, -turns))
    assert read_pages(path)[0].size_mm == ((50.8, 101.6) if turns % 2 else (101.6, 50.8))


def test_crop_box(tmp_path, write_pdf):
    path = write_pdf(tmp_path / "a.pdf", [(f"{BOX}/CropBox[36 72 108 144]", RED_TOP_LEFT)])
    assert read_pages(path)[0].size_mm == (25.4, 25.4)
    assert (render_page(path, 1, 99) == (255, 0, 0)).all()


@pytest.mark.parametrize(
    ("boxes", "size_mm"),
    [
        ("/TrimBox[36 72 108 144]", (25.4, 25.4)),
        ("/TrimBox[144 144 0 72]/Rotate 90", (25.4, 50.8)),
        ("/TrimBox[0 72 200 144]/CropBox[36 0 108 144]", (25.4, 25.4)),
    ],
)
def test_a_print_master_loses_its_bleed(tmp_path, write_pdf, boxes, size_mm):
    path = write_pdf(tmp_path / "a.pdf", [(BOX + boxes, RED_TOP_LEFT), (f"{BOX}/TrimBox[0 0 0 0]", "")])
    assert [page.size_mm for page in read_pages(path)] == [size_mm, (101.6, 50.8)]
    assert (render_page(path, 1, 100) == (255, 0, 0)).all()


def test_user_unit_scales_its_own_page(tmp_path, write_pdf):
    units = ["/UserUnit 10", "", "/UserUnit 0.5", "/UserUnit 3 0 R"]
    path = write_pdf(tmp_path / "a.pdf", [(BOX + unit, "") for unit in units])
    assert [page.size_mm[0] for page in read_pages(path)] == [1016, 101.6, 50.8, 254]


def test_pages_are_hashed_one_by_one(tmp_path, write_pdf):
    def hashes(drawings):
        path = write_pdf(tmp_path / "a.pdf", [("/MediaBox[0 0 595 842]", drawing) for drawing in drawings])
        return [page.content for page in read_pages(path)]

    first, second, third = (f"{x} 10 50 50 re f" for x in (10, 100, 200))
    before = hashes([first, second, third])
    after = hashes([RED_TOP_LEFT, first, second + " 300 300 0.6 0.6 re f", third])
    assert [after[1], after[3]] == [before[0], before[2]]
    assert len({*before, *after}) == 5, "a speck the size of a full stop is an edit"
    with pypdfium2.PdfDocument(tmp_path / "a.pdf") as document:
        document.save(tmp_path / "saved again.pdf")
    assert [page.content for page in read_pages(tmp_path / "saved again.pdf")] == after


def test_refusals_name_the_file_and_cause(tmp_path, write_pdf):
    lock = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'12' * 32}>/U<{'34' * 32}>>>"
    write_pdf(tmp_path / "encrypted.pdf", [(BOX, "")], trailer=lock)
    write_pdf(tmp_path / "limit.pdf", [(BOX, "")] * (MAX_PAGES + 1))
    whole = write_pdf(tmp_path / "a.pdf", [(BOX, RED_TOP_LEFT)]).read_bytes()
    (tmp_path / "truncated.pdf").write_bytes(whole[:-100])
    (tmp_path / "damaged.pdf").write_bytes(whole[:20] + whole[-20:])
    for cause in ("encrypted", "limit", "truncated", "damaged"):
        with pytest.raises(UnreadableError, match=rf"{cause}\.pdf: .*{cause}"):
            read_pages(tmp_path / f"{cause}.pdf")
