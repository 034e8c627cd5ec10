"""The five answers, the headline, and the comparisons behind them."""

import io
import json

import numpy as np
import pytest
from msgspec.structs import replace
from rich.console import Console

from benchmarks.simulated_results import simulate_row
from harness.paths import bundled_root
from harness.report.render import report
from harness.report.terminal import print_summary
from harness.results.store import read_job, write_record
from harness.scoring.answers import QUESTIONS, Answer, headline, leak_free_answer, shortcut_answer
from harness.scoring.audits import DataAudit, Rung, audit_path
from harness.stats.intervals import Estimate
from harness.stats.paired import Difference


def paper_of(made, study="deconv"):
    papers = json.loads(made.page.with_name("leaderboard.json").read_text(encoding="utf-8"))["papers"]
    return next(paper for paper in papers if paper["study"] == study)


def terminal(made):
    print_summary(made, console=Console(file=(text := io.StringIO()), width=300))
    return text.getvalue()


def test_a_leak_is_the_headline_in_every_output(rendered):
    paper = paper_of(rendered)
    assert list(paper["answers"]) == list(QUESTIONS)
    assert paper["answers"]["leak_free"]["answer"] == "no"
    assert paper["headline"].startswith("Accuracy falls from ")
    start = paper["headline"].partition("[")[0]
    for name in ("index.html", "leaderboard.md", "leaderboard.tex"):
        assert start in rendered.page.with_name(name).read_text(encoding="utf-8")
    assert start in terminal(rendered)


def test_readings_that_disagree_are_both_given(tmp_path, as_the_paper):
    simulate_row(tmp_path, "deconv", 1, weights="none", **as_the_paper)
    simulate_row(tmp_path, "deconv", 2.66, weights="none", variant="reading-he", **as_the_paper)
    paper = paper_of(report(tmp_path, bundled=False))
    assert (paper["claims"][0]["verdict"], paper["answers"]["rerun"]["answer"]) == ("inconclusive", "unknown")
    assert "As first read, lower" in paper["answers"]["rerun"]["reason"]
    assert "Under reading-he, consistent" in paper["answers"]["rerun"]["reason"]


def test_a_fall_on_other_data_and_a_shortcut_are_marked_where_they_rest_on_a_stand_in(tmp_path, as_the_paper):
    fields = as_the_paper | {"paper_data": False}
    simulate_row(tmp_path, "deconv", 2.66, setting="one", **fields)
    simulate_row(tmp_path, "deconv", 0.5, setting="one", test="elsewhere", external=True, **fields)
    simulate_row(tmp_path, "border", 2.4, kind="probe", **fields)
    answers = paper_of(report(tmp_path, bundled=False))["answers"]
    assert [(answers[key]["answer"], answers[key]["stand_in"]) for key in ("shortcut", "external")] == [
        ("no", True)
    ] * 2
    assert "on elsewhere" in answers["external"]["reason"]


def test_jobs_of_a_model_that_has_since_been_corrected_answer_nothing(tmp_path, as_the_paper, rows_of):
    fields = as_the_paper | {"study": "rdnet", "weights": "none"}
    simulate_row(tmp_path / "old", "rdnet", 1, **fields)
    simulate_row(tmp_path / "new", "rdnet", 1, model_args={"growth": 0.25}, **fields)
    old, new = (report(tmp_path / name, bundled=False) for name in ("old", "new"))
    assert [rows_of(made)[0]["verdict"] for made in (old, new)] == ["not comparable", "lower"]
    assert [paper_of(made, "rdnet")["answers"]["rerun"]["answer"] for made in (old, new)] == ["unknown", "no"]
    assert "rdnet [earlier rebuild]" in terminal(old)
    assert "Main claim.* Children's pneumonia" in new.page.with_name("leaderboard.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("gap", "patients_known", "answer"),
    [
        ((0.1, 0.02, 0.18), False, "no"),
        ((0.07, -0.001, 0.15), True, "unknown"),
        ((0.0, -0.02, 0.02), True, "yes"),
        ((0.0, -0.02, 0.02), False, "unknown"),
    ],
)
def test_a_leak_free_yes_needs_patient_ids_and_a_narrow_gap(gap, patients_known, answer):
    found = leak_free_answer("accuracy", 0.9, 0.9 - gap[0], Estimate(*gap), patients_known=patients_known)
    assert found.answer == answer


@pytest.mark.parametrize(
    ("rim", "printed", "answer"), [(True, None, "no"), (True, 0.99, "unknown"), (False, 0.75, "no")]
)
def test_a_weak_rebuild_is_no_evidence_of_a_shortcut(rim, printed, answer):
    alike, lead = Estimate(0.75, 0.72, 0.78), Difference(0, -0.02, 0.02, 1)
    assert shortcut_answer("accuracy", alike, alike, lead, 0.5, rim=rim, printed=printed).answer == answer


