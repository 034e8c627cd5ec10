"""Audits and frozen runs of small made-up data sets, in which a leak or a shortcut is planted or absent."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from harness.cli import app
from harness.errors import InputError
from harness.execute.audit import audit
from harness.execute.run import run
from harness.plan.audit import plan_audit
from harness.plan.options import RunOptions
from harness.results.store import read_jobs
from harness.train.frozen import lookup

BACKBONE = """
from torch import nn


def net(classes):
    return nn.Sequential(nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.Linear(192, classes))


def broken(classes):
    raise OSError("no weights here")
"""


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    """No bundled boards to measure, and small forests."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness.scoring.leaderboard.bundled_root", lambda: tmp_path / "none")
    monkeypatch.setattr("harness.audit.probes._TREES", 10)
    (tmp_path / "net.py").write_text(BACKBONE)


def write(folder, sign, *, leaky=False, test=40):
    """Blocks of noise, one picture a patient. `sign` is where the sick ones are brighter."""
    random, rows = np.random.default_rng(0), []
    folder.mkdir()
    for number in range(120):
        sick, blocks = number % 2, random.integers(0, 120, (8, 8))
        if sign:
            inner = np.pad(np.ones((4, 4), bool), 2)
            blocks[inner if sign == "middle" else ~inner] += 120 * sick
        parts = ["test", "train"] if leaky and number < test else ["test" if number < test else "train"]
        for copy, part in enumerate(parts):
            name = f"{number}-{part}.png"
            Image.fromarray((blocks + copy).astype(np.uint8).repeat(4, 0).repeat(4, 1)).save(folder / name)
            rows.append((name, ("normal", "sick")[sick], f"p{number}", part))
    with (folder / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "patient", "split"), *rows])
    return folder / "data.csv"


def verdicts(found):
    return [found.answers[key].answer for key in ("leak_free", "shortcut")]


def test_a_leak_is_told_from_the_smaller_training_set(tmp_path):
    found = audit(write(tmp_path / "data", None, leaky=True), backbone="net.py:net")
    paper, thinned, leak_free = (found.figure("lookup", one).value for one in ("paper", "thinned", "leak-free"))
    assert paper == 1 > thinned > leak_free + 0.2
    assert found.leaks["lookup"].value == pytest.approx(thinned - leak_free)
    assert f"the relatives themselves add {found.leaks['lookup']}." in found.sentences[1]
    # The rim is remembered as well as the rest, which is no shortcut.
    assert found.figure("rim", "paper").value > found.figure("rim", "leak-free").value
    assert verdicts(found) == ["no", "unknown"]
    sizes = Counter(job.run.n_train for job in read_jobs(tmp_path / "harness-out/results")[0])
    assert sizes == {120: 4, 80: 4 + 3 * 5}


def test_a_sign_in_the_middle_needs_the_anatomy_and_a_second_claim_fits_nothing(tmp_path, monkeypatch):
    data = write(tmp_path / "data", "middle")
    found = audit(data, backbone="net.py:net")
    assert (verdicts(found), found.has_finding) == (["yes", "yes"], False)
    monkeypatch.setattr("harness.execute.run.run_frozen", None)
    again = audit(data, backbone="net.py:net", claim={"accuracy": "0.99", "total": 40})
    assert (again.rungs, again.answers["arithmetic"].answer) == (found.rungs, "no")
    assert len(list((tmp_path / "harness-out/results/audits").iterdir())) == 1


def test_the_command_prints_only_json_and_fails_on_a_shortcut(tmp_path):
    words = ["audit", str(write(tmp_path / "data", "rim")), "--backbone", "net.py:net", "--claim", "accuracy=0.99"]
    result = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["answers"]["shortcut"]["answer"]) == (1, "no")
    assert [(rung["model"], rung["protocol"]) for rung in found["rungs"]] == [
        (model, protocol) for model in ("lookup", "linear", "rim", "border") for protocol in ("paper", "leak-free")
    ]
    [page] = (tmp_path / "harness-out/reports").glob("audit-*.html")
    assert page.read_text().count('class="lane pair"') == 4
    assert "data:image/png" not in page.read_text()
    assert "nothing about what any published model did" in " ".join(CliRunner().invoke(app, words).stdout.split())


def test_without_weights_the_border_is_left(tmp_path):
    found = audit(write(tmp_path / "data", "rim"), backbone="net.py:broken")
    assert ({rung.model for rung in found.rungs}, found.backbone) == ({"border"}, None)
    assert "no weights here" in found.notes[0]
    assert found.answers["shortcut"].answer == "no"


def test_a_split_of_nothing_but_relatives_gives_way_to_cross_validation(tmp_path):
    data = write(tmp_path / "data", None, leaky=True, test=120)
    plan = plan_audit(RunOptions(data=data, models="net.py:net", frozen=True, weights="imagenet"), needs_positive=False)
    assert {training.run.split.rule.kind for training in plan.trainings.values()} == {"kfold"}
    assert "cross-validates instead" in plan.notes[0]


def test_a_frozen_run_has_its_own_board_and_embeds_each_image_once(tmp_path, monkeypatch):
    from harness.train import embed

    seen, as_images = [], embed.as_images
    monkeypatch.setattr(embed, "as_images", lambda pixels: seen.append(len(pixels)) or as_images(pixels))
    asked = {"data": write(tmp_path / "data", "middle"), "models": "net.py:net", "frozen": True, "size": 16}
    with pytest.raises(InputError, match="without ImageNet weights"):
        run((), RunOptions(**asked))
    [board] = run((), RunOptions(**asked, weights="none", split="kfold")).report.boards
    [row] = board.rows
    assert (board.overrides["frozen"], row.rank, row.metrics["accuracy"].value) == ("features", 1, 1)
    assert "--frozen" in row.detail.command.split()
    assert not run((), RunOptions(**asked, weights="none", out="other")).failures
    assert sum(seen) == 120
    (tmp_path / "net.py").write_text(BACKBONE.replace("(8)", "(4)").replace("192", "48"))
    run((), RunOptions(**asked, weights="none"))
    assert sum(seen) == 240


@pytest.mark.parametrize("claim", ["0.99", "fpr=0.01"])
def test_a_claim_that_cannot_be_weighed_is_refused_before_any_work(claim):
    with pytest.raises(InputError, match=r"(?i)metric"):
        audit("no such data", claim=claim)


def test_a_gap_within_the_noise_is_not_called_a_gain(tmp_path):
    found = audit(write(tmp_path / "data", "rim", leaky=True), backbone="net.py:broken")
    assert f"no gain from the relatives is shown: {found.leaks['border']}." in found.sentences[1]


def test_the_lookup_finds_the_nearest_image_across_tiles():
    random = np.random.default_rng(0)
    train, labels = random.normal(size=(2500, 8)).astype(np.float32), random.integers(0, 2, 2500)
    assert lookup(train, labels, 3 * train[::-1], 3).argmax(1).tolist() == labels[::-1].tolist()
