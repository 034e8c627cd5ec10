"""A worker process: takes requests on standard input, carries them out, and reports on standard output.

Both directions carry pickles, between this program and the one that started it.
"""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import BinaryIO

from harness.jobs.attempt import Advance
from harness.jobs.warm_up import warm_up

_REPORT_SECONDS = 0.25

Request = Callable[[Advance], str | None]  # returns the reason if it fails


def _listen(requests: BinaryIO, inbox: "queue.SimpleQueue[Request]") -> None:
    """Leave as soon as the parent does, however it ended: its end of the pipe closes with it."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def main(device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a model prints must not end up among the replies
    inbox: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), inbox), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # nor may its `input()` take the requests
    warm_up(device)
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
        reply(inbox.get()(advance))
        gc.collect()


if __name__ == "__main__":
    main(sys.argv[1])
