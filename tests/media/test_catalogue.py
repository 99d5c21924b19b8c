import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.media.catalogue import Item, load_artwork, scan

PAGES = [("/MediaBox[0 0 288 144]", f"{x} 0 50 50 re f") for x in (0, 100)]


def ids(result):
    return [item.id for item in result.items]


def test_ids_follow_the_kind_of_source(tmp_path, save, write_pdf, monkeypatch):
    for name in ["art/a.JPG", "art/ch 1/b.v2.png", "art/work/x.jpg", "art/._a.jpg", "c.jpg", "d.jpg", "more/e.jpg"]:
        save(tmp_path / name)
    write_pdf(tmp_path / "art/book.pdf", PAGES)
    (tmp_path / "art/notes.txt").write_text("call the printer")
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/l.txt").write_text("../d.jpg\n../more\n")
    (tmp_path / "m.csv").write_text("path,id\nc.jpg,007\nart/book.pdf,novel\nmore,set\nart/ch 1/b.v2.png,\n")
    monkeypatch.chdir(tmp_path)
    result = scan([Path("art"), Path("c.jpg"), Path("lists/l.txt"), Path("m.csv")], exclude=Path("art/work"))
    assert result.problems == []
    assert {item.id: item.path for item in result.items if item.page is None} == {
        name: str(tmp_path / path)
        for path, names in {
            "art/a.JPG": ["a"],
            "art/ch 1/b.v2.png": ["ch 1/b.v2", "b.v2"],
            "c.jpg": ["c", "007"],
            "d.jpg": ["d"],
            "more/e.jpg": ["e", "set/e"],
        }.items()
        for name in names
    }
    assert [item.id for item in result.items if item.page] == ["book/p0001", "book/p0002", "novel/p0001", "novel/p0002"]
    assert ids(result) == sorted(ids(result))
    for item in result.items:
        assert Item(**json.loads(json.dumps(asdict(item)))) == pickle.loads(pickle.dumps(item)) == item


def test_sizes_and_metadata(tmp_path, save, write_pdf):
    save(tmp_path / "tall.png", width=50, height=100)
    save(tmp_path / "wide.png", width=100, height=50)
    write_pdf(tmp_path / "book.pdf", PAGES[:1])
    (manifest := tmp_path / "m.csv").write_text("path,width_mm,url\nbook.pdf\ntall.png\nwide.png,80,=a&b\n")
    plain = scan([manifest]).items
    assert [(item.size_mm, item.size_source, item.metadata) for item in plain] == [
        ((101.6, 50.8), "file", {}),
        ((148.5, 297), "assumed", {}),
        ((80, 40), "given", {"url": "=a&b"}),
    ]
    given = scan([manifest], width_mm=200, known=plain).items
    assert [item.size_mm for item in given] == [(200, 100), (200, 400), (80, 40)]
    assert {item.size_source for item in given} == {"given"}
    assert scan([manifest], known=given).items == plain
    for width_mm in (0, -5, 0.21, float("nan")):
        with pytest.raises(UserError, match="--width-mm"):
            scan([manifest], width_mm=width_mm)


def test_id_clashes(tmp_path, save):
    first, other = save(tmp_path / "x/a.jpg", 1), save(tmp_path / "y/a.png", 2)
    with pytest.raises(UserError, match=rf"'a': {first} and {other}"):
        scan([first, other])
    assert ids(scan([first, first.parent, save(tmp_path / "copy/a.jpg", 1)])) == ["a"]
    (manifest := tmp_path / "m.csv").write_text("path,width_mm\nx/a.jpg,90\n")
    assert scan([first, manifest]) == scan([manifest, first]) == scan([manifest])
    manifest.write_text("path,width_mm\nx/a.jpg,90\nx/a.jpg,91\n")
    with pytest.raises(UserError, match=r"line 2.*line 3"):
        scan([manifest])


