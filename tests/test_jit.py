import subprocess
import sys


def test_a_user_who_can_write_nowhere_is_told_what_to_set(tmp_path):
    (tmp_path / "loop.py").write_text("from bovw_sft.jit import kernel\n@kernel\ndef loop(): pass\n")
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # not even root can make a folder here
    script = "import bovw_sft\ntry: import loop\nexcept bovw_sft.UserError as error: print(error)"

    def load(**environment):
        options = {"cwd": tmp_path, "env": {"HOME": blocked, **environment}, "check": True, "text": True}
        return subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, **options).stdout

    assert "set NUMBA_CACHE_DIR" in load()
    assert load(NUMBA_CACHE_DIR=tmp_path / "cache") == ""


def test_a_cached_kernel_follows_a_change_in_a_file_that_it_imports(tmp_path):
    header = "from bovw_sft.jit import kernel\n"
    (tmp_path / "outer.py").write_text(f"{header}from inner import value\n@kernel\ndef twice(): return 2 * value()\n")

    def answer(value):
        (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef value(): return {value}\n")
        script = "from outer import twice; print(twice(), len(twice.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).split()

    assert [answer(1), answer(1), answer(5)] == [["2", "0"], ["2", "1"], ["10", "0"]]
