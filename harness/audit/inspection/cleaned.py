"""A manifest of a data set without its leaks, with its groups and conflicts marked."""

import csv
import io
import re
from pathlib import Path

from harness.audit.duplicates import find_duplicates
from harness.audit.groups import group_numbers
from harness.data.dataset import DataSet
from harness.study.schema import PARTS
from harness.text import spreadsheet_text

MARK = r"\Apath,label,(patient,)?(split,)?group,copies,conflict\b"  # how every such manifest starts


def cleaned_manifest(dataset: DataSet, folder: Path) -> tuple[str, int]:
    """CSV to be saved in `folder`, and how many images it leaves out.

    A group that crosses the split keeps its images in the last part that it reaches, so the test set stays whole.
    """
    samples, groups = dataset.samples, group_numbers(dataset).tolist()
    last_part = {
        group: part for part in PARTS for group, sample in zip(groups, samples, strict=True) if sample.part == part
    }
    sets = find_duplicates(dataset)
    set_of = {index: number for number, indices in enumerate(sets) for index in indices}
    labels = [{samples[index].label for index in indices} for indices in sets]
    rows = []
    for index, sample in sorted(enumerate(samples), key=lambda pair: pair[1].id):
        if sample.part and sample.part != last_part[groups[index]]:
            continue
        others = labels[set_of[index]] - {sample.label} if index in set_of else set()
        row = {
            "path": _path(sample.path, folder),
            "label": sample.label,
            "patient": sample.patient or "",
            "split": sample.part or "",
            "group": f"g{groups[index] + 1}",
            "copies": f"c{set_of[index] + 1}" if index in set_of else "",
            "conflict": f"also labelled {', '.join(sorted(others))}" if others else "",
        }
        # The data's own columns stay, renamed where ours take their name.
        rows.append(row | {f"given {k}" if k.lower() in row else k: cell for k, cell in sample.attributes.items()})
    unused = {name for name in ("patient", "split") if not any(row[name] for row in rows)}
    header = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in unused]
    text = io.StringIO()
    lines = [header, *([row.get(name, "") for name in header] for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(map(_cell, line) for line in lines)
    return text.getvalue(), len(samples) - len(rows)


def _path(path: Path, folder: Path) -> str:
    """Relative where the manifest can move with its images."""
    path, folder = path.absolute(), folder.absolute()
    name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return name if spreadsheet_text(name) == name else f"./{name}"


def _cell(text: str) -> str:
    return text if re.fullmatch(r"[-+]?[\d.]*", text) else spreadsheet_text(text)
