"""A drawn data set like NIH's chest X-rays: one anatomy, 3.6 images a patient, and 1% edited copies."""

from pathlib import Path

import cv2
import numpy as np
from duplicates_planting import combine
from PIL import Image

from harness.data.images import for_each_image

SIDE = 224
Y, X = np.mgrid[:SIDE, :SIDE].astype(np.float32)
LUNGS = 1 / (1 + np.exp(np.minimum(30, 8 * (((abs(X - 112) - 48) / 38) ** 2 + ((Y - 108) / 80) ** 2 - 1))))
RIBS = np.sin((Y - (abs(X - 112) - 40) ** 2 / 130) / 3.2)
CHEST = 190 - 0.004 * (X - 112) ** 2 - LUNGS * (105 - 18 * RIBS)


def field(random: np.random.Generator, cells: int, strength: float) -> np.ndarray:
    coarse = strength * random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def warped(image: np.ndarray, random: np.random.Generator, pixels: float) -> np.ndarray:
    x, y = X + field(random, 4, pixels), Y + field(random, 4, pixels)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def write_images(folder: Path, count: int) -> Path:
    """Returns the manifest. The copy of `N.jpg` is `N-copy.jpg`, filed under a patient of its own."""
    folder.mkdir()
    copies = count // 100
    patients = np.cumsum(np.random.default_rng(0).random(count - copies) < 1 / 3.6).tolist()

    def write(index: int) -> str:
        own, random = np.random.default_rng([0, patients[index]]), np.random.default_rng([1, index])
        ill = own.random() < 0.46
        body = warped(CHEST + field(own, 20, 6) + LUNGS * (6 * ill + field(own, 48, 4)), own, 5)
        pixels = warped(body, random, 2.5) + field(random, 3, 10) + field(random, 75, 3)
        image, label = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), "COVID" if ill else "NonCOVID"
        named = {"": image} | ({"-copy": combine(image, random)} if index < copies else {})
        for suffix, one in named.items():
            one.save(folder / f"{index}{suffix}.jpg", quality=90)
        return "".join(f"{index}{suffix}.jpg,{label},{patients[index]}{suffix}\n" for suffix in named)

    manifest = folder / "chests.csv"
    manifest.write_text("path,label,patient\n" + "".join(for_each_image(write, range(count - copies))))
    return manifest


def copies_found(sets: list[list[str]], count: int) -> str:
    right = sum(len(one) == 2 and len({name.replace("-copy", "") for name in one}) == 1 for one in sets)
    return f"{right:,} of {count // 100:,} planted copies found, and {len(sets) - right:,} other sets"
