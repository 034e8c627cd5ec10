"""A worker process: takes trainings on standard input, writes their jobs, and reports on standard output.

Both directions carry pickles, between this program and the one that started it.
"""

import errno
import gc
import importlib
import os
import pickle
import platform
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from harness import __version__
from harness.errors import InputError
from harness.jobs.spec import Examples, Training
from harness.results.records import Run
from harness.results.store import JobPredictions, results_folder, write_job

MEMORY_ADVICE = "Lower -j, --batch-size or --size, or use a machine with more memory. Nothing was changed for you."
_REPORT_SECONDS = 0.25
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def carry_out(training: Training, device: str, advance: Callable[[float], None]) -> None:
    if training.network is None:
        outputs = _probe(training)
    else:
        from harness.train.network_job import train_and_predict

        outputs = train_and_predict(training, training.network, device, advance)
    for run, test, scores in outputs:
        predictions = JobPredictions(test.ids.tolist(), test.labels, _decide(run, scores), scores, test.groups)
        write_job(results_folder(training.out), replace(run, versions=_versions()), predictions)


def attempt(training: Training, device: str, advance: Callable[[float], None]) -> str | None:
    """Returns the reason if it fails."""
    try:
        carry_out(training, device, advance)
    except Exception as error:
        return _explain(error, training)
    return None


def _decide(run: Run, scores: NDArray[np.float64]) -> NDArray[np.int64]:
    if len(run.classes) > 2 or run.positive is None:
        return np.asarray(scores.argmax(axis=1))
    positive = run.classes.index(run.positive)
    return np.where(scores[:, positive] >= (0.5 if run.threshold is None else run.threshold), positive, 1 - positive)


def _probe(training: Training) -> Iterator[tuple[Run, Examples, NDArray[np.float64]]]:
    from harness.audit.probes import border_features_of, fit_probe

    def features(examples: Examples) -> NDArray[np.float32]:
        pixels = training.pixels[examples.fingerprint]
        return np.concatenate([border_features_of(pixels.read(chunk)) for chunk in examples.chunks(1024)])

    started, run = time.perf_counter(), training.run
    tests = list(dict.fromkeys(job.test for job in training.jobs))
    scores = fit_probe(
        features(training.train),
        training.train.labels,
        np.concatenate([features(t) for t in tests]),
        len(run.classes),
        run.seed,
    )
    by_test = dict(zip(tests, np.split(scores, np.cumsum([len(test) for test in tests])[:-1]), strict=True))
    timings = {"total": round(time.perf_counter() - started, 2)}
    for job in training.jobs:
        yield replace(job.run, device="CPU", timings=timings), job.test, by_test[job.test]


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "torchvision", "timm", "numpy", "scikit-learn", "pillow")}
    return {"harness": __version__, "python": platform.python_version(), **libraries}


def _explain(error: BaseException, training: Training) -> str:
    if isinstance(error, InputError):
        return str(error)
    # torch reports a failed write as an error of its own, raised while it handles the system's.
    for cause in (error, error.__context__):
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            return (
                f"Cannot write: {cause.strerror}. Make room for {training.out} and run again; finished jobs are kept."
            )
    text = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, MemoryError) or any(words in text for words in ("out of memory", "can't allocate memory")):
        return f"Out of memory. {MEMORY_ADVICE}"
    folder = training.network.builder.file.parent if training.network else None
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent == folder]
    return text + (f"\n(at {own[-1].filename}, line {own[-1].lineno})" if own else "")


def _listen(requests: BinaryIO, inbox: "queue.SimpleQueue[tuple[Training, int]]") -> None:
    """Leave as soon as the parent does, however it ended: its end of the pipe closes with it."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def _load_torch() -> None:
    """Before the first training arrives, and before scikit-learn, which brings a second OpenMP library."""
    gc.disable()  # imports make many objects and no garbage
    from harness.train.device import flush_denormals

    flush_denormals()
    importlib.import_module("harness.train.network_job")
    importlib.import_module("torch._dynamo")  # every optimiser loads it
    gc.freeze()
    gc.enable()
    # The second library would find the main thread bound already, and put all of its threads on one core.
    for name in ("OMP_PLACES", "OMP_PROC_BIND"):
        os.environ.pop(name, None)


def main(device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a model prints must not end up among the replies
    inbox: queue.SimpleQueue[tuple[Training, int]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), inbox), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # nor may its `input()` take the requests
    _load_torch()
    from harness.train.device import use_threads

    reported_at = 0.0

    def reply(message: float | str | None) -> None:
        try:
            pickle.dump(message, replies)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)

    def advance(share: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at > _REPORT_SECONDS:
            reported_at = time.monotonic()
            reply(share)

    while True:
        training, threads = inbox.get()
        use_threads(threads)
        try:
            reply(attempt(training, device, advance))
        except SystemExit as error:  # a model's own `sys.exit`
            reply(_explain(error, training))
        gc.collect()


if __name__ == "__main__":
    main(sys.argv[1])
