"""Which images a planned training learns from and is tested on."""

from pathlib import Path

import numpy as np
import pytest

from harness.audit.duplicates import find_duplicates
from harness.errors import InputError
from harness.paths import bundled_root
from harness.plan.context import gather_context
from harness.plan.options import RunOptions
from harness.plan.studies import make_plan
from harness.results.store import read_jobs
from harness.study.load import find_study
from tests.jobs.rig import given, patients

TWINS = {"enhance": '"model.py:invert"', "enhanced": '"twins"'}


def held_out(training):
    return training.jobs[0].test


def test_no_patient_crosses_a_leak_free_split(lab):
    lab.study(task='split = { kind = "kfold", folds = 5, validation = 0.2 }')
    trainings = lab.networks(seeds=3)
    assert len(trainings) == 15
    for training in trainings:
        parts = [
            {int(name[:3]) // 4 for name in p.ids} for p in (training.train, training.validation, held_out(training))
        ]
        assert [len(part) for part in parts] == [6, 2, 2]
        assert len(set.union(*parts)) == 10
        assert training.run.split.related_share == 0


def test_the_papers_protocol_splits_by_image_and_measures_its_leak(lab):
    assert lab.networks(protocol="paper")[0].run.split.related_share == 1


@pytest.mark.parametrize("patient", ["", "Anonymous"])
def test_blank_or_constant_patient_ids_count_as_unknown(lab, patient):
    lab.data(patients(patient=patient))
    split = lab.networks()[0].run.split
    assert (split.train.patients, split.largest_group, split.test.images) == (None, 1, 8)


def test_a_split_depends_on_the_seed_but_not_on_the_model(lab):
    tests = {}
    for training in lab.plan(models=["b", "a"], seeds=3).trainings.values():
        tests.setdefault(training.run.seed, set()).add(tuple(held_out(training).ids))
    assert [len(each) for each in tests.values()] == [1, 1, 1]
    assert len(set.union(*tests.values())) > 1
    assert tests[0] == {tuple(held_out(lab.networks(models=["a"], size=20)[0]).ids)}


@pytest.mark.parametrize("protocol", ["paper", "leak-free"])
def test_a_split_ignores_file_names_and_order(lab, protocol):
    first = lab.networks(protocol=protocol)[0]
    lab.data(patients()[::-1])
    second = lab.networks(protocol=protocol)[0]
    assert [39 - int(name[:3]) for name in held_out(second).ids] == [int(name[:3]) for name in held_out(first).ids]
    assert (second.key, second.run.split_key) == (first.key, first.run.split_key)


def test_the_phantoms_splits_never_change():
    options = RunOptions(models=["resnet18"], task="phantom")
    training = next(iter(make_plan([find_study("benchmark")], options).trainings.values()))
    assert (training.run.split_key, held_out(training).content) == ("d8ac3ce971ad5ce784ef", "2c229300dd751af649f1")


def test_published_splits_are_drawn_again(real_data, monkeypatch):
    # The published runs did not know of two pairs of copies, so they grouped these images otherwise.
    later = ("p24-1533-1", "p25-1542", "p24-1533-4", "p25-1545")

    def known_then(dataset):
        return [
            g for g in find_duplicates(dataset) if not all(Path(dataset.samples[i].id).stem.endswith(later) for i in g)
        ]

    monkeypatch.setattr("harness.audit.groups.find_duplicates", known_then)
    monkeypatch.setattr("harness.audit.groups.cached", lambda module, kind, inputs, compute: compute())
    options = RunOptions(models=["resnet18"], data=[real_data / "covid-ct"], seeds=3)
    plan = make_plan([find_study("benchmark"), find_study("deconv")], options)
    drawn = {(j.run.split_key, j.run.seed): set(j.test.ids) for t in plan.trainings.values() for j in t.jobs}
    jobs = [job for job in read_jobs(bundled_root() / "results")[0] if (job.run.split_key, job.run.seed) in drawn]
    jobs = [job for job in jobs if not job.run.external]
    assert {job.run.study for job in jobs} >= {"benchmark", "deconv"}
    assert all(set(job.predictions().ids) == drawn[job.run.split_key, job.run.seed] for job in jobs)


def test_twins_cross_the_papers_split_but_never_the_leak_free_one(lab):
    lab.data(patients(40, 1))
    lab.study(top='run = ["a"]\nprotocols = ["paper", "leak-free"]', **TWINS)
    paper, leak_free = lab.networks()
    for training in (paper, leak_free):
        assert (len(training.train), len(held_out(training))) == (64, 16)
        assert [name.endswith("#enhanced") for name in held_out(training).ids] == held_out(training).twin.tolist()
    crossing = np.isin(held_out(paper).rows, paper.train.rows).mean()
    assert paper.run.split.related_share == crossing > 0.5
    assert not np.isin(held_out(leak_free).rows, leak_free.train.rows).any()


def test_a_given_split_keeps_its_test_set_and_drops_relatives_from_training(lab):
    rows = patients(8, 2, split="train") + patients(4, 1, first=8, split="test")
    rows[16]["patient"] = "p0"
    rows[17]["picture"] = rows[2]["picture"]  # a copy of one of p1's two images
    lab.data(rows)
    paper, leak_free = (lab.networks(protocol=protocol)[0] for protocol in ("paper", "leak-free"))
    assert sorted(held_out(paper).ids) == sorted(held_out(leak_free).ids) == [f"0{n}.png" for n in range(16, 20)]
    assert (len(paper.train), paper.run.split.dropped, paper.run.split.related_share) == (16, 0, 0.5)
    assert sorted(leak_free.train.ids) == [f"{n:03}.png" for n in range(4, 16)]
    assert (leak_free.run.split.dropped, leak_free.run.split.related_share) == (4, 0)


def test_only_a_split_that_differs_from_the_studys_is_an_override(lab):
    assert lab.networks(split="holdout")[0].run.overrides == {}
    assert lab.networks(split="kfold")[0].run.overrides == {"split": "kfold"}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (patients(6), {"split": "kfold"}, "into 5 folds leaves no .* 12 images in 3 groups"),
        (patients(labels=["COVID"]), {}, "single class 'COVID'"),
        (patients(2), {}, "leaves no '.*' image in a (test|training) part"),
        (patients(), {"split": "given"}, "no training and test split of its own"),
        (patients(labels=["cat", "dog"]), {}, "--positive"),
        (patients(), {"positive": "covd"}, "Did you mean 'COVID'"),
    ],
)
def test_data_that_cannot_be_split_or_scored_is_refused(lab, rows, options, message):
    lab.data([dict(row) for row in rows])
    with pytest.raises(InputError, match=message):
        lab.plan(**options)


