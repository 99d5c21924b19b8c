#!/usr/bin/env python3
"""Write generated pages, to try a catalogue larger than the one at hand.

distractors.py COUNT FOLDER
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from bovw_sft.media.images import encode_jpeg
from bovw_sft.parallel import Workers
from bovw_sft.synthesis.artwork import make_page

SEED = 0xD157


def write_page(folder: Path, number: int) -> None:
    page = make_page(np.random.default_rng([SEED, number]))
    (folder / f"distractor-{number:06}.jpg").write_bytes(encode_jpeg(page.rgb, 85))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with Workers() as workers:
        for _ in workers.map(partial(write_page, options.folder), range(options.count), "pages"):
            pass


if __name__ == "__main__":
    main()
