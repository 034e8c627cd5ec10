"""Which GPUs are here, and work with the installed torch."""

import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from importlib.metadata import version

from harness.cache import load, save
from harness.errors import InputError
from harness.execute import machine

_WHEELS = (
    "If this torch does not suit the card or its driver, install another from pytorch.org. The CUDA 12.6 wheel (cu126) "
    "serves GTX 10xx, P100, V100 and others up to the H100, from driver 525; newer cards need cu130 and driver 580."
)


def try_gpus(device: str) -> dict[str, float]:
    """The GPUs that may work, with their free gigabytes. Their trials go on in the background."""
    listed = _listed(device)
    for name, (identity, _) in listed.items():
        _trial(name, identity)
    return {name: free for name, (_, free) in listed.items()}


def find_gpus(device: str) -> dict[str, float]:
    """The GPUs to use, with their free gigabytes."""
    listed = _listed(device)
    faults = {name: fault for name, (identity, _) in listed.items() if (fault := _fault(name, identity))}
    found = {name: free for name, (_, free) in listed.items() if name not in faults}
    reasons = " ".join(faults.values())
    if faults and device != "mps":
        reasons += f" {_WHEELS}"
    if not found and device not in ("auto", "cpu"):
        raise InputError(f"--device {device}: {reasons or 'no such GPU is here.'}")
    if faults:
        _say_once(f"Using {', '.join(found) or 'the CPU'}. {reasons}")
    return found


@cache
def _say_once(note: str) -> None:
    print(note, file=sys.stderr)


def _listed(device: str) -> dict[str, tuple[str, float]]:
    if device == "cpu":
        return {}
    if device == "mps":
        return {"mps": (platform.platform(), machine.free_gigabytes())}
    if device in ("auto", "cuda") or (device.startswith("cuda:") and device[5:].isdecimal()):
        return {name: card for name, card in _visible_cards().items() if device in ("auto", "cuda", name)}
    raise InputError(f"Unknown device {device!r}. Valid: auto, cpu, cuda, cuda:N, mps.")


def _visible_cards() -> dict[str, tuple[str, float]]:
    cards, visible = _cards(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and cards:
        names = [name.strip() for name in visible.split(",") if name.strip() not in ("", "-1")]
        driver, least = cards[0][0], min(free for _, free in cards)
        cards = [cards[int(n)] if n.isdecimal() and int(n) < len(cards) else (f"{n} {driver}", least) for n in names]
    return {f"cuda:{number}": card for number, card in enumerate(cards)}


def _cards() -> list[tuple[str, float]]:
    """Each card's name with its driver's version, and its free gigabytes."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.free", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    lines = [line.rpartition(", ") for line in ([] if answer.returncode else answer.stdout.strip().splitlines())]
    return [(name, int(free) / 1024 if free.isdecimal() else 0) for name, _, free in lines]


@cache
def _trial(device: str, identity: str) -> subprocess.Popen[str] | None:
    """In a process of its own, which may crash, and which hands its memory back. None if it has passed before."""
    if load(__name__, bool, _tried(device, identity)):
        return None
    command = [sys.executable, "-P", "-m", "harness.train.device", device]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, errors="replace")


def _tried(device: str, identity: str) -> object:
    return device, identity, version("torch"), sys.executable


@cache
def _fault(device: str, identity: str) -> str | None:
    """Why torch cannot compute there. Asking costs seconds, so a success is remembered."""
    if (trial := _trial(device, identity)) is None:
        return None
    printed, _ = trial.communicate()
    if not trial.returncode:
        save(__name__, _tried(device, identity), True)
        return None
    reason = printed.strip() or f"the trial ended with status {trial.returncode}"
    if "out of memory" in reason:  # it works, and may be free again soon
        return None
    return f"torch {version('torch')} cannot use {device} ({identity}): {reason.rstrip('.')}."
