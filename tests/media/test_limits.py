"""Files past the limits, read by a process that has too little memory and time to load any of them."""

import os
import resource
import struct
import subprocess
import sys
import zlib

import pytest

from bovw_sft.errors import UserError
from bovw_sft.media.catalogue import scan
from bovw_sft.media.pages import MAX_PAGES

SCAN = """
import sys
from bovw_sft.media.catalogue import scan
found = scan([sys.argv[1]])
print(*(item.id for item in found.items), *(problem.message for problem in found.problems), sep="\\n")
"""


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (600 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def write_sparse(path):
    with path.open("wb") as file:
        file.truncate(5 << 30)
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_each_is_refused_by_its_limit_and_the_rest_go_on(tmp_path, save, write_pdf):
    png = save(tmp_path / "good.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 16_000, 16_000) + png[24:29]
    (tmp_path / "1.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    write_pdf(tmp_path / "2.pdf", [("/MediaBox[0 0 595 842]", "")] * (MAX_PAGES + 1))
    write_sparse(tmp_path / "3.glb")
    polygon = b"f" + b" 1/1 2/1 3/1 4/1" * 10 + b"\n"
    (tmp_path / "4.obj").write_bytes(b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nvt 0 0\n" + polygon * 100_000)
    (tmp_path / "5.obj").write_bytes(b"v 1 2 3\n" * 4_000_000)
    options = {"preexec_fn": cap, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}, "text": True}
    good, *refusals = subprocess.check_output([sys.executable, "-c", SCAN, tmp_path], **options).splitlines()
    limits = ["250 megapixels", "9,999 pages", "256 MiB", "300,000 triangles", "900,000 vertices"]
    assert good == "good" and [line.split("the limit of ")[1].split(";")[0] for line in refusals] == limits


def test_a_huge_file_is_not_read_as_a_list(tmp_path):
    with pytest.raises(UserError, match=r"log\.txt: over the limit of 256 MiB"):
        scan([write_sparse(tmp_path / "log.txt")])
