"""Reading and writing a results folder. Reading never runs or unpickles anything."""

import csv
import hashlib
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError
from harness.files import digest, safe_name, write_atomically
from harness.results.records import RESULTS_FORMAT, Run

R = TypeVar("R")


@dataclass(frozen=True)
class JobPredictions:
    """One line a test image. Labels and predictions index `Run.classes`."""

    ids: Sequence[str]
    labels: NDArray[np.int64]
    predicted: NDArray[np.int64]
    scores: NDArray[np.float64] | None  # (images, classes); None for outside predictions without scores
    groups: NDArray[np.int64]  # a group has one number in every job of a `split_key` and test set


@dataclass(frozen=True)
class StoredJob:
    folder: Path
    run: Run

    def predictions(self) -> JobPredictions:
        with (self.folder / "predictions.csv").open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        column = dict(zip(header, zip(*rows, strict=True), strict=True))
        index = {name: i for i, name in enumerate(self.run.classes)}
        names = _score_columns(self.run)
        scores = np.array([column[name] for name in names], dtype=float).T if set(names) <= set(column) else None
        if scores is not None and len(index) == 2:
            scores = np.where(np.array(self.run.classes) == self.run.positive, scores, 1 - scores)
        return JobPredictions(
            ids=column["id"],
            labels=np.array([index[name] for name in column["label"]]),
            predicted=np.array([index[name] for name in column["prediction"]]),
            scores=scores,
            groups=np.array(column["group"], dtype=np.int64),
        )


class _Versioned(msgspec.Struct):
    format: int


class NewerFormatError(InputError):
    pass


class DamagedError(InputError):
    pass


def results_folder(out: Path) -> Path:
    return out / "results"


def job_folder(results: Path, run: Run) -> Path:
    where = (run.study, run.task, run.variant, run.data, run.test, run.protocol, run.profile, run.overrides)
    name = f"{safe_name(run.model)}-s{run.seed}-f{run.fold}-{digest(run.key, run.model, where)[:12]}"
    return results / "jobs" / safe_name(run.study) / safe_name(run.task) / name


def write_job(results: Path, run: Run, predictions: JobPredictions) -> StoredJob:
    """`run.json` comes last and holds the hash of the predictions, so a partial job is never counted."""
    table = _as_csv(run, predictions)
    run = msgspec.structs.replace(
        run,
        predictions_sha256=hashlib.sha256(table).hexdigest(),
        finished_at=datetime.now(UTC).isoformat(timespec="microseconds"),
    )
    folder = job_folder(results, run)
    write_atomically(folder / "predictions.csv", table)
    write_record(folder / "run.json", run)
    return StoredJob(folder, run)


def write_record(path: Path, record: msgspec.Struct) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n")


def read_record(path: Path, kind: type[R]) -> R:
    try:
        content = path.read_bytes()
        if (found := msgspec.json.decode(content, type=_Versioned).format) > RESULTS_FORMAT:
            raise NewerFormatError(f"{path} has format {found}; this release reads up to {RESULTS_FORMAT}. Upgrade.")
        return msgspec.json.decode(content, type=kind)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedError(f"{path} is damaged: {error}") from error


def read_job(folder: Path) -> StoredJob:
    run = read_record(folder / "run.json", Run)
    table = folder / "predictions.csv"
    # Git may give the file Windows line ends on checkout.
    content = table.read_bytes() if table.is_file() else b""
    hashes = (hashlib.sha256(form).hexdigest() for form in (content, content.replace(b"\r\n", b"\n")))
    if run.predictions_sha256 not in hashes:
        raise DamagedError(f"{table} is missing or was changed after its job finished.")
    return StoredJob(folder, run)


def read_each(paths: Iterable[Path], read: Callable[[Path], R]) -> tuple[dict[Path, R], list[str]]:
    """What is sound, in the order of its paths, and a message for each damaged one."""
    found, damaged = {}, []
    for path in sorted(paths):
        try:
            found[path] = read(path)
        except DamagedError as error:
            damaged.append(str(error))
    return found, damaged


def read_jobs(results: Path) -> tuple[list[StoredJob], list[str]]:
    """The sound jobs, oldest first, and a message for each damaged one."""
    jobs, damaged = read_each(results.glob("jobs/**/run.json"), lambda record: read_job(record.parent))
    return sorted(jobs.values(), key=lambda job: job.run.finished_at), damaged


def _score_columns(run: Run) -> dict[str, int]:
    if len(run.classes) == 2 and run.positive is not None:
        return {"score": run.classes.index(run.positive)}
    return {f"score_{name}": i for i, name in enumerate(run.classes)}


def _as_csv(run: Run, predictions: JobPredictions) -> bytes:
    names = np.array(run.classes)
    columns = {"id": list(predictions.ids), "label": names[predictions.labels].tolist()}
    if predictions.scores is not None:
        columns |= {name: predictions.scores[:, i].tolist() for name, i in _score_columns(run).items()}
    columns |= {"prediction": names[predictions.predicted].tolist(), "group": predictions.groups.tolist()}
    text = io.StringIO()
    # The writer would leave a carriage return in a name unquoted, and the reader end the row there.
    has_return = "\r" in "".join([*predictions.ids, *run.classes])
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL)
    writer.writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def results_in(folder: Path) -> Path | None:
    """The results folder that `folder` is or holds."""
    return next((results for results in (results_folder(folder), folder) if (results / "jobs").is_dir()), None)
