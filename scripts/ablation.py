#!/usr/bin/env python3
"""Show what each part of the default configuration adds, by training without it. Resumes where it stopped.

ablation.py SOURCE... --work DIR --truth truth.jsonl
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "bovw_sft"]
VARIANTS = {
    "default": "",
    "no-synthetic-views": "render.learning.bends = 0",
    "no-combined-set": "ctds.prune = false",
    "no-residual-codes": "query.codes = false",
    "no-appearance-check": "query.appearance = false",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--truth", required=True)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name, change in VARIANTS.items():
        work, config = options.work / name, options.work / f"{name}.toml"
        config.write_text(change)
        if change and not work.exists():  # artifacts never change in place, so the variants can share them
            shutil.copytree(options.work / "default", work, copy_function=os.link, ignore=shutil.ignore_patterns(".*"))
        subprocess.run([*COMMAND, "train", *options.sources, "--work", work, "--config", config], check=True)
        evaluate = [*COMMAND, "evaluate", "--work", work, "--truth", options.truth, "--json"]
        figures = json.loads(subprocess.run(evaluate, check=True, stdout=subprocess.PIPE).stdout)
        tiers = [f"{tier} {row['recall']:.1f}%" for tier, row in figures["tiers"].items() if row["recall"] is not None]
        print(f"{name:<22}{figures['wrong']:>4} wrong   {'   '.join(tiers)}", flush=True)


if __name__ == "__main__":
    main()
