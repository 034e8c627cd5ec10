import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from harness.audit.duplicates import find_duplicates, keypoints, search
from harness.audit.groups import group_numbers
from harness.data.open import open_dataset

EDITS = {
    "halved": lambda image: image.resize((80, 80)),
    "enlarged": lambda image: image.resize((400, 300)),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.5),
    "flatter": lambda image: ImageEnhance.Contrast(image).enhance(0.6),
    "cropped": lambda image: image.crop((10, 0, 156, 150)),
    "rotated": lambda image: image.rotate(6, Image.Resampling.BILINEAR),
    "mirrored": ImageOps.mirror,
    "coloured": lambda image: image.convert("RGBA"),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "flipped": ImageOps.flip,
    "inverted": lambda image: ImageOps.invert(ImageOps.mirror(image)),
    "spun": lambda image: image.rotate(125, Image.Resampling.BILINEAR, expand=True),
    "shifted": lambda image: image.rotate(0, translate=(40, -30)),
    "reflected": lambda image: Image.fromarray(np.pad(image, ((40, 0), (30, 0)), "reflect")[:160, :160]),
    "zoomed": lambda image: image.crop((35, 10, 145, 125)),
    "several": lambda image: ImageOps.mirror(image.rotate(-3, Image.Resampling.BILINEAR).crop((6, 6, 154, 154))),
}


@pytest.fixture
def strangers(chest, save):
    for seed in range(30):
        save(chest(seed), f"{'ab'[seed % 2]}/{seed}.png")


def groups_in(folder):
    dataset = open_dataset(folder / "data")
    return {frozenset(dataset.samples[index].path.stem for index in group) for group in find_duplicates(dataset)}


@pytest.mark.parametrize("cell", [search._CELL, 500], ids=["one index", "several"])
def test_each_kind_of_copy_is_paired_with_its_original_alone(strangers, chest, save, tmp_path, monkeypatch, cell):
    monkeypatch.setattr(search, "_CELL", cell)
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    for seed, (name, edit) in enumerate(EDITS.items()):
        save(edit(chest(seed)), f"a/{name}.png")
    save(chest(20), "a/compressed.jpg", quality=50)
    save(chest(21), "a/exact.png")
    expected = [*enumerate(EDITS), (20, "compressed"), (21, "exact")]
    assert groups_in(tmp_path) == {frozenset((str(seed), name)) for seed, name in expected}


def test_a_further_image_is_the_only_one_described(strangers, chest, save, tmp_path, monkeypatch):
    assert not groups_in(tmp_path)
    seen, detect = [], keypoints._detect
    monkeypatch.setattr(keypoints, "_detect", lambda *image: seen.append(image) or detect(*image))
    save(chest(3).rotate(11), "a/further.png")
    assert (groups_in(tmp_path), len(seen)) == ({frozenset(("3", "further"))}, 1)


def test_two_crowds_of_copies_of_one_picture_are_one_group(strangers, chest, save, tmp_path):
    for quality in range(85, 95):
        save(chest(0), f"a/plain{quality}.jpg", quality=quality)
        save(EDITS["rotated"](chest(0)), f"a/turned{quality}.jpg", quality=quality)
    assert [len(group) for group in groups_in(tmp_path)] == [21]


def test_a_shared_source_name_joins_a_damaged_copy_but_no_stranger(strangers, chest, save, tmp_path):
    def damaged(seed):
        noise = np.random.default_rng(seed).normal(0, 9, (160, 160))
        return ImageOps.flip(Image.fromarray((chest(seed) + noise).clip(0, 255).astype(np.uint8)))

    names = [f"scan_jpg.rf.{digit * 32}" for digit in "abc"]
    for name, image in zip([*names, "unnamed"], [chest(40), damaged(40), chest(41), damaged(0)], strict=True):
        save(image, f"a/{name}.png")
    assert groups_in(tmp_path) == {frozenset(names[:2])}


def test_images_without_keypoints_are_only_exact_copies(save, tmp_path):
    ramp = Image.linear_gradient("L")
    for name, image in {"a/1": ramp, "b/2": ramp, "b/3": ramp.resize((1, 900)), "a/4": ramp.resize((2, 2))}.items():
        save(image, f"{name}.png")
    assert groups_in(tmp_path) == {frozenset("12")}


def test_small_images_keep_their_copies_and_not_their_strangers(chest, save, tmp_path):
    for seed in range(20):
        save(chest(seed, 48), f"{'ab'[seed % 2]}/{seed}.png")
    save(chest(0, 48).resize((24, 24)), "a/halved.png")
    save(chest(1, 48), "a/compressed.jpg", quality=90)
    assert groups_in(tmp_path) == {frozenset(("0", "halved")), frozenset(("1", "compressed"))}


def test_empty_slices_do_not_chain_patients(chest, manifest):
    random = np.random.default_rng(0)
    rows = []
    for patient in range(8):
        marked = np.zeros((160, 160), np.uint8)
        marked[12:30, 12:30] = 255
        marked[0, patient] = 1
        slices = {
            "chest": chest(patient),
            "black": Image.new("L", (160, 160)),
            "faint": Image.fromarray(random.integers(20, 24, (160, 160), np.uint8)),
            "marked": Image.fromarray(marked),
        }
        rows += [
            (image, f"{patient}{kind}.png", "ab"[patient % 2], f"p{patient}", "") for kind, image in slices.items()
        ]
    assert np.bincount(group_numbers(open_dataset(manifest(rows)))).tolist() == [4] * 8


def test_groups_join_patients_through_a_duplicate_and_count_from_zero(chest, manifest):
    images = [chest(0), chest(1), ImageOps.mirror(chest(1)), chest(2), chest(3), chest(4)]
    patients = ["x", "x", "y", "y", "z", "w"]
    dataset = open_dataset(manifest([(images[i], f"{i}.png", "ab"[i % 2], patients[i], "") for i in range(6)]))
    numbers = group_numbers(dataset).tolist()
    assert list(dict.fromkeys(numbers)) == [0, 1, 2]
    assert len({n for n, sample in zip(numbers, dataset.samples, strict=True) if sample.patient in "xy"}) == 1


def test_a_cached_answer_loads_neither_opencv_nor_scikit_learn(strangers, tmp_path):
    script = (
        "import sys; from harness.audit.inspection import inspect; inspect(sys.argv[1]);"
        "print('cv2' in sys.modules, 'sklearn' in sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "data"]
    assert [subprocess.check_output(command, text=True) for _ in range(2)] == ["True True\n", "False False\n"]


@pytest.mark.slow
def test_each_source_of_the_augmented_x_rays_is_one_set(real_data):
    assert list(map(len, find_duplicates(open_dataset(real_data / "augmented-xray")))) == [19] * 96
