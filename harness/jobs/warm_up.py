"""What a worker loads while it waits for its first request."""

import gc
import importlib
import os
from concurrent.futures import ThreadPoolExecutor

PROBES = "probes"  # in place of a device, for the worker that trains no networks


def warm_up(device: str) -> None:
    gc.disable()  # imports make many objects and no garbage
    if device == PROBES:
        importlib.import_module("sklearn.ensemble")
    else:
        _load_torch(device)
    gc.freeze()
    gc.enable()


def _load_torch(device: str) -> None:
    from harness.train.device import flush_denormals

    flush_denormals()
    with ThreadPoolExecutor(1) as meanwhile:
        if device != "cpu":
            meanwhile.submit(_start_gpu, device)  # if it fails, the first training meets the fault and reports it
        importlib.import_module("harness.train.network_job")
        importlib.import_module("torch._dynamo")  # every optimiser loads it
    # scikit-learn's own OpenMP library would find the main thread bound already, and put all its threads on one core.
    for name in ("OMP_PLACES", "OMP_PROC_BIND"):
        os.environ.pop(name, None)


def _start_gpu(device: str) -> None:
    """The driver, cuDNN and cuBLAS load on first use, and leave Python free meanwhile."""
    import torch

    torch.cuda.set_device(device)
    tiny = torch.ones(8, 8, 8, 8, device=device)
    torch.conv2d(tiny, tiny)
    torch.mm(tiny[0, 0], tiny[0, 0])
