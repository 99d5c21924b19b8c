#!/usr/bin/env python3
"""Train on a catalogue and measure time, memory, size and accuracy through the command line. Run it on a quiet machine.

    benchmark.py --work DIR --truth truth.jsonl... [--train SOURCE...] [--video FILE] [--peer COMMAND]

The first truth file's photos are the ones that are timed. COMMAND is run with those photos as further arguments, and
must end its standard error with a line that starts with its median milliseconds a photo.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

import bovw_sft

COMMAND = [sys.executable, "-m", "bovw_sft"]
SAMPLING_S = 0.5


@dataclass(frozen=True)
class Finished:
    output: str
    errors: str
    seconds: float
    peak_mb: float  # resident memory of the process and its workers together


def measure(*words: object) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, words)), stdout=output, stderr=errors)
        sampled = started
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if time.perf_counter() - sampled > SAMPLING_S:
                sampled, peak = time.perf_counter(), max(peak, resident_bytes(process))
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if ended[1]:
            sys.exit(f"{shlex.join(map(str, words[:5]))} failed:\n{errors.read()}")
        own_peak = ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Finished(output.read(), errors.read(), seconds, max(peak, own_peak) / 1e6)


def resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0


def show(name: str, value: str) -> None:
    print(f"{name:<28}{value}", flush=True)


def speed(ms: float, peer_ms: float) -> str:
    return f"{ms:.1f} ms" + (f", {peer_ms / ms:.1f} times faster" if peer_ms else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--train", nargs="+", metavar="SOURCE", help="give a new work folder to time all of training")
    parser.add_argument("--config", default="default")
    parser.add_argument("--truth", nargs="+", type=Path, required=True)
    parser.add_argument("--peer", metavar="COMMAND")
    parser.add_argument("--photos", type=int, default=100, help="how many photos to time")
    parser.add_argument("--video", type=Path, help="a clip of a known object, to time tracking")
    options = parser.parse_args()
    work, first = ["--work", options.work], options.truth[0]
    lines = first.read_text(encoding="utf-8-sig").splitlines()
    photos = [first.parent / json.loads(line)["image"] for line in lines if line.strip()][: options.photos]

    training = options.train and measure(*COMMAND, "train", *options.train, *work, "--config", options.config)
    objects = len(bovw_sft.open_index(options.work).objects)
    show("objects", f"{objects}")
    show("index.h5", f"{(options.work / 'index.h5').stat().st_size / objects / 1e3:.0f} KB an object")
    peer_ms = 0.0
    if options.peer:
        peer_ms = float(measure(*shlex.split(options.peer), *photos).errors.splitlines()[-1].split()[0])
        show("peer", f"{peer_ms:.0f} ms a photo")
    if training:
        each_ms = 1e3 * training.seconds / objects
        cost = f", or {each_ms / peer_ms:.1f} peer queries" if peer_ms else ""
        show("training", f"{training.seconds:.0f} s, {training.peak_mb:.0f} MB; {each_ms:.0f} ms an object{cost}")
        show("training, nothing to do", f"{measure(*COMMAND, 'train', *work).seconds:.2f} s")

    for name, extra in (("query", []), ("query --mesh", ["--mesh"])):
        query = [*COMMAND, "query", *work, "--json", *extra]
        cold_s = statistics.median(measure(*query, photos[0]).seconds for _ in range(3))
        batch = measure(*query, *photos)
        own_ms = statistics.median(json.loads(line)["ms"] for line in batch.output.splitlines())
        for kind, ms in (("median ms", own_ms), ("wall clock", 1e3 * batch.seconds / len(photos))):
            show(f"{name}, {kind}", speed(ms, peer_ms))
        show(f"{name}, cold shell", f"{cold_s:.2f} s; a batch peaks at {batch.peak_mb:.0f} MB")

    if options.video:
        frames = [
            json.loads(line) for line in measure(*COMMAND, "query", *work, "--json", options.video).output.splitlines()
        ]
        held = statistics.mean(bool(frame["detections"]) for frame in frames)
        show(
            "video, mean ms", f"{speed(statistics.mean(frame['ms'] for frame in frames), peer_ms)}; held in {held:.1%}"
        )

    for truth in options.truth:
        print(f"\n{truth}\n{measure(*COMMAND, 'evaluate', *work, '--truth', truth).output}", end="")


if __name__ == "__main__":
    main()
