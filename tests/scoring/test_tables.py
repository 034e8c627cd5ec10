import openpyxl
import pytest

from harness.errors import InputError
from harness.tables import table as tables
from harness.tables.roles import Roles

COLUMNS = {"id": ["file"], "label": ["y_true class"], "score": ["probability"]}
CLEAN = "id,label,score\n007,NA,0.90\nMüller ±,b,0.125\n"


def saved(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(path)


def read(path):
    roles = Roles.read(path, COLUMNS)
    for role in COLUMNS:
        roles.by_name(role)
    roles.refuse_misspelt("label", ["label"])
    return roles.table


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "    "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("id,label,score", " File ,Y True,PROBABILITY"),
        CLEAN.replace("0.90", '"0,90"').replace("0.125", '"0,125"'),
        CLEAN.replace("0.90\n", "0.90\n\ufeffid,label,score\n"),
        "Table 2: id label and score of each file, class\n\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("NA", "\x1b[32mNA\x1b[0m"),
        CLEAN + "\nSource: our own run\n",
        "| id | label | score |\n|---|:-:|--:|\n| 007 | NA | **0.90** |\n| Müller ± | b | 0.125 |",
        "id & label & score \\\\\n\\hline\n007 & NA & 0.90 \\\\\nMüller ± & b & 0.125 \\\\ \\hline",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_one(tmp_path, content):
    table = saved(tmp_path, content)
    assert table.columns["id"] == ["007", "Müller ±"]
    assert table.columns["label"] == ["NA", "b"]
    assert table.numbers("score").tolist() == [0.9, 0.125]
    assert table.columns["score"][0] in ("0.90", "0,90")
    assert table.others == {}


def test_utf8_is_never_read_as_windows_text_and_windows_text_is_reported(tmp_path):
    table = saved(tmp_path, "id,label\n≥0,肺炎\n€1,—\n")
    assert (table.columns["label"], table.notes) == (["肺炎", "—"], [])
    assert "Windows-1252" in saved(tmp_path, "id,label\n1,Норма\n".encode("cp1251")).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b"PK\x03\x04broken", "xlsx workbook"),
        ("a,1,0.3\nb,0,0.2\n", "no header row"),
        ("id,lable\na,1\n", "'lable' meant as 'label'"),
        ("id,label\n", "no rows"),
        ("id,label,score\n\na,1,0,97\n", "row 3: 4 cells under a header of 3"),
        ("id  label  score\na  1  0.5\nb  0.3\n", "row 3: 2 cells"),
        ("label,id,id\n1,a,b\n", "both give 'id'"),
        ("y_true,class\n1,0\n", "'y_true' and 'class'"),
        ('label,id\n1,a\n0,"b\n1,c\n', "row 3.*left open"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        saved(tmp_path, content)


@pytest.fixture
def column(tmp_path):
    def of(*cells, header="score"):
        return saved(tmp_path, f"id;{header}\n" + "".join(f"a;{cell}\n" for cell in cells))

    return of


def test_numbers(column):
    table = column("97,5 %", "1,5e-3", "−2", "1.234,5", "1,234.5", "1 234", ",5")
    assert table.numbers("score").tolist() == [0.975, 0.0015, -2, 1234.5, 1234.5, 1234, 0.5]
    assert column("90", "1", header="Score (%)").numbers("score").tolist() == [0.9, 0.01]
    assert column("1,000", "0,973").numbers("score").tolist() == [1, 0.973]
    assert column("1,000", "0.5").numbers("score").tolist() == [1000, 0.5]


@pytest.mark.parametrize("cell", ["", "nan", "inf", "high", "1_0", "1,234"])
def test_a_cell_that_is_not_plainly_a_number_names_its_row(column, cell):
    with pytest.raises(InputError, match=r"table\.csv, row 3"):
        column("1", cell).numbers("score")


def test_a_workbook_keeps_the_digits_shown_and_the_value_stored(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Results")
    sheet.append(["id", "label", "score"])
    for value, shown in [(0.9, "0.00"), (0.98765, "0.0%"), (0.125, "0.00"), (0.1 + 0.2, "General")]:
        sheet.append([7, 1, value])
        sheet.cell(sheet.max_row, 1).number_format = "000"
        sheet.cell(sheet.max_row, 3).number_format = shown
    book.save(path := tmp_path / "table.xlsx")
    table = read(path)
    assert table.columns["score"] == ["0.90", "98.8%", "0.13", "0.3"]
    assert table.numbers("score") == pytest.approx([0.9, 0.98765, 0.125, 0.3])
    assert (table.columns["id"][0], table.columns["label"][0]) == ("007", "1")
    assert {type(cell) for cells in table.columns.values() for cell in cells} == {str}
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="several sheets"):
        read(path)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit of 2,000,000 rows"):
        saved(tmp_path, "label\n" + "1\n" * 2_100_000)
    monkeypatch.setattr(tables, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="over the limit"):
        saved(tmp_path, CLEAN)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="256 MiB"):
        read(tmp_path / "huge.csv")


def test_an_endless_row_is_refused_before_it_is_split(tmp_path):
    rows = "id,label\r" + "a,1\r" * 100_000
    assert len(saved(tmp_path, rows + "," * 250_000)) == 100_000
    with pytest.raises(InputError, match="limit of 250,000 characters"):
        saved(tmp_path, rows + "," * 250_001)
