"""What a run may be asked for. Python and the command line share these checks."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from harness.errors import InputError, as_list, one_of
from harness.paths import DEFAULT_OUT
from harness.study.schema import Precision, Profile, Protocol, Split, Weights

_CHOICES = {"profile": Profile, "protocol": Protocol, "precision": Precision}
_WEIGHTS = ("imagenet", "none")
_RANGES = {
    "threads": (1, 1000),
    "seeds": (1, 1000),
    "jobs": (1, 1000),
    "epochs": (0, None),
    "size": (16, 2048),
    "batch_size": (1, None),
}
_SLURM_RANGES = {"minutes": (3, None), "gpus": (0, 1), "cpus": (1, None), "memory_gb": (1, None)}
_FLAGS = {"jobs": "-j", "minutes": "--time", "memory_gb": "--memory"}


@dataclass(frozen=True, kw_only=True)
class Slurm:
    partition: str | None = None
    minutes: int = 240
    gpus: int = 0
    cpus: int = 4
    memory_gb: int | None = None

    def __post_init__(self) -> None:
        vars(self).update(_counts(self, _SLURM_RANGES))


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of `harness run`. What is left out comes from the study. One name or path may stand for a list."""

    models: Sequence[str] = ()  # functions that build a network may stand here too, alone or by name in a dict
    data: Sequence[str | Path] = ()
    external: Sequence[str | Path] = ()
    positive: str | None = None
    task: str | None = None
    variants: Sequence[str] = ()
    profile: Profile = "quick"
    protocol: Protocol | None = None
    split: str | None = None
    seeds: int | None = None
    epochs: int | None = None
    size: int | None = None
    batch_size: int | None = None
    weights: Weights | None = None
    precision: Precision | None = None
    by: Sequence[str] = ()
    images: bool = False
    keep_models: bool = False
    out: Path = DEFAULT_OUT
    jobs: int | None = None
    device: str = "auto"
    slurm: Slurm | None = None
    dry_run: bool = False
    force: bool = False
    frozen: bool = False
    columns: str | Mapping[str, str] | None = None  # of a manifest, as in "path=image_id,label=dx"
    threads: int | None = None
    builders: Mapping[str, Callable[..., Any]] = field(default_factory=dict, repr=False)  # those among `models`

    def __post_init__(self) -> None:
        if self.split is not None:
            Split(kind=str(self.split))
        is_word = self.weights is not None and str(self.weights).isalpha()  # tags and files have digits or dots
        if is_word and get_close_matches(str(self.weights).lower(), _WEIGHTS):
            one_of("weights", self.weights, _WEIGHTS)
        models, builders = _named(self.models)
        vars(self).update(models=models, builders={**self.builders, **builders})
        for name, kind in _CHOICES.items():
            if getattr(self, name) is not None or name == "profile":
                one_of(name, getattr(self, name), get_args(kind))
        for name in ("images", "keep_models", "dry_run", "force", "frozen"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if not isinstance(self.slurm, Slurm | None):
            raise InputError(f"slurm must be Slurm(...) or None, not {self.slurm!r}.")
        vars(self).update(
            _counts(self, _RANGES),
            **{name: as_list(getattr(self, name)) for name in ("data", "external")},
            **{name: tuple(map(str, as_list(getattr(self, name)))) for name in ("variants", "by")},
            positive=None if self.positive is None else str(self.positive),
            weights=None if self.weights is None else str(self.weights),
            device=str(self.device),
            out=Path(self.out).expanduser(),
        )

    @property
    def usual_precision(self) -> Precision:
        return "fp32" if self.profile == "paper" else "auto"


def _named(models: Any) -> tuple[tuple[str, ...], dict[str, Callable[..., Any]]]:
    """Every model's name, and the functions among them."""
    from harness.study.objects import PYTHON, name_of  # slow to import, and `--help` needs this module

    names = []
    builders: dict[str, Callable[..., Any]] = {}
    for each in [models] if callable(models) or isinstance(models, Mapping) else as_list(models):
        if not (callable(each) or isinstance(each, Mapping)):
            names.append(str(each))
            continue
        for name, function in each.items() if isinstance(each, Mapping) else [(name_of(each), each)]:
            if not callable(function) or (hasattr(function, "state_dict") and not isinstance(function, type)):
                raise InputError(f"For {name}, give a function that builds the network: each seed needs a new one.")
            if builders.setdefault(f"{PYTHON}{name}", function) is not function:
                raise InputError(f"Two models are called {name}. Name them in a dict, as in models={{'a': f, 'b': g}}.")
            names.append(f"{PYTHON}{name}")
    return tuple(names), builders


def _counts(options: object, ranges: dict[str, tuple[int, Any]]) -> dict[str, int]:
    given = {name: value for name in ranges if (value := getattr(options, name)) is not None}
    for name, value in given.items():
        least, most = ranges[name]
        whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if not whole or not least <= value <= (most or value):
            span = f"between {least} and {most}" if most else f"of {least} or more"
            flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            raise InputError(f"{flag} must be a whole number {span}, not {value!r}.")
    return {name: int(value) for name, value in given.items()}