def test_a_task_may_use_one_part_which_must_exist(lab):
    lab.study(task='part = "train"')
    with pytest.raises(InputError, match="no such part"):
        lab.plan()
    lab.data(given(train=20, test=6))
    training = lab.networks()[0]
    assert (len(training.train), len(held_out(training))) == (16, 4)


def test_classes_join_labels_and_leave_others_out(lab):
    lab.data(patients(20, 1, labels=["COVID", "Viral", "Normal", "Other"]))
    lab.study(task='classes = { ill = ["covid", "viral"], well = ["normal"] }\npositive = "ill"')
    assert lab.networks()[0].run.split.train.classes == {"ill": 8, "well": 4}
    assert any("left out (5 Other)" in note for note in lab.plan().notes)


def test_pooled_data_sets_share_classes_however_spelt_and_count_once(lab):
    pool = [lab.data(patients()), lab.data(patients(6, 1, labels=["covid", "NORMAL"], first=20), "more")]
    assert lab.networks(data=pool)[0].run.classes == ("COVID", "Normal")
    assert lab.networks(data=pool)[0].key == lab.networks(data=pool[::-1])[0].key
    with pytest.raises(InputError, match="given twice"):
        lab.plan(data=[pool[0], pool[0]])


def test_another_positive_class_is_an_override(lab):
    assert lab.networks(positive="covid")[0].run.overrides == {}
    assert lab.networks(positive="normal")[0].run.overrides == {"positive": "Normal"}


