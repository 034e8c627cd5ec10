"""Recall and precision on copies planted in real data sets, beside cleanvision and embeddings; or their speed.

    python benchmarks/duplicates_planted.py DATA [--peers PYTHON] [--time]

DATA holds the folders named by --sets. PYTHON is an interpreter that has cleanvision.
"""

import argparse
import json
import os
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
from duplicates_finders import pairs_within
from duplicates_planting import HEAVY_EDITS, LIGHT_EDITS
from measure import Measured, measure

from harness.audit.duplicates import find_duplicates
from harness.data.images import read_image
from harness.data.open import open_dataset

HERE = Path(__file__).resolve().parent
AUGMENTED, FILES_A_SOURCE = "augmented-xray", 19  # augmented by its publisher, so nothing is planted in it
SETS = ["covid-ct", "kermany-224px", "radiography-sample", "sars-cov-2-ct-sample", AUGMENTED]
FINDERS = ["harness", "cleanvision", "resnet18"]
EDITS = LIGHT_EDITS | HEAVY_EDITS
COPIES = 30 * len(EDITS)

Planted = dict[frozenset[str], str]  # an original's and its copy's names, and the edit


def plant(source: Path, folder: Path, seed: int) -> Planted:
    """Fill `folder` with one file for each picture in `source`, and with edited copies of some."""
    natural = tomllib.loads((HERE / "duplicates_natural.toml").read_text()).get(source.name, [])
    samples = open_dataset(source).samples
    repeats = {name for group in natural for name in group[1:]}
    left_out = {sample.sha256 for sample in samples if sample.id in repeats}
    originals = list({sample.sha256: sample.path for sample in samples if sample.sha256 not in left_out}.values())
    names = [f"{index}{path.suffix.lower()}" for index, path in enumerate(originals)]
    for label in ("originals", "copies"):
        (folder / label).mkdir(parents=True)
    for name, path in zip(names, originals, strict=True):
        (folder / "originals" / name).write_bytes(path.read_bytes())
    random = np.random.default_rng(seed)
    planted = {}
    for turn, index in enumerate(random.choice(len(originals), COPIES, replace=False)):
        kind, name = list(EDITS)[turn % len(EDITS)], f"copy-{turn}.png"
        EDITS[kind](read_image(originals[index]), random).save(folder / "copies" / name, compress_level=1)
        planted[frozenset((names[index], name))] = kind
    return planted


def run_finder(python: str, finder: str, folder: Path, *options: str) -> Measured:
    with tempfile.TemporaryDirectory() as empty_cache:
        words = HERE / "duplicates_finders.py", finder, folder, *options
        done = measure(*words, env=os.environ | {"HARNESS_CACHE": empty_cache}, python=python)
    if done.status:
        sys.exit(done.stderr)
    return done


def published_copies(folder: Path) -> Planted:
    """The publisher lists no sources. Ours are taken as right only if they give every source its number of files."""
    dataset = open_dataset(folder)
    sets = [[dataset.samples[index].id for index in one] for one in find_duplicates(dataset)]
    if list(map(len, sets)) != [FILES_A_SOURCE] * (len(dataset.samples) // FILES_A_SOURCE):
        sys.exit(f"{AUGMENTED} does not fall into sets of {FILES_A_SOURCE}: {Counter(map(len, sets))}")
    return dict.fromkeys(map(frozenset, pairs_within(sets)), "augmented")


def accuracy_row(python: str, finder: str, folder: Path, planted: Planted) -> str:
    printed = json.loads(run_finder(python, finder, folder, "--sweep").stdout)
    found = {setting: set(map(frozenset, pairs)) for setting, pairs in printed.items()}
    # A peer's best setting is chosen knowing the answers, on each set anew, which favours it.
    best = max(found, key=lambda name: len(found[name] & planted.keys()) / (len(found[name]) + len(planted)))
    right, wrong = found[best] & planted.keys(), found[best] - planted.keys()
    recalls = [
        [pair in right for pair, kind in planted.items() if kind in edits] for edits in (LIGHT_EDITS, HEAVY_EDITS)
    ]
    light, heavy = (f"{np.mean(hits):.3f}" if hits else "" for hits in recalls)
    missed = Counter(kind for pair, kind in planted.items() if pair not in right)
    misses = ", ".join(f"{count} {kind}" for kind, count in missed.most_common(4))
    examples = ", ".join(" = ".join(sorted(pair)) for pair in sorted(wrong, key=sorted)[:8] if finder == "harness")
    return f"{best} | {light} | {heavy} | {len(right) / max(1, len(found[best])):.3f} | {misses} | {examples}"


def time_row(python: str, finder: str, folder: Path) -> str:
    done = run_finder(python, finder, folder)
    return f"{done.seconds:.1f} | {done.cpu_seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", metavar="PYTHON", default=sys.executable)
    parser.add_argument("--finders", nargs="+", choices=FINDERS, default=FINDERS)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seed", type=int, default=1, help="the thresholds were chosen on seed 0")
    parser.add_argument("--time", action="store_true", help="time each finder's whole process, with an empty cache")
    options = parser.parse_args()
    pythons = {"harness": sys.executable, "cleanvision": options.peers, "resnet18": sys.executable}
    accuracy = ["Best setting", "Recall, light", "Recall, heavy", "Precision", "Most missed", "Not planted"]
    measures = ["Seconds", "CPU seconds"] if options.time else accuracy
    print(f"| Set | Images | Finder | {' | '.join(measures)} |\n{'|---' * (3 + len(measures))}|")
    for name in options.sets:
        with tempfile.TemporaryDirectory() as scratch:
            source = options.data / name
            folder = source if name == AUGMENTED else Path(scratch)
            planted = published_copies(source) if name == AUGMENTED else plant(source, folder, options.seed)
            images = len(list(folder.glob("*/*")))
            for finder in options.finders:
                arguments = pythons[finder], finder, folder
                row = time_row(*arguments) if options.time else accuracy_row(*arguments, planted)
                print(f"| {name} | {images:,} | {finder} | {row} |", flush=True)


if __name__ == "__main__":
    main()
