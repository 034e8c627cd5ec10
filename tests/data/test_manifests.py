import openpyxl
import pytest

from harness.data import manifest as manifest_module
from harness.data.open import open_dataset
from harness.errors import InputError

CLEAN = "path,label,patient,split,age\nx/1.png,COVID,007,train,61\nx/2.png,COVID,7,val,40\nx/é.png,Normal,NA,test,\n"


@pytest.fixture
def root(tree):
    return tree(["x/1.png", "x/2.png", "x/é.png"])


@pytest.fixture
def read(root):
    def write_and_open(content):
        (root / "list.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return open_dataset(root / "list.csv")

    return write_and_open


def test_a_clean_manifest(read):
    dataset = read(CLEAN)
    assert sorted((s.id, s.label, s.patient, s.part, s.attributes["age"]) for s in dataset.samples) == [
        ("x/1.png", "COVID", "007", "train", "61"),
        ("x/2.png", "COVID", "7", "val", "40"),
        ("x/é.png", "Normal", None, "test", ""),
    ]
    assert (dataset.name, dataset.known, dataset.notes[0]) == (
        "list",
        None,
        "Columns: path=path, label=label, patient=patient, split=split.",
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("/", "\\"),
        CLEAN.replace("x/", "./x//"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("path,label,patient,split", "File Name, Class ,Patient_ID,Subset"),
        CLEAN.replace("train", "Training").replace("val", "VALID"),
        "Chest study\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    ],
)
def test_manifests_as_people_save_them(read, content):
    assert read(content).samples == read(CLEAN).samples


def test_absolute_paths_do_not_reach_the_ids(read, root):
    assert read(CLEAN.replace("x/", f"{root}/x/")).samples == read(CLEAN).samples


def test_a_workbook_with_numbers_for_labels_and_patients(read, root):
    workbook = openpyxl.Workbook()
    for row in [("path", "label", "patient"), ("x/1.png", 1, 10), ("x/2.png", 0, 11)]:
        workbook.active.append(row)
    workbook.save(root / "list.xlsx")
    text = read("path,label,patient\nx/1.png,1,10\nx/2.png,0,11")
    assert open_dataset(root / "list.xlsx").fingerprint == text.fingerprint


def test_a_path_listed_twice_counts_once(read):
    dataset = read(CLEAN + ".\\x\\1.png,covid,007,train,61\n")
    assert dataset.samples == read(CLEAN).samples
    assert "(rows 2 and 5)" in dataset.notes[1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x/1.png,Normal,007,train,", "row 5: x/1.png is 'Normal' here and 'COVID' in row 2"),
        ("x/1.png,COVID,8,train,", "row 5: x/1.png is of patient '8' here and '007' in row 2"),
        ("x/1.png,COVID,007,test,", "row 5: x/1.png is in test here and in train in row 2"),
        ("x/8.png,COVID,8,test,\nx/9.png,COVID,8,test,", "row 5: x/8.png\n  row 6: x/9.png"),
        (",COVID,8,test,", r"row 5: \(empty\)"),
        ("x/1.png,,8,test,", "no label:\n  row 5"),
        ("x/1.png,COVID,8,tset,", "train, val or test:\n  row 5: 'tset'"),
        ("x/1.png,COVID,8,,", "train, val or test:\n  row 5: ''"),
    ],
)
def test_faulty_rows_are_named(read, row, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN + row)


@pytest.mark.parametrize(("right", "wrong"), [("patient", "pateint"), ("patient", "Patinet ID")])
def test_a_misspelt_column_is_not_ignored(read, right, wrong):
    with pytest.raises(InputError, match=f"'{wrong}' meant as '{right}'"):
        read(CLEAN.replace(right, wrong))


def test_columns_that_only_resemble_ours_are_attributes(read):
    dataset = read("path,label,patient age,part\nx/1.png,a,61,chest\nx/2.png,b,40,chest")
    assert [(s.patient, s.part, s.attributes["part"]) for s in dataset.samples] == [(None, None, "chest")] * 2
    assert "Patients are unknown" in dataset.notes[1]


@pytest.mark.parametrize(
    ("typed", "patients", "note"),
    [
        (("", "", ""), {None}, "column is empty"),
        (("Anonymous", "ANONYMOUS", "Anonymous"), {None}, "same patient id"),
        (("p1", "p2", ""), {"p1", "p2", None}, "unknown for 1 image"),
        (("p1", "P1", "p2"), {"P1", "p2"}, "'p1' as 'P1'"),
    ],
)
def test_blank_constant_and_respelt_patient_ids(read, typed, patients, note):
    dataset = read("path,label,patient\nx/1.png,a,{}\nx/2.png,a,{}\nx/é.png,b,{}".format(*typed))
    assert {sample.patient for sample in dataset.samples} == patients
    assert note in " ".join(dataset.notes)


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(manifest_module, "MAX_IMAGES", 2)
    with pytest.raises(InputError, match="limit of 2 images"):
        read(CLEAN)


def test_a_one_hot_column_for_unlabelled_images_is_no_class(read):
    dataset = read("path,COVID,Normal,Unlabeled\nx/1.png,1,0,0\nx/2.png,0,1,0\nx/é.png,0,0,1\n")
    assert sorted((sample.id, sample.label) for sample in dataset.samples) == [
        ("x/1.png", "COVID"),
        ("x/2.png", "Normal"),
    ]
    assert "Left out 1 row without a known label: Unlabeled." in dataset.notes[1]
