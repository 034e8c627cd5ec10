import msgspec
import openpyxl
import pytest

from harness.audit.claims.claim import Claim, Figure
from harness.audit.claims.read import make_claim, parse_claims, read_claims
from harness.errors import InputError
from harness.metrics import CHECKED, metric_title

CLEAN = "id,accuracy,sensitivity,f1\nVGG 16,97.0%,0.90,0.95\nOur net,91.25%,0.88,\n"


def figures(text):
    return {c.id: {metric: figure.text for metric, figure in c.figures.items()} for c in parse_claims(text).claims}


@pytest.mark.parametrize(
    "text",
    [
        "Table 2. Results\n\nMethod;Acc. (%);Recall;F1-Score\r\nVGG 16;97,0;0,90;0,95\r\n\r\nOur net;91,25;0,88;\r\n",
        "Deep models\tAccuracy\tSensitivity (Recall)\tF score\nVGG 16\t97.0 %\t.90\t0.95*\nOur net\t91.25\t0.88\t–\n",
        "| Model | Accuracy | TPR | F1 |\n|:--|--:|--|--|\n| VGG 16 | **97.0** | 0.90 | 0.95 |\n"
        "| Our net | 91.25 | 0.88 | n/a |\n",
        "Model & Accuracy (\\%) & Recall & F1 \\\\\n\\hline\nVGG 16 & \\textbf{97.0} & 0.90 & 0.95 \\\\\n"
        "Our net & 91.25 & 0.88 & -- \\\\\n",
        "Table 2\nMethod Accuracy (%) Recall F1 score\nVGG 16 97.0 0.90 (0.85-0.94) 0.95\nOur net 91.25 0.88 -\n",
        "Metric\tVGG 16\tOur net\nAccuracy\t97.0\t91.25\nRecall\t0.90\t0.88\nF1\t0.95\t-\n",
        "id,Accuracy (95% CI),Test recall,f1\nVGG 16,97.0 [95.1-98.2],0·90,0.95\nOur net,91.25,0.88,NA\n",
    ],
)
def test_a_table_as_people_save_or_paste_it_gives_the_clean_figures(text):
    assert figures(text) == figures(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.filterwarnings("ignore:.*1252")
def test_encodings(tmp_path, encoding):
    (tmp_path / "claims.csv").write_text("id,accuracy\nRéseau,0.90\n007,0.9\nNA,90\n", encoding=encoding)
    claims = read_claims(tmp_path / "claims.csv")
    assert [(c.id, c.figures["accuracy"].decimals) for c in claims] == [("Réseau", 2), ("007", 1), ("NA", 2)]


def test_a_workbook_gives_the_digits_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "positives", "accuracy", "recall"], [7, 1085, 0.9, 0.97]):
        book.active.append(row)
    book.active["C2"].number_format, book.active["D2"].number_format = "0.00", "0.0%"
    book.save(tmp_path / "claims.xlsx")
    (claim,) = read_claims(tmp_path / "claims.xlsx")
    assert claim.figures == {"accuracy": Figure("0.90", 0.9, 2), "sensitivity": Figure("97.0%", 0.97, 3)}
    assert msgspec.json.decode(msgspec.json.encode(claim), type=Claim) == claim
    assert (claim.id, claim.positives) == ("7", 1085)


@pytest.mark.parametrize("header", ["acuracy", "sensitivty", "Specifity", "percision", "pvv", "mmc", "postives"])
def test_a_misspelt_column_is_refused(header):
    with pytest.raises(InputError, match=f"{header}.*Did you mean"):
        parse_claims(f"id,f1,{header}\na,0.9,80\n")
    assert header in parse_claims(f"Model\t{header}\tF1\nNet\t80\t0.9\n").notes[0]


@pytest.mark.parametrize("header", ["Top-5 accuracy", "FDR", "Loss", "Time (s)", "snstvty_x"])
def test_any_other_column_of_numbers_is_named_as_unchecked(tmp_path, header):
    (tmp_path / "claims.csv").write_text(f"id,f1,{header}\na,0.9,0.8\n")
    with pytest.warns(UserWarning, match="not checked") as caught:
        assert list(read_claims(tmp_path / "claims.csv")[0].figures) == ["f1"]
    assert header in str(caught[0].message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,accuracy\na,0.9\nb,high", "row 3: accuracy is 'high'"),
        ("id,accuracy\na,101", "between 0% and 100%"),
        ("id,accuracy,unit\na,97,fraction", r"in \[0, 1\]"),
        ("id,accuracy\na,-0.5", r"in \[0, 1\]"),
        ("id,accuracy,total\na,0.9,10000001", "the limit is 10,000,000"),
        ("id,accuracy,positives,negatives\na,0.9,9000000,9000000", "the limit is 10,000,000"),
        ("id,accuracy,positives\na,0.9,12.5", "whole number"),
        ("id,accuracy,positives\na,0.9,200.000", "200 or 200000"),
        ("id,accuracy,positives,negatives\na,0.9,0,0", "no images"),
        ("id,accuracy,kind\na,0.9,median", "one of: single, mean"),
        ("id,total\na,40", "no figure to check"),
    ],
)
def test_mistakes_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_claims(text)


def test_row_names_and_spreads_tell_folds_and_means():
    text = "Folds\tAccuracy\nFold-1\t0.90\nFold-2\t0.92\nAverage\t0.91\nmacro avg\t0.91\nNet\t0.91 ± 0.01\n"
    rows = [(claim.fold, claim.kind) for claim in parse_claims(text).claims]
    assert rows == [(1, None), (2, None), (None, "mean"), (None, "macro"), (None, "mean")]


def test_defaults_fill_only_empty_cells_and_ids_stay_apart():
    claims = parse_claims('id,accuracy,total\na,0.9,\na,0.9,"1,085"\n', defaults={"total": "40"}).claims
    assert [(claim.id, claim.total) for claim in claims] == [("a", 40), ("a (row 3)", 1085)]


def test_a_mean_keeps_its_macro_average():
    claim = make_claim(accuracy="0.9", kind="macro", folds=5)
    assert claim.is_mean and claim.reading == "macro"


@pytest.mark.parametrize("metric", CHECKED)
def test_a_metric_is_read_under_the_name_that_we_print(metric):
    (claim,) = parse_claims(f"Model\t{metric_title(metric)}\tTP\nNet\t0.90\t9\n").claims
    assert list(claim.figures) == [metric]