def test_unreadable_files_are_reported_and_the_rest_kept(tmp_path, save, write_pdf):
    whole = save(tmp_path / "good.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[:-200])
    (tmp_path / "empty.pdf").touch()
    (tmp_path / "link.png").symlink_to("nowhere")
    (tmp_path / "image.pdf").write_bytes(whole)
    write_pdf(tmp_path / "pdf.jpg", PAGES[:1])
    (tmp_path / "l.txt").write_text("good.jpg\ngone.jpg\n")
    with ThreadPoolExecutor(2) as pool:
        result = scan([tmp_path, tmp_path / "l.txt"], mapper=pool.map)
    assert ids(result) == ["good", "image", "pdf/p0001"]
    assert [problem.id for problem in result.problems] == ["cut", "empty", "gone", "link"]
    assert all(problem.path in problem.message for problem in result.problems)
    assert "l.txt, line 2" in result.problems[2].message


def test_a_pdf_may_start_with_a_servers_header(tmp_path, write_pdf):
    path = write_pdf(tmp_path / "a.pdf", PAGES)
    path.write_bytes(b"Content-Type: application/pdf\r\n\r\n" + path.read_bytes())
    assert ids(scan([path])) == ["a/p0001", "a/p0002"]


def test_office_files_are_told_what_to_save(tmp_path):
    for name, remedy in [("pages.XLSX", "CSV"), ("book.docx", "PDF")]:
        (tmp_path / name).write_bytes(b"PK")
        assert f" it as {remedy}" in scan([tmp_path / name]).problems[0].message


def test_missing_sources_are_errors(tmp_path):
    with pytest.raises(UserError, match=r"share.*mounted"):
        scan([tmp_path / "share"])
    (tmp_path / "l.txt").write_text("share/a.jpg\nshare/b.jpg\n")
    with pytest.raises(UserError, match=r"l\.txt, line 1.*mounted"):
        scan([tmp_path / "l.txt"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_gets_a_printable_id(tmp_path, save):
    save(tmp_path / os.fsdecode(b"caf\xe9.png"))
    (item,) = scan([tmp_path]).items
    assert item.id == "caf\\xe9"
    assert load_artwork(Item(**json.loads(json.dumps(asdict(item)))), 48).rgb.shape == (32, 48, 3)


def test_only_changed_files_are_read_again(tmp_path, save, write_pdf):
    def rescan(known):
        read = []
        result = scan([tmp_path], known=known, mapper=lambda work, paths: read.extend(paths) or map(work, paths))
        return {item.id: item.content for item in result.items}, [Path(path).name for path in read]

    for seed, name in enumerate("abc"):
        save(tmp_path / f"{name}.bmp", seed)
    write_pdf(tmp_path / "book.pdf", PAGES)
    known = scan([tmp_path]).items
    before, read = rescan(known)
    assert read == []
    assert rescan([item for item in known if item.page != 2]) == (before, ["book.pdf"])

    status = (tmp_path / "a.bmp").stat()
    os.utime(save(tmp_path / "a.bmp", 9), ns=(status.st_atime_ns, status.st_mtime_ns))  # the same size and mtime
    (tmp_path / "b.bmp").rename(tmp_path / "z.bmp")
    after, read = rescan(known)
    assert read == ["a.bmp", "z.bmp"]
    assert after["a"] != before["a"]
    assert after["z"] == before["b"]


def test_an_unchanged_catalogue_loads_no_heavy_library(tmp_path, save, write_pdf):
    save(tmp_path / "a.jpg")
    write_pdf(tmp_path / "book.pdf", PAGES)
    script = (
        "import json, sys; from bovw_sft.media.catalogue import Item, scan\n"
        "items = scan([sys.argv[1]], known=[Item(**fields) for fields in json.load(sys.stdin)]).items\n"
        "print(len(items), *{'PIL', 'pypdfium2', 'cv2', 'numpy'} & set(sys.modules))"
    )
    known = json.dumps([asdict(item) for item in scan([tmp_path]).items])
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], input=known, text=True).split() == ["3"]


def test_artwork_is_what_was_scanned(tmp_path, save, picture, write_pdf):
    save(tmp_path / "a.png")
    write_pdf(tmp_path / "book.pdf", PAGES)
    image, first, second = scan([tmp_path]).items
    artwork = load_artwork(image, 1000)
    assert np.array_equal(artwork.rgb, picture())
    assert artwork.size_mm == (297, 198)
    assert artwork.alpha is None
    assert load_artwork(second, 288).rgb[120, [25, 125], 0].tolist() == [255, 0]

    save(tmp_path / "a.png", 1)
    write_pdf(tmp_path / "book.pdf", [PAGES[0], (PAGES[1][0], "")])
    assert load_artwork(first, 288).rgb[120, [25, 125], 0].tolist() == [0, 255]
    for item in (image, second):
        with pytest.raises(UnreadableError, match="changed since"):
            load_artwork(item, 100)
