import errno
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import harness.cache
from harness.data import pixels
from harness.data.open import open_dataset
from harness.data.pixels import decode
from harness.errors import InputError

SHAPES = [(8, "bilinear"), (16, "bicubic")]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def dataset(tree):
    return open_dataset(tree([f"{label}/{number}.png" for label in "ab" for number in range(20)]))


@pytest.fixture
def reads(monkeypatch):
    paths, read_image = [], pixels.read_image
    monkeypatch.setattr(pixels, "read_image", lambda path, window: paths.append(path) or read_image(path, window))
    return paths


def decoded(dataset, shapes=SHAPES):
    rows = np.arange(len(dataset.samples))
    return {shape: found.rgb(rows).tobytes() for shape, found in decode(dataset, shapes)[0].items()}


def size(cache):
    return sum(path.stat().st_size for path in cache.glob("entries/*"))


def test_each_image_is_decoded_once_for_all_shapes_in_sample_order(dataset, reads):
    found = decoded(dataset)
    assert decoded(dataset) == found
    assert len(reads) == 40
    for (side, interpolation), content in found.items():
        resampling = Image.Resampling[interpolation.upper()]
        expected = [Image.open(s.path).convert("RGB").resize((side, side), resampling) for s in dataset.samples]
        assert content == np.stack(expected).tobytes()


def test_one_more_image_costs_one_image(dataset, reads, cache):
    decoded(replace(dataset, samples=dataset.samples[1:]))
    before = size(cache)
    decoded(dataset)
    assert len(reads) == 40 and 0 < size(cache) - before < before / 20


def test_what_was_used_longest_ago_is_evicted_but_never_what_is_in_use(dataset, reads, cache, monkeypatch):
    first, second, third = ([(side, "bilinear")] for side in (64, 65, 66))
    for shapes in (first, second, first):
        decoded(dataset, shapes)
        time.sleep(0.05)  # file times are coarse
    monkeypatch.setattr(harness.cache, "_in_use", set())
    monkeypatch.setenv("HARNESS_CACHE_GB", str(1.2 * size(cache) / 1e9))
    decoded(dataset, third)
    for shapes, decodes in ((first, 120), (second, 160), (third, 160)):
        decoded(dataset, shapes)
        assert len(reads) == decodes


def test_a_worker_evicts_nothing_that_its_command_holds(dataset, monkeypatch, cache):
    [pack] = decode(dataset, SHAPES)[0][SHAPES[0]].arrays.packs
    monkeypatch.setenv("HARNESS_CACHE_GB", "0")
    for number in (1, 2):
        subprocess.check_call([sys.executable, "-c", f"from harness import cache; cache.save('harness', {number}, 0)"])
    assert pack.exists()
    assert len(set(cache.glob("entries/*")) - harness.cache._in_use) == 1  # the first worker's record went


def test_two_callers_at_once_share_the_work(dataset, reads):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda shapes: decoded(dataset, shapes), [SHAPES, SHAPES[::-1]])
    assert first == second
    assert len(reads) == 40


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-500],
        lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
        lambda content: content[:-20] + bytes([content[-20] ^ 1]) + content[-19:],
    ],
)
def test_a_damaged_cache_file_is_rebuilt(dataset, damage):
    whole = decoded(dataset)
    [path] = decode(dataset, SHAPES)[0][SHAPES[0]].arrays.packs
    path.write_bytes(damage(path.read_bytes()))
    assert decoded(dataset) == whole
    assert path not in decode(dataset, SHAPES)[0][SHAPES[0]].arrays.packs


def test_every_unreadable_file_is_named_and_nothing_is_cached(tree, picture, cache):
    bad = {"a/text.png": b"hello", "a/empty.jpg": b"", "b/cut.png": picture("x")[:80], "b/junk.dcm": b"\x08\x00junk"}
    dataset = open_dataset(tree({"a/fine.png": picture("fine"), **bad}))
    with pytest.raises(InputError, match="Cannot read 4 images") as raised:
        decode(dataset, SHAPES)
    assert all(name in str(raised.value) for name in bad)
    assert not any(cache.glob("entries/*-*"))


def test_a_full_disk_is_an_error_and_leaves_no_array(dataset, monkeypatch, cache):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(harness.cache, "seal", full)
    with pytest.raises(InputError, match=r"No space.*HARNESS_CACHE"):
        decode(dataset, SHAPES)
    assert not any(cache.glob("entries/*-*"))


def test_changed_code_meets_no_old_entry(monkeypatch):
    source = harness.cache._source

    def key(module, edited):
        harness.cache._code.cache_clear()
        monkeypatch.setattr(
            harness.cache, "_source", lambda name: (source(name)[0] + (name == edited), source(name)[1])
        )
        return harness.cache.ArrayStore(module).key

    edits = (".data.dicom", ".report.page", None)
    imported, unrelated, unedited = (key(pixels.__name__, edited) for edited in edits)
    assert imported != unedited == unrelated


def test_a_command_that_outlives_an_upgrade_leaves_nothing_under_the_new_codes_key(monkeypatch):
    checksum = harness.cache._source.__wrapped__
    usual = checksum(".data.pixels")
    monkeypatch.setattr(harness.cache, "_STARTED", 0)
    assert checksum(".data.pixels") != usual
