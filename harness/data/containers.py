"""Files that hold many images, unpacked into the cache as image files and a manifest of them."""

import csv
import hashlib
import io
import json
import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from harness import cache
from harness.data.dataset import MAX_IMAGES, MAX_UNPACKED_BYTES
from harness.data.hashes import read_contents
from harness.data.listing import Listing, part_named
from harness.data.manifest import read_manifest
from harness.data.tree import is_litter
from harness.errors import InputError
from harness.files import safe_name
from harness.tables.frames import cell_text, open_parquet
from harness.tables.roles import Columns, chosen_columns
from harness.text import some

Packed = tuple[bytes, dict[str, str]]  # an image file, and its row of the manifest


def containers_in(path: Path) -> list[Path]:
    """An .npz file, a Parquet file of images, or those in a folder as Hugging Face lays it out."""
    if path.is_dir():
        files = [file for pattern in ("*", "*/*", "data/*/*") for file in sorted(path.glob(f"{pattern}.parquet"))]
    elif path.suffix.lower() == ".parquet":
        files = [path]
    else:
        return [path] if path.suffix.lower() == ".npz" else []
    return [file for file in files if not is_litter(file.name) and _image_columns(file)]


def read_containers(files: Sequence[Path], source: Path, columns: Columns, positive: str | None) -> Listing:
    homes = {file.parent.parent if part_named(file.parent.name) else file.parent for file in files}
    if len(homes) > 1:
        raise InputError(f"{source} holds several sets of images: {some(sorted(map(str, homes)))}. Give one.")
    chosen = chosen_columns(columns)
    manifest = _unpacked(files, source, chosen.get("path"))
    try:
        listing = read_manifest(manifest, chosen | {"path": "path"}, positive)
    except InputError as error:
        raise InputError(str(error).replace(str(manifest), str(source)).replace("path=path,", "")) from error
    return Listing(listing.samples, [note.replace("path=path, ", "") for note in listing.notes])


