"""Names in the output folder."""

from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from bovw_sft.media.ledger import is_output
from bovw_sft.output.folder import OutputFolder, page_label


def write(folder, source, *suffixes):
    slot = folder.slot(Path(source))
    for suffix in suffixes:
        slot.write(suffix, b"output")
    slot.close()
    return slot.stem


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.text("./\\:\0\n aé語\udcff", max_size=12))
@example("../../x")
@example("語" * 200)
def test_any_id_and_name_give_one_file_inside_the_folder(tmp_path_factory, text):
    root = tmp_path_factory.mktemp("ids")
    folder = OutputFolder(root / "out")
    write(folder, f"{text}.jpg", f"{page_label(1, text)}.flat.jpg")
    (file,) = (path for path in root.rglob("*.flat.jpg") if path.parent.name != ".bovw-outputs")
    assert file.parent == folder.path and is_output(file)


def test_namesakes_stay_apart_across_runs_and_a_rerun_replaces_only_its_own(tmp_path):
    assert write(OutputFolder(tmp_path), "a/x.jpg", "annotated.jpg", "1-old.glb") == "x"
    assert write(OutputFolder(tmp_path), "b/x.png", "annotated.jpg", "1-old.glb") == "x-2"
    (tmp_path / "x.1-mine.glb").write_text("the user's")
    assert write(OutputFolder(tmp_path), "a/x.jpg", "annotated.jpg") == "x"
    assert sorted(path.name for path in tmp_path.glob("x*")) == [
        "x-2.1-old.glb",
        "x-2.annotated.jpg",
        "x.1-mine.glb",
        "x.annotated.jpg",
    ]


def test_any_number_of_namesakes_keep_their_stems(tmp_path):
    sources, folder = [Path(f"{number}/x.jpg") for number in range(30)], OutputFolder(tmp_path)
    stems = [folder.slot(source).stem for source in sources]
    assert len(set(stems)) == 30 and [OutputFolder(tmp_path).slot(it).stem for it in sources[::-1]] == stems[::-1]


def test_an_earlier_output_that_is_now_an_input_is_kept(tmp_path):
    write(OutputFolder(tmp_path / "out"), "x.jpg", "annotated.jpg")
    (tmp_path / "link.jpg").symlink_to(tmp_path / "out" / "x.annotated.jpg")
    folder = OutputFolder(tmp_path / "out")
    folder.protect([tmp_path / "link.jpg"])
    assert write(folder, "x.jpg", "annotated.jpg") == "x-2"