def test_a_finding_on_the_papers_own_data_leads_before_one_on_a_stand_in():
    answers = {"shortcut": Answer("no", "Rim. More.", stand_in=True), "rerun": Answer("yes", "Inside 0.9 to 1. More.")}
    assert headline(answers) == "Inside 0.9 to 1."
    assert headline({"shortcut": answers["shortcut"]}) == "Rim (on stand-in data)."


def test_rows_are_held_against_their_floor_and_against_other_weights(tmp_path, rows_of):
    for model, skill in {"strong": 2.5, "weak": 0.55}.items():
        simulate_row(tmp_path, model, skill, seeds=3)
    simulate_row(tmp_path, "strong", 1, seeds=3, weights="none")
    simulate_row(tmp_path, "border", 0.5, seeds=3, kind="probe")
    made = report(tmp_path, bundled=False)
    (strong, weak), [scratch] = rows_of(made, weights="imagenet"), rows_of(made, weights="none")
    assert strong["over_floor"]["low"] > 0 > weak["over_floor"]["low"]
    assert strong["over_floor"]["p"] < 0.05 < weak["over_floor"]["p"]
    assert "weak: cannot be told from the floor" in terminal(made)
    [across] = strong["across"]
    assert across["row"] == scratch["id"]
    for metric, place in weak["ranks"].items():
        assert (place["rank"], place["against"]) == (2, strong["id"])
        for found, other in ((place["difference"], weak), (across["differences"][metric], scratch)):
            assert abs(found["value"]) == pytest.approx(
                strong["metrics"][metric]["value"] - other["metrics"][metric]["value"]
            )


def test_scores_by_relative_equal_a_count_in_the_bundled_predictions(tmp_path, rows_of):
    [row] = rows_of(report(tmp_path), study="deconv", task="ct", model="deconv", variant=None, protocol="paper")
    right, related = [], []
    for line in row["jobs"]:
        job = read_job(bundled_root() / "results" / line["folder"])
        found, seen = job.predictions(), [name.removesuffix("#enhanced") for name in job.predictions().ids]
        alone = np.array([seen.count(name) == 1 for name in seen])
        right.append((found.labels == found.predicted)[alone].mean())
        related.append(job.run.split.related_share)
    kinds = {one["kind"]: one for one in row["by_relative"]}
    assert kinds["twin"]["accuracy"]["value"] == pytest.approx(np.mean(right))
    assert kinds["none"]["share"] == pytest.approx(1 - np.mean(related), abs=1e-3)


def audited(out, job, rim, kind=None, own_answer="no"):
    scores = {"linear": Estimate(0.96, 0.94, 0.98), "rim": Estimate(rim, rim - 0.02, rim + 0.02)}
    split = job.run.split
    audit = DataAudit(
        **{name: [] for name in ("controls", "sentences", "notes")},
        **{name: {} for name in ("claim", "leaks")},
        answers=dict.fromkeys(QUESTIONS, Answer(own_answer, "So the audit found.")),
        data="covid-ct",
        fingerprint=job.run.data_fingerprint,
        synthetic=False,
        images=746,
        positive="covid",
        backbone="resnet18",
        seeds=3,
        split=replace(split, rule=replace(split.rule, kind=kind or split.rule.kind)),
        related_share=0.7,
        metric="accuracy",
        claimed=None,
        chance=0.5,
        rungs=[Rung(model, "paper", {"accuracy": one}) for model, one in scores.items()],
        headline="The rim comes close.",
        command="harness audit covid-ct",
    )
    write_record(audit_path(out / "results", audit), audit)
    return report(out, bundled=False)


def test_an_audit_of_the_same_images_is_shown_and_lends_its_rim(tmp_path, as_the_paper):
    [job, *_] = simulate_row(tmp_path, "deconv", 2.66, **as_the_paper)
    made = audited(tmp_path, job, 0.93)
    shortcut = paper_of(made)["answers"]["shortcut"]
    assert (shortcut["answer"], "rim alone scores 0.930" in shortcut["reason"]) == ("no", True)
    assert "The rim comes close." in made.page.read_text(encoding="utf-8")
    assert paper_of(audited(tmp_path, job, 0.93, own_answer="unknown"))["answers"]["shortcut"]["answer"] == "unknown"


@pytest.mark.parametrize(
    ("kind", "border", "answer"), [(None, 0.2, "yes"), ("given", 0.2, "unknown"), (None, 1.45, "unknown")]
)
def test_a_weak_rim_needs_like_splits_and_a_weak_border(tmp_path, as_the_paper, kind, border, answer):
    [job, *_] = simulate_row(tmp_path, "deconv", 2.66, **as_the_paper)
    simulate_row(tmp_path, "border", border, kind="probe", **as_the_paper)
    assert paper_of(audited(tmp_path, job, 0.6, kind))["answers"]["shortcut"]["answer"] == answer
