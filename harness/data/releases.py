"""Is this the publisher's whole release, or a sample, a resized copy or a look-alike?"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from operator import itemgetter
from pathlib import Path

from harness.data.dataset import DataSet, Sample
from harness.data.images import for_each_image, read_header
from harness.data.known import KNOWN, KnownDataSet, Release
from harness.data.tree import is_litter
from harness.files import digest
from harness.text import described

_HEADERS_READ = 500  # spread evenly over the data set
_MOST_MISSING = 0.01  # of a class, in a resized copy: those often leave out a small validation folder


def identity(samples: Sequence[Sample]) -> str:
    """A fingerprint that also covers the data's own split."""
    return digest(sorted((s.sha256, s.label, s.patient or "", s.part or "") for s in samples))


def difference(known: KnownDataSet, samples: Sequence[Sample], root: Path, verified: str | None = None) -> str | None:
    """Why `samples` are not the release, or None if they are.

    `verified` is the identity of the images that came out of an archive with the publisher's hash.
    """
    release = known.release
    if release is None:
        return "the layout of the whole release is unconfirmed"
    if not root.is_dir() and not known.file:
        return "a manifest is not the publisher's layout"
    counts = Counter(sample.label for sample in samples)
    if dict(counts) not in (known.counts, release.other_counts):
        return f"it has {described(dict(sorted(counts.items())))} images, and the release {described(known.counts)}"
    if release.identity:
        return None if identity(samples) == release.identity else "its images, patient ids or split lists differ"
    if verified and verified == identity(samples):
        return None
    return _difference_in_listing(release, samples) or _difference_in_images(known, release, samples, root)


def lists_like_release(known: KnownDataSet, samples: Sequence[Sample]) -> bool:
    """Only a release with its own test part and file names can be told from a look-alike once it is resized."""
    release, counts = known.release, Counter(sample.label for sample in samples)
    if release is None or not release.test_counts or counts.keys() != known.counts.keys():
        return False
    nearly_whole = all((1 - _MOST_MISSING) * whole <= counts[label] <= whole for label, whole in known.counts.items())
    return nearly_whole and not _difference_in_listing(release, samples)


def is_resized_release(copy: DataSet, known: KnownDataSet, sizes: Collection[int]) -> bool:
    """A copy that was resized to a network's own input size shows it what the release would."""
    if len(set(sizes)) != 1 or not lists_like_release(known, copy.samples):
        return False
    headers = for_each_image(read_header, [sample.path for sample in copy.samples])
    return {side for header in headers for side in (header.width, header.height)} == set(sizes)


def _difference_in_listing(release: Release, samples: Sequence[Sample]) -> str | None:
    if release.test_counts and Counter(s.label for s in samples if s.part == "test") != Counter(release.test_counts):
        return f"its test part is not the release's {described(release.test_counts)}"
    odd = next((s.id for s in samples if not re.fullmatch(release.names, s.path.name, re.IGNORECASE)), None)
    return f"the release has no file named like {odd}" if odd else None


def _difference_in_images(known: KnownDataSet, release: Release, samples: Sequence[Sample], root: Path) -> str | None:
    headers = for_each_image(read_header, [sample.path for sample in samples[:: len(samples) // _HEADERS_READ + 1]])
    sizes = {(header.width, header.height) for header in headers}
    if release.size and sizes != {release.size}:
        return f"the release's images are all {release.size[0]} × {release.size[1]} pixels"
    # Resizing fixes the width, the height, the longer side or the shorter one.
    if not release.size and any(len(set(map(side, sizes))) == 1 for side in (itemgetter(0), itemgetter(1), min, max)):
        return "its images were resized: the release's come in many sizes"
    if release.format and 2 * sum(header.format == release.format for header in headers) < len(headers):
        return f"the release's images are {release.format} files"
    if release.min_bytes and _bytes_in_archive(known, samples, root) < release.min_bytes:
        return f"the release's images take over {release.min_bytes / 1e9:.2f} GB"
    return None


def _bytes_in_archive(known: KnownDataSet, samples: Sequence[Sample], root: Path) -> int:
    paths = [sample.path for sample in samples]
    for other in KNOWN.values():
        if other.subfolder and other.name != known.name and other.downloads == known.downloads:
            paths += [path for path in (root.parent / other.subfolder).rglob("*.*") if not is_litter(path.name)]
    return sum(path.stat().st_size for path in paths)