def test_a_leak_free_external_test_leaves_out_relatives(lab):
    rows = patients(6, 1, first=20)
    rows[0]["patient"], rows[1]["picture"] = "p3", patients()[4]["picture"]
    external = [lab.data(rows, "other")]
    paper, leak_free = (lab.networks(external=external, protocol=p)[0].jobs[1] for p in ("paper", "leak-free"))
    assert (len(paper.test), paper.run.split.excluded) == (6, 0)
    assert (sorted(leak_free.test.ids), leak_free.run.split.excluded) == ([f"00{n}.png" for n in range(2, 6)], 2)
    assert leak_free.run.external and not leak_free.run.paper_data


def test_external_labels_are_matched_by_name_never_by_order(lab):
    external = [lab.data(patients(4, 1, labels=["covid", "Atelectasis"], first=20), "other")]
    job = lab.networks(external=external)[0].jobs[1]
    labels = {name: job.run.classes[label] for name, label in zip(job.test.ids, job.test.labels, strict=True)}
    assert labels == {"000.png": "COVID", "001.png": "Normal", "002.png": "COVID", "003.png": "Normal"}
    assert any("'Atelectasis' counts as the negative class" in note for note in lab.plan(external=external).notes)
    with pytest.raises(InputError, match="match none of the classes"):
        lab.plan(external=[lab.data(patients(4, 1, labels=["cat", "dog"], first=20), "pets")])
    with pytest.raises(InputError, match="the task's own data"):
        lab.plan(external=[lab.data(patients(), "copy")])


def test_a_manifests_column_is_stored_only_when_asked_for(lab):
    lab.data(patients(Sex="F"))
    plan = lab.plan()
    assert not any("subgroups" in path.parts for path in gather_context(plan, [], lab.out))
    (stored,) = (record for path, record in gather_context(plan, ["sex"], lab.out).items() if "subgroups" in path.parts)
    assert stored.columns == {"sex": {f"{n:03}.png": "F" for n in range(40)}}
    with pytest.raises(InputError, match="Did you mean 'Sex'"):
        gather_context(plan, ["sexx"], lab.out)


def test_each_site_is_held_out_in_turn_and_its_patients_leave_training(lab):
    rows = [*patients(4, 2, site="A"), *patients(4, 2, first=4, site="b"), *patients(1, 2, first=8, site="C")]
    rows[0]["site"], rows[-3]["site"] = "b", "B "  # a patient seen at two sites, and another spelling
    lab.data(rows)
    trainings = lab.networks(split="by:Site")
    splits = [training.run.split for training in trainings]
    assert [(s.held_out, s.test.images, s.dropped) for s in splits] == [("A", 7, 1), ("C", 2, 0), ("b", 9, 1)]
    assert {training.run.folds for training in trainings} == {3}
    assert not any(set(t.train.groups) & set(t.jobs[0].test.groups) for t in trainings)
    with pytest.raises(InputError, match="Did you mean 'site'"):
        lab.plan(split="by:sight")


def test_a_run_with_an_external_set_can_train_on_all_of_its_data(lab):
    (training,) = lab.networks(split="all", external=lab.data(patients(4, first=20), "other"))
    (job,) = training.jobs
    assert (len(training.train), len(job.test), job.run.external) == (40, 16, True)
    with pytest.raises(InputError, match="needs an --external"):
        lab.plan(split="all")


@pytest.mark.parametrize("columns", ["label=second opinion", {"label": "second opinion"}])
def test_the_command_that_repeats_a_job_reads_the_same_columns(lab, columns):
    rows = [row | {"second opinion": ("Normal", "COVID")[n // 8 % 2]} for n, row in enumerate(patients())]
    [training] = lab.networks(data=[lab.data(rows, "twice")], columns=columns)
    assert " --columns 'label=second opinion' " in training.run.command
