import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.errors import UserError
from bovw_sft.media.tables import read_list, read_table


def read(folder, text):
    (file := folder / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    rows = read_table(file, ["path"], ["width_mm"])
    return [(row.path("path"), row.number("width_mm", "mm"), row.cells.get("title")) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        'path,width_mm,title\nart/é 1.jpg,210.5,"A, b; c"\nb.png,,\n',
        '\ufeffpath,width_mm,title\r\nart\\é 1.jpg,210.5,"A, b; c"\r\nb.png',
        'sep=;\rPATH;Width (mm);Title\rart/é 1.jpg;210,5;"A, b; c"\rb.png;;\r',
        "Spring, 2024\t\t\n\t\t\n\nPath\tWidth mm\tTITLE\nart/é 1.jpg\t210,5 mm\tA, b; c\n\t\t\nb.png\t\t\n\n",
        ' path , "width_mm" , title\n art/é 1.jpg , "210,50", "A, b; c"\n b.png , , \n',
        ',title,path,width_mm,,\n0,"A, b; c",art/é 1.jpg,2.105E+02,,\n,title,path,width_mm,,\n1,,b.png,,,\n',
    ],
)
def test_every_spelling_gives_the_same_rows(tmp_path, text):
    assert read(tmp_path, text) == [(tmp_path / "art/é 1.jpg", 210.5, "A, b; c"), (tmp_path / "b.png", None, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path;width_mm\n\na.jpg;1,250\n", "line 3: .*'1,250' is ambiguous; write 1250 or 1.2500"),
        ("path;width_mm\na.jpg;1.250\n", "line 2: .*ambiguous"),
        ('path,width_mm,title\na.jpg,1,"two\nlines"\nb.jpg,21 cm\n', "line 4: .*'21 cm' is not a plain number"),
        ("path;width_mm\na.jpg;1,250,5\n", "line 2: .*not a plain number"),
        ("path;width_mm\na.jpg;12,50.5\n", "line 2: .*not a plain number"),
        ("path,width_mm\na.jpg,nan\n", "line 2: .*not a plain number"),
        ("path,width_mm\na.jpg,210,5\n", "line 2: '5' is beyond the last column"),
        ("path,width_mm\n,210\n", "line 2: the path is empty"),
        ('path,title\na.jpg,"open\nb.jpg,x\n', "line 2: a quoted cell is not closed"),
        ("title\npath,Path\na,b\n", "line 2: two columns are named 'path'"),
        ("file,width_mm\na.jpg,210\n", "no header row names 'path'"),
        ("path\na.jpg\né.jpg\n".encode("cp1252"), "line 3: .*not UTF-8"),
        ("path\na.jpg\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_mistakes_name_the_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"m\.csv.*{message}"):
        read(tmp_path, text)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("aé1 ,;\t|\"'\n\\=#\u2028", max_size=8), max_size=4), st.sampled_from(",;\t"))
def test_any_text_survives_a_spreadsheet(tmp_path_factory, titles, delimiter):
    file = tmp_path_factory.getbasetemp() / "sheet.csv"
    with file.open("w", encoding="utf-8-sig", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([("title", "path"), *((title, "a.jpg") for title in titles)])
    assert [row.cells.get("title", "") for row in read_table(file, ["path"])] == [title.strip() for title in titles]


def test_lists(tmp_path):
    for name in ("#1.jpg", "back\\slash.jpg"):
        (tmp_path / name).touch()
    text = '\ufeff# covers\r\nmy art\\a, b.jpg \r\n\r\n"my art\\c.jpg"\r\n#1.jpg\r\nback\\slash.jpg\r\n/else/d.jpg'
    (tmp_path / "list.txt").write_bytes(text.encode())
    truth = {2: "my art/a, b.jpg", 4: "my art/c.jpg", 5: "#1.jpg", 6: "back\\slash.jpg", 7: "/else/d.jpg"}
    assert read_list(tmp_path / "list.txt") == [(line, tmp_path / name) for line, name in truth.items()]


def test_accents_match_in_either_form(tmp_path):
    for name in ("caf\u00e9.jpg", "the\u0301.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "list.txt").write_bytes("cafe\u0301.jpg\nth\u00e9.jpg".encode())
    assert [path.exists() for _, path in read_list(tmp_path / "list.txt")] == [True, True]


@pytest.mark.parametrize(
    "cell", ["1250,5", "1 250,5", "1\u202f250,5", "1'250.5", "1250.500", "1250.5mm", "1,250.5", "1.250,500 mm"]
)
def test_unambiguous_numbers(tmp_path, cell):
    assert read(tmp_path, f"path;width_mm\na.jpg;{cell}")[0][1] == 1250.5
