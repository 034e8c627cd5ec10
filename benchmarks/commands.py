"""Each command and its public function, on a usual input and on a far larger one. Run it on an idle machine."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import matplotlib
import numpy as np
from check_claims import make_rows, write_rows
from commands_images import copies_found, write_images
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from measure import Measured, measure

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


def write_paper(path: Path, pages: int) -> None:
    """A PDF with some prose and a ruled table of ten claims on each page."""
    names = ("positives", "negatives", "accuracy", "sensitivity", "specificity")
    claims = (row for row in make_rows(200 * pages, 5000) if row.keys() >= set(names))
    with (
        matplotlib.rc_context({"pdf.use14corefonts": True, "font.size": 9, "font.weight": "medium"}),
        PdfPages(path) as pdf,
    ):
        for page in range(1, pages + 1):
            figure = Figure((8.3, 11.7))
            figure.text(0.1, 0.5, "The network was trained on images that were taken in two hospitals.\n" * 30)
            figure.text(0.1, 0.43, f"Table {page}. Results on the test set")
            rows = [[f"Net {row['id']}", *map(row.get, names)] for row in islice(claims, 10)]
            for line, cells in enumerate([["Model", *map(str.title, names)], *rows]):
                for column, cell in enumerate(cells):
                    figure.text(0.1 + 0.13 * column, 0.4 - 0.02 * line, cell)
            for height in (0.415, 0.394, 0.19):
                figure.add_artist(Line2D([0.1, 0.88], [height, height], linewidth=0.5))
            pdf.savefig(figure)


def cases(inputs: Path, image_counts: list[int], backbone: str) -> Iterator[Case]:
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
    for pages in (10, 100):
        write_paper(paper := inputs / f"paper-{pages}.pdf", pages)
        yield Case(f"`check`, a PDF of {pages} pages and tables", f"check {paper}", f"check('{paper}')", 1)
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
    backbone = f"{model}:build" if backbone == "tiny" else backbone
    for count in image_counts:
        data, images = write_images(inputs / f"images-{count}", count), f"{count:,} images"
        yield Case(f"`data add`, {images}", f"data add covid-ct {data}", f"add_data('covid-ct', Path('{data}'))", 1)
        inspecting = f"inspect {data} --json", f"inspect('{data}')"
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
        yield Case(f"`splits`, {images}", f"splits --data {data}", f"splits(None, RunOptions(data=['{data}']))")
        yield Case(
            f"`run --frozen`, a tiny model, {images}",
            f"run --frozen --data {data} -m {model}:build --weights none --out frozen-{count}",
            f"run([], RunOptions(frozen=True, data=['{data}'], models=['{model}:build'], "
            f"weights='none', out='frozen-{count}'))",
            1,
        )
        auditing = f"audit {data} --backbone {backbone}", f"audit('{data}', backbone='{backbone}')"
        yield Case(f"`audit`, {images}", *auditing, 1)


def python(folder: Path, *words: str) -> Measured:
    """A new process, in a folder with a cache of its own."""
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"HARNESS_CACHE": str(folder / "cache"), "HARNESS_HOME": str(folder / "home")}
    done = measure(*words, env=environment, cwd=folder)
    if done.status > 1 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[1000, 10_000], help="the data sets' sizes")
    parser.add_argument("--backbone", default="resnet18", help="of `audit`: one with ImageNet weights, or `tiny`")
    parser.add_argument("--no-functions", action="store_true", help="time the commands alone")
    parser.add_argument("--only", default="", metavar="PATTERN", help="the rows whose title matches")
    args = parser.parse_args()
    print("| Work | Command | Its CPU time | Function | The command's peak MiB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch)
        for case in cases(inputs, args.images, args.backbone):
            if not re.search(args.only, case.title):
                continue
            commands, calls = [], []
            for _ in range(case.repeats):
                commands.append(python(inputs / "commands", "-m", "harness", *case.command.split()))
                if case.call and not args.no_functions:
                    calls.append(float(python(inputs / "calls", "-c", CALL.format(case.call)).stdout.split()[-1]))
            seconds, cpu, peaks, *_ = zip(*commands, strict=True)
            cells = (f"{statistics.median(times):.2f} s" if times else "" for times in (seconds, cpu, calls))
            print(f"| {case.title} | {' | '.join(cells)} | {max(peaks):,.0f} |", flush=True)
            if case.title.endswith("first time"):
                found = json.loads(commands[0].stdout)
                print(copies_found(found["duplicates"], found["images"]), file=sys.stderr)
        print(f"| `import harness.api` | | | {python(inputs, '-c', 'import harness.api').seconds:.2f} s | |")


if __name__ == "__main__":
    main()
