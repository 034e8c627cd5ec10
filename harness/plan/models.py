"""From a model's name on the command line or in a study to its declaration and its builder."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from harness.cache import cached
from harness.errors import InputError, unknown_name
from harness.results.records import Run
from harness.study.code import Function, find_function
from harness.study.inputs import content_hash
from harness.study.load import StudyFolder, bundled_models
from harness.study.objects import PYTHON, sent
from harness.study.schema import Model
from harness.train.network import WeightsFile

TRAINER = Path(__file__).resolve().parent.parent / "train"
ITS_OWN = "its own"  # in place of a name for the weights that a function loads
_CHECKPOINTS = (".pt", ".pth", ".safetensors", ".ckpt", ".bin", ".tar")
_TIMM_MODELS = "harness.train.timm_models"


@dataclass(frozen=True)
class NamedModel:
    name: str  # holds no local path
    model: Model
    builder: Function
    declared: bool  # false for a bare FILE.py:FUNCTION, whose weights we cannot know
    folder: Path = Path()  # what `model.checkpoint` is relative to


class UnusableModelError(InputError):
    def __init__(self, message: str, study: str, model: str, variant: str | None) -> None:
        super().__init__(message)
        self.study, self.model, self.variant = study, model, variant  # a variant of None stands for all

    def is_about(self, run: Run) -> bool:
        named = (run.kind, run.study, run.model) == ("network", self.study, self.model)
        return named and self.variant in (None, run.variant)


@contextmanager
def blaming(study: str, model: str, variant: str | None = None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise UnusableModelError(str(error), study, Path(model).name if ".py:" in model else model, variant) from error


def find_model(name: str, study: StudyFolder, base: Path, builders: Mapping[str, Callable[..., Any]]) -> NamedModel:
    """`base` is the folder that a FILE.py is relative to."""
    if name.startswith(PYTHON):
        if name not in builders:
            raise InputError(f"{name} was a function in a Python session. Run it from there, or give FILE.py:FUNCTION.")
        return _undeclared(name, sent(builders[name], name))
    if name in study.study.models:
        model, folder = study.study.models[name], study.folder
    elif name in bundled_models():
        model, folder = bundled_models()[name].model, bundled_models()[name].folder
    elif name.startswith("timm:"):
        model, folder = _timm_model(name.removeprefix("timm:")), TRAINER
    elif ".py" in name:
        builder = find_function(name, base)
        return _undeclared(f"{builder.file.name}:{builder.name}", builder)
    else:
        raise unknown_name("model", name, {*bundled_models(), *study.study.models})
    return NamedModel(name, model, find_function(model.builder, folder), declared=True, folder=folder)


def _undeclared(name: str, builder: Function) -> NamedModel:
    model = Model(builder=name, imagenet=ITS_OWN if "pretrained" in builder.parameters else None)
    return NamedModel(name, model, builder, declared=False)


def with_weights(named: NamedModel, weights: str, base: Path) -> tuple[NamedModel, WeightsFile | None]:
    """The model, with `imagenet` naming the checkpoint or timm tag that it is to start from."""
    model = named.model
    if weights == "none" or (weights == "imagenet" and not model.checkpoint):
        return named, None
    path = named.folder / str(model.checkpoint) if weights == "imagenet" else base / Path(weights).expanduser()
    if path.is_file():
        file = WeightsFile(path.resolve(), content_hash(path))
        name = f"{path.name} (sha256 {file.sha256[:16]})"
        return replace(named, model=msgspec.structs.replace(model, imagenet=name)), file
    if weights == "imagenet" or path.suffix in _CHECKPOINTS or "/" in weights:
        raise InputError(f"There is no checkpoint {path}.")
    # Another builder may wrap timm's network, and has to be told of the tag in its own way.
    if not named.name.startswith("timm:"):
        error = unknown_name("weights", weights, ("imagenet", "none"))
        raise InputError(f"{error} Or give a checkpoint file; a timm tag needs -m timm:NAME, not {named.name}.")
    architecture, _, tag = named.name.removeprefix("timm:").partition(".")
    if tag and weights not in (tag, f"{architecture}.{tag}"):
        raise InputError(f"{named.name} names other weights than {weights}. Give the tag once.")
    tagged = _timm_model(f"{architecture}.{weights.removeprefix(f'{architecture}.')}")
    return replace(named, model=tagged), None


def _timm_model(name: str) -> Model:
    """Asked of another process and remembered, since importing timm takes seconds."""

    def ask() -> Model:
        command = [sys.executable, "-P", "-m", _TIMM_MODELS, name]
        if (answer := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise InputError(answer.stderr.strip().rpartition("\n")[2])
        return msgspec.json.decode(answer.stdout, type=Model)

    return cached(_TIMM_MODELS, Model, (name, version("timm")), ask)