def _unpacked(files: Sequence[Path], source: Path, image_column: str | None) -> Path:
    """The manifest. Files that were lost or damaged in the cache are unpacked again."""
    contents = [(_part(file), file.name, c.sha256) for file, c in zip(files, read_contents(files, source), strict=True)]
    with cache.folder_for(__name__, (contents, image_column)) as folder:
        manifest = folder / "manifest.csv"
        if not _is_whole(folder):
            rows, hashes = [], {}
            is_npz = files[0].suffix.lower() == ".npz"
            for image, row in _npz_images(files[0]) if is_npz else _parquet_images(files, image_column):
                (folder / row["path"]).parent.mkdir(parents=True, exist_ok=True)
                (folder / row["path"]).write_bytes(image)
                rows.append(row)
                hashes[row["path"]] = hashlib.sha256(image).hexdigest()
            writer = csv.DictWriter(text := io.StringIO(), list({name: None for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
            if not rows:
                raise InputError(f"{source} holds no images.")
            manifest.write_bytes(content := text.getvalue().encode())
            cache.save(__name__, folder.name, hashes | {manifest.name: hashlib.sha256(content).hexdigest()})
    return manifest


def _is_whole(folder: Path) -> bool:
    hashes = cache.load(__name__, dict[str, str], folder.name) or {}
    paths = [folder / name for name in hashes]
    if not hashes or not all(map(Path.is_file, paths)):
        return False
    return [content.sha256 for content in read_contents(paths, folder / "manifest.csv")] == list(hashes.values())


def _npz_images(source: Path) -> Iterator[Packed]:
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"unpacked, it is over the limit of {MAX_UNPACKED_BYTES:,} bytes")
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            starts = [name.removesuffix("images") for name in names if name.endswith("images")]
            if not starts or any(f"{start}labels" not in names for start in starts):
                raise ValueError(f"it holds {some(names, 6)}, and not train_images, train_labels and their like")
            for start in starts:
                yield from _npz_part(archive, start)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source} cannot be read as MedMNIST's .npz: {error}.") from error


def _npz_part(archive: zipfile.ZipFile, start: str) -> Iterator[Packed]:
    with archive.open(f"{start}labels.npy") as file:
        labels = np.lib.format.read_array(file)
    # The images are streamed: the largest MedMNIST array takes 13 GB.
    with archive.open(f"{start}images.npy") as file:
        np.lib.format.read_magic(file)
        (count, *shape), by_columns, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype != np.uint8 or len(shape) < 2 or shape[2:] not in ([], [1], [3]):
            raise ValueError(f"{start}images holds {dtype} arrays of shape {tuple(shape)}, and not 2D 8-bit images")
        if count > MAX_IMAGES:
            raise ValueError(f"{start}images is over the limit of {MAX_IMAGES:,} images")
        if len(labels) != count:
            raise ValueError(f"{start}images has {count:,} images for {len(labels):,} labels")
        pictures = (np.frombuffer(file.read(math.prod(shape)), np.uint8) for _ in range(count))
        if by_columns:
            pictures = (one for one in np.frombuffer(file.read(), np.uint8).reshape((count, *shape), order="F"))
        part = start.rstrip("_") or "images"
        for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
            # Uncompressed, so that neither the file's hash nor its size depends on a compressor.
            image = Image.fromarray(picture.reshape(shape if shape[2:] == [3] else shape[:2]))
            image.save(content := io.BytesIO(), "PPM")
            cells = list(map(str, np.ravel(label)))
            row = {"path": f"{safe_name(part)}/{number}.pnm", "split": part_named(part) or ""}
            named = {"label": cells[0]} if len(cells) == 1 else {str(i): cell for i, cell in enumerate(cells)}
            yield content.getvalue(), row | named


def _part(file: Path) -> str:
    """From a name such as train-00000-of-00002.parquet, or from its folder's."""
    return next(filter(None, map(part_named, [*re.split(r"[-_.]", file.stem), file.parent.name])), "")


def _image_columns(file: Path) -> list[str]:
    with open_parquet(file) as table:
        schema = table.schema_arrow
    return [field.name for field in schema if re.match(r"(struct<.*bytes: )?(large_)?binary", str(field.type))]


def _parquet_images(files: Sequence[Path], chosen: str | None) -> Iterator[Packed]:
    counts, size = Counter[str](), 0
    for file in files:
        held, part = _image_columns(file), _part(file)
        column = chosen or (held[0] if len(held) == 1 else "image")
        if column not in held:
            raise InputError(f"{file} has images in {some(held)}. Pick one, as in --columns path={held[0]}")
        with open_parquet(file) as table:
            described = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            features = described.get("info", {}).get("features", {})
            for row in (row for batch in table.iter_batches(64) for row in batch.to_pylist()):
                image = row[column].get("bytes") if isinstance(row[column], dict) else row[column]
                if not image:
                    raise ValueError("a row holds no image, or only its path")
                if (size := size + len(image)) > MAX_UNPACKED_BYTES or counts.total() >= MAX_IMAGES:
                    raise ValueError(f"it is over the limit of {MAX_IMAGES:,} images or {MAX_UNPACKED_BYTES:,} bytes")
                cells = {name: _named(value, features.get(name)) for name, value in row.items() if name not in held}
                yield image, {"split": part} | cells | {"path": f"{part or 'images'}/{counts[part]}"}
                counts[part] += 1


def _named(value: Any, feature: Any) -> str:
    """Hugging Face stores a class as its number, -1 for none, and the names once."""
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else (feature or {}).get("feature")
        return "|".join(_named(one, inner) for one in value) or "none"
    if isinstance(value, int) and isinstance(feature, dict) and "names" in feature:
        return str(feature["names"][value]) if value >= 0 else "unlabelled"
    return cell_text(value)
