"""Users' text stays text in a report, and its files replace no input."""

import csv
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.errors import UserError
from bovw_sft.evaluation.report.files import write_report
from bovw_sft.evaluation.report.page import document, grid
from bovw_sft.evaluation.report.tables import Column, Table

GUARDED = ["=1+1", "+x", "-x", "@x", "\tx", "007", "1e5", "3/4", "TRUE", "mar-01", "SEPT2", "'a"]
PLAIN = ["карта", "地図", 'a,"b"\nc', "market-01", "page 7", "true story"]


def names(texts):
    return Table("names", "Names", ["object", Column("gain", "Gain")], [[text, np.float32(-0.5)] for text in texts])


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_a_spreadsheet_and_exact_in_json(tmp_path):
    texts = [*GUARDED, *PLAIN, "a;=1", "bad\udcff"]
    write_report(tmp_path, "r", "R", [names(texts), Table("gaps", "Gaps", ["x"], [[np.nan], [None]])], facts={"n": 1})
    assert (tmp_path / "r-names.csv").read_bytes().startswith(b"\xef\xbb\xbfobject,gain\r\n")
    with (tmp_path / "r-names.csv").open(encoding="utf-8-sig", newline="") as file:
        written, gains = zip(*list(csv.reader(file))[1:], strict=True)
    assert list(written) == [*(f"'{text}" for text in GUARDED), *PLAIN, "a;'=1", r"bad\udcff"]
    assert set(gains) == {"-0.5"}
    tables = {"names": [{"object": text, "gain": -0.5} for text in texts], "gaps": [{"x": None}] * 2}
    assert json.loads((tmp_path / "r.json").read_text()) == {"n": 1, "tables": tables}


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["<script>", "</td>", "<!--", "&amp;", '"', "é", "x"]), min_size=1).map("".join))
def test_no_text_becomes_markup(text):
    hostile, harmless = (Parsed(document(it, [grid(names([it]))])) for it in (text, "x"))
    assert hostile.tags == harmless.tags and hostile.texts.count(text) == 3


def test_an_input_is_not_replaced_even_through_a_link(tmp_path):
    (tmp_path / "r-names.csv").write_text("mine")
    (tmp_path / "link").symlink_to("r-names.csv")
    with pytest.raises(UserError, match=r"r-names\.csv is an input"):
        write_report(tmp_path, "r", "R", [names(PLAIN)], inputs=[tmp_path / "gone", tmp_path / "link"])
    assert (tmp_path / "r-names.csv").read_text() == "mine" and not (tmp_path / "r.html").exists()
