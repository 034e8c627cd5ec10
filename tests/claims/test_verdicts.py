import json

import pytest

from harness.audit.claims.audit import Audit
from harness.audit.claims.claim import Matrix
from harness.audit.claims.judge import check_claims
from harness.audit.claims.read import make_claim, parse_claims
from harness.report.check_text import as_markdown


def judge(strict=False, **columns):
    return check_claims([make_claim(**columns)], strict)[0]


def notes(text):
    return {finding.id: " ".join(finding.notes) for finding in check_claims(parse_claims(text).claims)}


def test_the_printed_digits_set_the_precision():
    assert judge(total=7, accuracy="0.9").verdict == "possible"
    finding = judge(total=7, accuracy="0.90")
    assert finding.verdict == "impossible"
    assert "6/7 = 0.857 and 7/7 = 1.000" in finding.reason


@pytest.mark.parametrize(
    ("columns", "allowance"),
    [
        ({"total": 3, "accuracy": "0.66"}, "truncation"),
        ({"total": 11, "accuracy": "0.546"}, "rounding twice"),
        ({"tp": 9, "fp": 2, "fn": 1, "tn": 5, "ppv": "0.82", "sensitivity": "0.90", "f1": "0.858"}, "rounded inputs"),
        ({"positives": 5, "negatives": 5, "sensitivity": "0.00", "specificity": "1.00", "mcc": "0.00"}, "undefined"),
        ({"positives": 5, "negatives": 5, "sensitivity": "0.00", "ppv": "1.00"}, "undefined"),
        ({"total": 10, "accuracy": "0.50", "sensitivity": "0.00", "ppv": "1.00"}, "undefined"),
        ({"positives": 7, "negatives": 11, "sensitivity": "0.909", "specificity": "0.857"}, "swapped classes"),
        ({"tp": 9, "fp": 4, "fn": 1, "tn": 16, "sensitivity": "0.850", "ppv": "0.817"}, "macro averages"),
        ({"tp": 9, "fp": 4, "fn": 1, "tn": 16, "sensitivity": "0.833", "ppv": "0.858"}, "weighted averages"),
    ],
)
def test_each_allowance_is_named_and_strict_grants_none(columns, allowance):
    assert allowance in judge(**columns).allowance
    assert judge(strict=True, **columns).verdict == "impossible"


def test_edges_are_exact():
    counts = {"tp": 39, "fp": 1, "fn": 1, "tn": 39}  # accuracy 0.975 and MCC 0.95, exactly
    for figure in ({"accuracy": "0.97"}, {"accuracy": "0.98"}, {"mcc": "0.9"}, {"mcc": "1.0"}):
        assert judge(strict=True, **counts, **figure).verdict == "possible"
    for figure in ({"accuracy": "0.974"}, {"mcc": "0.94"}):  # a whole unit is no truncation
        assert judge(**counts, **figure).verdict == "impossible"


def test_single_precision_noise_is_no_conflict():
    assert judge(strict=True, total=30, accuracy="0.9666666388511658").verdict == "possible"


def test_a_stated_kind_is_held_to():
    columns = {"positives": 7, "negatives": 11, "sensitivity": "0.909", "specificity": "0.857"}
    assert judge(kind="single", **columns).verdict == "impossible"


def test_bounds_decide_without_a_test_size():
    finding = judge(accuracy="0.90", mcc="0.90", classes=2)
    assert (finding.verdict, finding.conflict) == ("impossible", ("mcc", "accuracy"))
    assert judge(sensitivity="0.90", specificity="0.90", ppv="0.99", npv="0.98", kind="single").verdict == "impossible"
    assert judge(sensitivity="0.90", specificity="0.90", ppv="0.99", npv="0.99").reading == "macro"
    assert judge(sensitivity="0.90", specificity="0.90", ppv="0.01").verdict == "possible"


def test_the_conflict_leaves_out_figures_that_play_no_part():
    finding = judge(positives=200, negatives=238, sensitivity="0.90", specificity="0.96", accuracy="0.96", npv="0.92")
    assert set(finding.conflict) == {"sensitivity", "specificity", "accuracy"}
    assert finding.nearest.tp + finding.nearest.fn == 200


def test_counts_are_held_against_the_test_size():
    assert "but the test set has 20" in judge(positives=20, tp=18, fn=3, accuracy="0.9").reason
    assert judge(positives=20, negatives=20, total=41, accuracy="0.9").verdict == "impossible"
    assert judge(total=40, tp=18, fn=2, fp=2, accuracy="0.90").witness == Matrix(18, 2, 2, 18)


