"""The command that repeats a job. It holds placeholders for local paths, since results are sent around."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from harness.data import phantom
from harness.data.known import KNOWN
from harness.data.tree import portable
from harness.plan.options import RunOptions
from harness.results.records import Run
from harness.study.load import StudyFolder
from harness.tables.roles import chosen_columns


def repeating_command(found: StudyFolder, options: RunOptions, record: Run, variant: str | None) -> str:
    """`variant` is as declared, without a sweep's value."""
    flags: dict[str, object] = {
        "task": record.task,
        "variant": variant,
        "positive": options.positive,
        "columns": _columns(options),
        "profile": record.profile,
        "protocol": record.protocol,
        "weights": record.weights,
        "seeds": record.seeds,
        **{name: value for name, value in record.overrides.items() if name != "frozen"},
    }
    pairs = [
        *(("data", _placeholder(data)) for data in options.data),
        *(("external", _placeholder(data)) for data in options.external if record.external),
        *flags.items(),
    ]
    study = record.study if found.bundled else f"PATH/{found.folder.name}"
    frozen = ["--frozen"] if options.frozen else []
    return shlex.join(["harness", "run", study, *_model_words(record.model, options), *_words(pairs), *frozen])


def audit_command(options: RunOptions, backbone: str) -> str:
    flags = {"positive": options.positive, "split": options.split, "columns": _columns(options)}
    model = f"PATH/{backbone}" if ".py:" in backbone else backbone
    return shlex.join(["harness", "audit", _placeholder(options.data[0]), "--backbone", model, *_words(flags.items())])


def _words(flags: Iterable[tuple[str, object]]) -> list[str]:
    return [word for key, value in flags if value is not None for word in (f"--{key.replace('_', '-')}", str(value))]


def _columns(options: RunOptions) -> str | None:
    return ",".join(f"{role}={header}" for role, header in chosen_columns(options.columns).items()) or None


def _model_words(model: str, options: RunOptions) -> list[str]:
    if ".py:" not in model:
        return ["-m", model]
    # A study finds its own files, and may key their recipes by the name that it gives them.
    return ["-m", f"PATH/{model}"] if options.models else []


def _placeholder(data: str | Path) -> str:
    """The last part of what was typed. The phantom and registered data sets need no path."""
    name = str(data)
    if name == phantom.NAME or (name in KNOWN and not Path(name).exists()):
        return name
    return f"PATH/{portable(Path(os.path.abspath(Path(name).expanduser())).name)}"  # noqa: PTH100 (a link keeps its name)
