"""Each command and its public function, on a usual input and on a far larger one. Run it on an idle machine."""

import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from check_claims import make_rows, write_rows
from measure import Measured, measure
from PIL import Image

MODEL = """from torch import nn
def build(classes):
    return nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, classes))
"""
CALL = """import time
from pathlib import Path
from harness.api import *
started = time.perf_counter()
{}
print(time.perf_counter() - started)
"""


@dataclass(frozen=True)
class Case:
    title: str
    command: str
    call: str | None = None
    repeats: int = 3


def write_predictions(path: Path, count: int, seed: int) -> None:
    labels = np.arange(count) % 2
    scores = 1 / (1 + np.exp(-np.random.default_rng(seed).normal(3 * labels - 1.5)))
    lines = (f"{i},{label},{score:.5f}" for i, (label, score) in enumerate(zip(labels, scores, strict=True)))
    path.write_text("\n".join(["id,label,score", *lines]))


def write_images(folder: Path, count: int) -> None:
    random = np.random.default_rng(count)
    for label in ("COVID", "NonCOVID"):
        (folder / label).mkdir(parents=True)
        for i in range(count // 2):
            coarse = Image.fromarray(random.integers(0, 256, (28, 28), dtype=np.uint8))
            coarse.resize((224, 224), Image.Resampling.BICUBIC).save(folder / label / f"{i}.jpg")


def cases(inputs: Path) -> Iterator[Case]:
    """Writes each case's input as it goes. Later cases use what earlier ones leave."""
    yield Case("`--help`", "--help")
    yield Case("`list`", "list", "catalogue()")
    yield Case("`data list`", "data list")
    yield Case("`new`", "new study", "new_study('study')", 1)
    yield Case("`check`, one claim", "check --positives 200 --negatives 238 --accuracy 0.97 --sensitivity 0.98")
    yield Case("`check --all`", "check --all", "check_all()")
    for count in (100, 1000):
        claims = write_rows(make_rows(count, 5000, seed=count), inputs / "claims.csv")
        yield Case(f"`check`, {count:,} claims", f"check {claims}", f"check('{claims}')")
    base, new = inputs / "base.csv", inputs / "new.csv"
    for count in (1000, 100_000):
        for seed, path in enumerate((base, new)):
            write_predictions(path, count, seed)
        yield Case(f"`score`, {count:,} predictions", f"score {base}", f"score('{base}')")
        yield Case(f"`compare`, {count:,} predictions", f"compare {base} {new}", f"compare('{base}', '{new}')")
    board = "deconv/ct/paper/paper"
    yield Case("`score --test-ids`", f"score --test-ids {board}", f"list_test_ids('{board}')")
    yield Case("`report`, bundled findings, empty cache", "report", "report()", 1)
    yield Case("`report`, again", "report", "report()")
    model = inputs / "model.py"
    model.write_text(MODEL)
    for count in (1000, 10_000):
        data, images = inputs / f"images-{count}", f"{count:,} images"
        write_images(data, count)
        yield Case(f"`data add`, {images}", f"data add covid-ct {data}", f"add_data('covid-ct', Path('{data}'))", 1)
        inspecting = f"inspect {data}", f"inspect('{data}')"
        yield Case(f"`inspect`, {images}, first time", *inspecting, 1)
        yield Case(f"`inspect`, {images}, again", *inspecting)
        options = f"data=['{data}'], models=['{model}:build'], size=32, epochs=1, seeds=3, out=Path('{count}')"
        running = (
            f"run --data {data} -m {model}:build --size 32 --epochs 1 --seeds 3 --out {count}",
            f"run([], RunOptions({options}))",
        )
        yield Case(f"`run`, three jobs of a tiny model, {images}", *running, 1)
        yield Case(f"`run`, {images}, nothing to do, with rendering", *running)
        yield Case(f"`compare`, two such runs, {images}", f"compare {count} {count}", f"compare('{count}', '{count}')")


def python(folder: Path, *words: str) -> Measured:
    """A new process, in a folder with a cache of its own."""
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"HARNESS_CACHE": str(folder / "cache"), "HARNESS_HOME": str(folder / "home")}
    done = measure(*words, env=environment, cwd=folder)
    if done.status > 1 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return done


def main() -> None:
    print("| Work | Command | Function | The command's peak MiB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch)
        for case in cases(inputs):
            commands, calls = [], []
            for _ in range(case.repeats):
                commands.append(python(inputs / "commands", "-m", "harness", *case.command.split()))
                if case.call:
                    calls.append(float(python(inputs / "calls", "-c", CALL.format(case.call)).stdout.split()[-1]))
            seconds, peak = [each.seconds for each in commands], max(each.peak_mib for each in commands)
            cells = (f"{statistics.median(times):.2f} s" if times else "" for times in (seconds, calls))
            print(f"| {case.title} | {' | '.join(cells)} | {peak:,.0f} |", flush=True)
        print(f"| `import harness.api` | | {python(inputs, '-c', 'import harness.api').seconds:.2f} s | |")


if __name__ == "__main__":
    main()