def test_a_mean_is_not_judged_as_one_matrix():
    columns = {"positives": 10, "negatives": 10, "sensitivity": "0.94", "specificity": "0.86", "accuracy": "0.90"}
    assert judge(**columns).verdict == "impossible"
    assert judge(kind="mean", folds=5, **columns).verdict == "possible"
    assert judge(kind="mean", folds=5, classes=2, accuracy="0.80", mcc="0.95").verdict == "impossible"
    far = {"kind": "mean", "folds": 5, "positives": 500, "negatives": 500, "sensitivity": "0.80", "specificity": "0.70"}
    assert judge(**far, accuracy="0.97").verdict == "impossible"
    assert judge(**far, accuracy="0.78").verdict == "undecided"  # folds of unlike class shares could give it


@pytest.mark.parametrize(
    "columns",
    [
        {"auc": "0.99"},
        {"kind": "macro", "sensitivity": "0.80", "specificity": "0.95"},  # fits more than two classes only
        {"unit": "percent", "positives": 100, "negatives": 100, "accuracy": "97.5", "mcc": "0.95"},
        {"positives": 100, "negatives": 100, "accuracy": "50", "sensitivity": "1", "specificity": "99"},
        {"classes": 3, "label": "covid", "accuracy": "0.80", "sensitivity": "0.99", "ppv": "0.99"},
    ],
)
def test_what_cannot_be_decided_says_so(columns):
    assert judge(**columns).verdict == "undecided"


def test_a_perfect_small_test_set_proves_little():
    interval = judge(positives=20, negatives=20, sensitivity="1.00").intervals["sensitivity"]
    assert (interval.low, interval.high) == pytest.approx((0.8389, 1), abs=1e-4)


def test_notes_across_a_table():
    assert "averages 0.850" in notes("fold,accuracy\nFold 1,0.80\nFold 2,0.90\nMean,0.95")["Mean"]
    classes = "class,positives,negatives,recall,accuracy\na,10,30,0.90,0.95\nb,30,10,0.70,"
    assert "give accuracy 0.750" in notes(classes)["a"]
    assert "same scores" in notes("id,sensitivity,specificity,auc\na,0.98,0.98,0.90")["a"]


def test_markdown_keeps_names_as_text_and_asks_the_authors():
    text = as_markdown([Audit.of("t", parse_claims("id,classes,accuracy,mcc\n<b>[x](y),2,0.90,0.90"))])
    assert r"&lt;b\>\[x\](y)" in text and "<b>" not in text
    assert "does not mean true" in text and "Questions for the authors" in text


def test_the_command(cli, tmp_path):
    flags = cli("check", "--positives", 20, "--negatives", 20, "--recall", "0.90", "--specificity", "0.80", "--json")
    (finding,) = json.loads(flags.stdout)
    assert (flags.returncode, finding["verdict"], finding["allowance"]) == (0, "possible", None)
    assert finding["witness"] == {"tp": 18, "fp": 4, "fn": 2, "tn": 16}

    pasted = cli("check", "-", "--total", 7, "--html", tmp_path / "page.html", input="Model\tAcc\nNet\t90.0\n")
    assert pasted.returncode == 1
    assert "Acc → accuracy" in pasted.stdout and "Net: accuracy 90.0%; 7 images" in pasted.stdout
    assert "No count out of 7" in (tmp_path / "page.html").read_text()

    wrong = cli("check", "ulnett")
    assert wrong.returncode == 2 and "Did you mean 'ulnet'" in wrong.stderr


TRIMMED = {"kind": "mean", "trimmed": "yes", "same_test": "yes", "folds": 5}


def test_the_solver_prints_nothing_into_our_output(capfd):
    figures = {"accuracy": "0.86", "sensitivity": "0.81", "specificity": "0.86", "youden": "0.64"}
    check_claims([make_claim(**figures, positives=165, negatives=773, **TRIMMED)])
    print("after")
    assert capfd.readouterr().out == "after\n"


def test_a_trimmed_mean_is_confirmed_where_rounding_the_solvers_counts_misses_it():
    claim = make_claim(
        accuracy="0.770", sensitivity="0.754", specificity="0.771", positives=115, negatives=618, **TRIMMED
    )
    assert check_claims([claim])[0].verdict == "possible"
