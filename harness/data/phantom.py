"""The phantom: a small synthetic data set with patients, lesions, a planted leak and a planted shortcut.

Whole numbers and SHAKE-256 only, so that every machine draws the same pixels.
"""

import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from harness import cache
from harness.data.dataset import DataSet, Sample

NAME = "phantom"
_IMAGES_A_CLASS = 157
_COPIES_A_CLASS = 3
_MARKED_PERCENT = {"COVID": 55, "Normal": 20}
SIDE = 128
_FULL = 256  # a mask's value inside its shape

Greys = NDArray[np.int64]


class _Saved(NamedTuple):
    id: str
    label: str
    patient: str
    pixels_sha256: str  # the sample's hash: unlike the file's, it does not depend on the PNG compressor
    file_sha256: str


def open_phantom() -> DataSet:
    """Draws the images into the cache unless they lie there undamaged."""
    with cache.folder_for(__name__, ()) as folder:
        saved = cache.load(__name__, list[_Saved], ())
        if not saved or not all(_is_whole(folder, image) for image in saved):
            saved = [_save(folder, *image) for image in _draw_all()]
            cache.save(__name__, (), saved)
    samples = tuple(Sample(e.id, folder / e.id, e.label, e.pixels_sha256, e.patient) for e in saved)
    return DataSet(NAME, samples, synthetic=True)


def _draw_all() -> Iterator[tuple[str, str, int, Greys]]:
    """Label, patient, number of the visit, and picture."""
    for label, marked_percent in _MARKED_PERCENT.items():
        dice = Dice(label)
        firsts: list[Greys] = []
        drawn = 0
        while drawn < _IMAGES_A_CLASS:
            patient = f"{label[0]}{len(firsts) + 1:03}"
            visits = min((1, 1, 1, 2, 2, 2, 3, 4)[dice.roll(0, 7)], _IMAGES_A_CLASS - drawn)
            for visit in range(1, visits + 1):
                picture = draw_chest(patient, visit, ill=label == "COVID", marked=dice.roll(1, 100) <= marked_percent)
                if visit == 1:
                    firsts.append(picture)
                yield label, patient, visit, picture
            drawn += visits
        # The leak: pictures saved again with fewer grey levels, and filed under new patients.
        for number, picture in enumerate(firsts[:_COPIES_A_CLASS], len(firsts) + 1):
            yield label, f"{label[0]}{number:03}", 1, picture // 4 * 4 + 2


def _save(folder: Path, label: str, patient: str, visit: int, picture: Greys) -> _Saved:
    pixels, file = picture.astype(np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    name = f"{label}/{patient}-{visit}.png"
    (folder / label).mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(file.getvalue())
    return _Saved(name, label, patient, _sha256(pixels.tobytes()), _sha256(file.getvalue()))


def _is_whole(folder: Path, image: _Saved) -> bool:
    return (folder / image.id).is_file() and _sha256((folder / image.id).read_bytes()) == image.file_sha256


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Dice:
    """Random whole numbers from a name. numpy's generators do not promise the same stream in every version."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._throws = 0

    def grid(self, side: int, low: int, high: int) -> Greys:
        self._throws += 1
        stream = hashlib.shake_256(f"{self._name}/{self._throws}".encode()).digest(2 * side * side)
        return low + np.frombuffer(stream, "<u2").astype(np.int64).reshape(side, side) % (high - low + 1)

    def roll(self, low: int, high: int) -> int:
        return int(self.grid(1, low, high)[0, 0])


def draw_chest(patient: str, visit: int, *, ill: bool, marked: bool) -> Greys:
    """A patient keeps their build and lesions from visit to visit; posture, exposure and noise change."""
    build, day = Dice(patient), Dice(f"{patient}/{visit}")
    rows, columns = np.indices((SIDE, SIDE), dtype=np.int64)
    y = rows - 64 - build.roll(-4, 4) - day.roll(-3, 3)
    x = columns - 64 - build.roll(-4, 4) - day.roll(-3, 3) + y * day.roll(-6, 6) // 100

    width, height = build.roll(15, 20), build.roll(31, 39)
    apart = width + build.roll(5, 8)
    body = np.maximum(_oval(x, y - 14, apart + width + build.roll(10, 15), 72, 5), _oval(x, y + 56, 15, 30, 4))
    heart = _oval(x - build.roll(5, 11), y - build.roll(14, 21), build.roll(14, 20), build.roll(14, 19), 3)
    lungs = np.zeros_like(x)
    for side in (-1, 1):
        across = side * x - apart - y // 8
        dome = _oval(across + 4, y - height - build.roll(6, 13), width + 12, 20, 4)
        lungs += _oval(across, y, width, height + build.roll(0, 5), 4) * (_FULL - dome) // _FULL
    lungs = lungs * (_FULL - heart) // _FULL

    spacing = build.roll(10, 14)
    phase = (y + build.roll(0, 13) - x * x // build.roll(110, 220)) % spacing
    ribs = np.maximum(0, build.roll(14, 24) - 6 * np.abs(phase - spacing // 2))
    tissue = build.roll(150, 175) + y // 4 + np.maximum(0, 28 - 4 * np.abs(x)) + _clouds(build, 16, 14)
    air = build.roll(44, 62) + ribs + _clouds(build, 8, 11)
    if ill:
        air += _lesions(build, x, y, apart) * day.roll(85, 110) // 100
    elif build.roll(1, 5) == 1:  # a harmless shadow, so that not every bright spot is a lesion
        air += _oval(x - apart * (2 * build.roll(0, 1) - 1), y - build.roll(-20, 12), 8, 8, 1) * 60 // _FULL

    picture = _blend(_blend(day.roll(8, 24) + _clouds(day, 32, 5), tissue, body), air, lungs)
    picture = picture * day.roll(92, 108) // 100 + _clouds(day, 16, 7) + day.grid(SIDE, -5, 5)
    if marked:  # the shortcut: a tag in the corner, such as one hospital's scanner might leave
        picture[2:8, 3:17] = day.roll(150, 220)
    return np.clip(picture, 0, 255)


def _lesions(build: Dice, x: Greys, y: Greys, apart: int) -> Greys:
    """Hazy patches in both lungs, from faint to dense."""
    haze = np.zeros_like(x)
    for number in range(build.roll(2, 6)):
        across = (x if number % 2 else -x) - apart - build.roll(-3, 9)
        haze += _oval(across, y - build.roll(-22, 18), build.roll(9, 15), build.roll(10, 18), 1)
    density = build.roll(15, 35) if build.roll(1, 8) == 1 else build.roll(60, 135)  # a few early cases are hard
    mottled: Greys = np.minimum(haze, _FULL) * (100 + _clouds(build, 4, 25))
    return mottled * density // (100 * _FULL)


def _oval(x: Greys, y: Greys, half_width: int, half_height: int, sharpness: int) -> Greys:
    inside = _FULL - _FULL * x * x // half_width**2 - _FULL * y * y // half_height**2
    return np.asarray(np.clip(inside * sharpness, 0, _FULL), np.int64)


def _blend(below: Greys, above: Greys, mask: Greys) -> Greys:
    return np.asarray(below + (above - below) * mask // _FULL, np.int64)


def _clouds(dice: Dice, cell: int, strength: int) -> Greys:
    """Smooth noise: a coarse random grid, interpolated along each axis in turn."""
    noise = dice.grid(SIDE // cell + 1, -strength, strength)
    index, offset = np.divmod(np.arange(SIDE, dtype=np.int64), cell)
    for _ in range(2):
        noise = (noise[:, index] * (cell - offset) + noise[:, index + 1] * offset).T
    return noise // cell**2
