"""Finding and reading studies. This reads TOML only and runs none of a study's code."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.inspect import DictType, LiteralType, StructType, Type, UnionType, VarTupleType, type_info

from harness.errors import InputError, unknown_name
from harness.files import decode
from harness.paths import bundled_root
from harness.study.schema import Changes, Model, Section, Study

T = TypeVar("T", bound=Section)


@dataclass(frozen=True)
class StudyFolder:
    folder: Path
    study: Study

    @property
    def bundled(self) -> bool:
        return self.folder in bundled_folders()


@dataclass(frozen=True)
class FoundModel:
    name: str
    folder: Path  # what `model.builder` is relative to
    model: Model


def read_study(folder: Path) -> StudyFolder:
    path = folder / "study.toml"
    try:
        study = convert(tomllib.loads(decode(path.read_bytes(), "It")[0]), Study)
    except (OSError, tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from error
    folder = folder.resolve()
    return StudyFolder(folder, msgspec.structs.replace(study, name=study.name or folder.name))


@cache
def bundled_folders() -> tuple[Path, ...]:
    root = bundled_root()
    return tuple(
        path.parent for pattern in ("baselines", "proposed/*") for path in sorted(root.glob(f"{pattern}/study.toml"))
    )


@cache
def bundled_studies() -> Mapping[str, StudyFolder]:
    return {found.study.name: found for found in map(read_study, bundled_folders())}


@cache
def bundled_models() -> Mapping[str, FoundModel]:
    models: dict[str, FoundModel] = {}
    for found in bundled_studies().values():
        for name, model in found.study.models.items():
            if name in models:
                raise InputError(f"The model {name!r} is declared in both {models[name].folder} and {found.folder}.")
            models[name] = FoundModel(name, found.folder, model)
    return models


def find_study(name_or_folder: str | Path) -> StudyFolder:
    """A bundled study by its name, or a study's folder or file. Write `./NAME` for a folder with a bundled name."""
    if isinstance(name_or_folder, str) and name_or_folder in bundled_studies():
        return bundled_studies()[name_or_folder]
    path = Path(name_or_folder)
    if path.name == "study.toml":
        return read_study(path.parent)
    if (path / "study.toml").exists():
        return read_study(path)
    if path.exists():
        raise InputError(
            f"{path} is no study: that is a folder with a study.toml. Give images with --data PATH "
            "and a model with -m FILE.py:FUNCTION, or start a study with `harness new DIR`."
        )
    if name_or_folder in bundled_models():
        raise InputError(f"{name_or_folder} is a model, not a study. Run it with `-m {name_or_folder}`.")
    raise unknown_name("study or folder", str(name_or_folder), bundled_studies())


def changed(table: T, *layers: Changes) -> T:
    """`table` with each layer of changes laid over it in turn, and checked. An empty inner table clears its keys."""
    merged = msgspec.to_builtins(table)
    for layer in layers:
        for key, value in layer.items():
            nested = value and isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if nested else value
    return convert(merged, type(table))


def convert(raw: Mapping[str, Any], kind: type[T]) -> T:
    _refuse_typos(raw, type_info(kind), "")
    try:
        return msgspec.convert(raw, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from error


def _refuse_typos(raw: object, info: Type, place: str) -> None:
    """msgspec would refuse these too, but without the nearest valid word."""
    match info, raw:
        case UnionType(types=options), _:
            for option in options:
                _refuse_typos(raw, option, place)
        case StructType(fields=fields), dict():
            known = {field.name: field.type for field in fields}
            for key, value in raw.items():
                if key not in known:
                    raise unknown_name(f"key in [{place}]:" if place else "key", key, known)
                _refuse_typos(value, known[key], f"{place}.{key}".lstrip("."))
        case DictType(value_type=inner), dict():
            for key, value in raw.items():
                _refuse_typos(value, inner, f"{place}.{key}")
        case VarTupleType(item_type=inner), list():
            for value in raw:
                _refuse_typos(value, inner, place)
        case LiteralType(values=values), str() if raw not in values:
            raise unknown_name(f"value of {place}:", str(raw), map(str, values))


def declared_model(study: Study | None, name: str) -> Model | None:
    if study and name in study.models:
        return study.models[name]
    return bundled_models()[name].model if name in bundled_models() else None
