"""What the page and the terminal call things."""

import html
import io
import re

import numpy as np
import pytest
from msgspec.structs import replace
from rich.console import Console

from benchmarks.simulated_results import simulate_row
from harness.report import headlines, words
from harness.report.render import report
from harness.report.table import table
from harness.report.terminal import print_summary
from harness.results.context import Subgroups, subgroups_path
from harness.results.records import Trial, Tuning
from harness.results.store import write_record
from harness.scoring.claims import as_fraction
from harness.scoring.leaderboard.titles import with_distinct_titles


def terminal(made):
    print_summary(made, console=Console(file=(text := io.StringIO()), width=200))
    return text.getvalue()


def test_tuned_values_show_their_mean_their_choice_and_their_failures(tmp_path, page_text):
    for seeds, slow, fast, chosen in ((3, 0.7, None, 0), (2, 0.8, 0.9, 1)):
        trials = (Trial({"learning_rate": 0.001}, slow), Trial({"learning_rate": 0.1}, fast))
        simulate_row(tmp_path, "a", 1, seeds=3, only=seeds, tuning=Tuning("auc", trials, chosen))
    made = report(tmp_path, bundled=False)
    tried = re.search(r"(?s)Values chosen on validation images.*?<tbody>(.*?)</tbody>", page_text(made))[1]
    assert [re.findall(r">([^<\n]+)", line) for line in tried.split("<tr>")[1:]] == [
        ["learning_rate 0.001", "0.767", "1", "0"],
        ["learning_rate 0.1", "0.900", "2", "1"],
    ]
    assert "chosen on validation images: learning_rate 0.001 (1 job); learning_rate 0.1 (2 jobs)." in terminal(made)


def test_subgroups_are_in_the_terminal_and_in_markdown(tmp_path):
    [job] = simulate_row(tmp_path, "a", 1)
    found = job.predictions()
    sites = np.where(np.arange(len(found.ids)) < 40, "[north]", "south")
    columns = {"site": dict(zip(found.ids, sites.tolist(), strict=True))}
    write_record(subgroups_path(tmp_path / "results", job.run.test_fingerprint), Subgroups(columns=columns))
    made = report(tmp_path, bundled=False)
    accuracy = {site: np.mean((found.labels == found.predicted)[sites == site]) for site in ("[north]", "south")}
    assert re.search(rf"a +site: \[north\] +40 +{accuracy['[north]']:.3f} \[", terminal(made))
    assert re.search(rf"a +site: south +80 +{accuracy['south']:.3f} \[", terminal(made))
    assert f"| a | site: south | 80 | {accuracy['south']:.3f}" in made.page.with_name("leaderboard.md").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("weights", "name", "wording"),
    [
        ("imagenet", "timm/resnet18.tv_in1k", "ImageNet weights"),
        ("imagenet", "timm/vit_base_patch16_clip_224.laion2b_ft_in1k", "pretrained weights"),
        ("chest.pt", "chest.pt (sha256 0123)", "the weights chest.pt"),
    ],
)
def test_only_imagenet_weights_are_called_so(tmp_path, page_text, weights, name, wording):
    simulate_row(tmp_path, "a", 1, weights=weights, imagenet=name)
    made = report(tmp_path, bundled=False)
    board = page_text(made).partition('<section id="boards"')[2].partition("</section>")[0]
    for text in (board, terminal(made)):
        assert wording in text
        assert ("ImageNet" in text) == (wording == "ImageNet weights")
    assert (f"<small>{name}</small>" in board) == (wording == "pretrained weights")


def test_two_boards_never_share_a_title(rendered):
    board = replace(rendered.boards[0], study="s", task="d", data="d", test="d", protocol="paper", overrides={})
    boards = [board, board, replace(board, overrides={"epochs": 2}), replace(board, protocol="leak-free")]
    assert [one.title for one in with_distinct_titles([*boards, replace(board, study="t")])] == [
        "s on d (paper protocol, data or split no. 1)",
        "s on d (paper protocol, data or split no. 2)",
        "s on d (paper protocol, epochs 2)",
        "s on d (leak-free protocol)",
        "t on d",
    ]


def test_a_matrix_says_what_it_counts(varied):
    board, row = next((one.board, one.row) for one in varied.rows if one.row.model == "seven")
    assert words.matrix_sentence(board, row) == (
        "It counts 1,200 predictions: 2 seeds × 600 test images, all 5 folds together. "
        "The first fold tests 120 images of 60 patients."
    )
    assert "× 600 test patients" in words.matrix_sentence(replace(board, unit="patient"), row)


def test_stand_in_data_is_never_called_the_papers(varied, page_text):
    page = html.unescape(page_text(varied))
    for view in (view for view in varied.papers if view.boards):
        section = page.partition(f'<details class="card" id="{view.id}"')[2].partition('<details class="card"')[0]
        stands_in = view.name == "not-comparable"
        assert ("<b>Stand-in data.</b> A note." in section) == stands_in
        assert ("To run it in full, on stand-in data" in section) == stands_in


def test_an_audit_gives_the_figure_at_equal_training_size_beside_its_leak(varied):
    [audit] = varied.audits
    assert headlines.audit_caution(audit) == ""
    thinned = replace(audit, controls=[replace(audit.rungs[0], protocol="thinned")])
    assert headlines.audit_caution(thinned).endswith("With as many dropped at random: nearest image 0.960.")


def test_a_published_figure_keeps_its_digits_as_a_fraction():
    assert [as_fraction(value) for value in (0.9885, 0.9, 1, 0, -0.125)] == ["0.9885", "0.90", "1.00", "0.00", "-0.125"]


def test_the_methods_name_a_floor_only_where_one_is_shown(tmp_path):
    def named(made):
        page = made.page.read_text(encoding="utf-8")
        texts = [made.page.with_name(f"leaderboard.{suffix}").read_text("utf-8") for suffix in ("json", "md", "tex")]
        texts += [page, table(tmp_path, plots="none").files[1].read_text("utf-8")]
        return {"The shortcut floor is a small model trained" in text for text in texts}

    simulate_row(tmp_path, "theirs", 1, kind="outside")
    assert named(report(tmp_path, bundled=False)) == {False}
    simulate_row(tmp_path, "border", 0.5, kind="probe")
    assert named(report(tmp_path, bundled=False)) == {True}


def test_a_range_of_published_figures_never_ends_in_a_false_perfect_score(tmp_path):
    simulate_row(tmp_path, "resnet18", 1)
    made = report(tmp_path, bundled=False)
    [(board, row)] = [(one.board, one.row) for one in made.rows]
    published = [replace(row.published[0], metrics={"accuracy": value}) for value in (0.912, 0.9985)]
    board = replace(board, rows=[replace(row, published=published)])
    assert "0.91–0.9985" in terminal(replace(made, boards=[board]))
