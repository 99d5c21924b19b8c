import pytest
from configurations import load_config

from bovw_sft.config_file import config_names
from bovw_sft.errors import UserError


def test_every_shipped_configuration_loads_by_name_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert {"default", "paper"} <= set(config_names())
    assert len({load_config(name).model_dump_json() for name in config_names()}) == len(config_names())


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_file_changes_only_the_keys_that_it_names(tmp_path, start, newline):
    path = tmp_path / "mine.toml"
    path.write_bytes((start + newline.join(["seed = 7", "[Render.TEST]", "max_tilt_deg = 12", ""])).encode())
    expected = load_config().model_dump()
    expected["seed"], expected["render"]["test"]["max_tilt_deg"] = 7, 12.0
    assert load_config(path).model_dump() == expected


@pytest.mark.parametrize(
    "text, words",
    [
        (b"[render.test]\nbend = 3", ["'render.test.bend'", "did you mean render.test.bends?"]),
        (b"[render.decoy]\nbends = 1\n# no bends\n[render.test]\n\nBends = -1", ["line 6: render.test.bends"]),
        (b"[tds]\nstability = [  # [a]\n3,\n0]", ["line 2: tds.stability.1"]),
        (b"[extract]\ncontrast = 0,7", ["line 2", "decimal point"]),
        (b"[zzz]\na = 1", ["line 1: unknown key 'zzz'", "default.toml"]),
        (b"[render.test]\nbends = -1", ["render.test.bends is -1", "greater than or equal to 0"]),
        (b"[render.test]\ndegradation = nan", ["render.test.degradation is nan"]),
        (b"[thresholds]\nfalse_detection_cost = inf", ["false_detection_cost is inf", "finite"]),
        (b"[tds]\nstability = [3, 100000]", ["tds.stability.1 is 100000", "less than 65536"]),
        (b"[extract]\nkeypoints = 10000000000", ["extract.keypoints", "1000000"]),
        (b"seed = '3'", ["seed is '3'", "integer"]),
        (b"seed = true", ["seed is True"]),
        (b"render = 3", ["render is a section"]),
        (b"seed = ", ["not valid TOML"]),
        ("seed = 3".encode("utf-16"), ["save it as UTF-8"]),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, words):
    path = tmp_path / "mine.toml"
    path.write_bytes(text)
    with pytest.raises(UserError) as caught:
        load_config(path)
    assert all(word in str(caught.value) for word in [*words, "mine.toml"])
    assert "\n" not in str(caught.value)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UserError, match=r"papr.*default.*paper"):
        load_config("papr")
