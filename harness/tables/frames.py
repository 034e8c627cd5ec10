"""Columns that are not text: arrays, data frames and Parquet, as the cells that a CSV file of them would hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any, Protocol

from harness.errors import InputError

PARQUET_MARK = b"PAR1\x15"


class Frame(Protocol):
    """A mapping of columns, or a data frame of pandas, polars or Arrow."""

    def __getitem__(self, name: Any, /) -> Any: ...


def frame_columns(frame: Any, source: str) -> dict[str, list[str]]:
    if hasattr(frame, "reset_index") and any(frame.index.names):
        frame = frame.reset_index(level=[name for name in frame.index.names if name and name not in frame])
    if not hasattr(frame, "keys") and not hasattr(frame, "columns"):
        raise InputError("Give a file, a data frame or a mapping of columns, such as {'label': ..., 'score': ...}.")
    names = list(frame.keys() if hasattr(frame, "keys") else getattr(frame, "column_names", frame.columns))
    if len(set(names)) < len(names):
        raise InputError(f"{source} has two columns of one name.")
    _refuse_other_orders({name: frame[name] for name in names}, source)
    columns = dict(column for name in names for column in _spread(str(name).strip(), _plain(frame[name]), source))
    if len(lengths := {len(cells) for cells in columns.values()}) > 1:
        found = ", ".join(f"{name} {len(cells):,}" for name, cells in columns.items())
        raise InputError(f"{source} has columns of different lengths: {found}.")
    if not any(lengths):
        raise InputError(f"{source} is empty.")
    return columns


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    """What goes wrong in the block is taken for damage in the file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, IndexError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error


def cell_text(value: object) -> str:
    if isinstance(value, list):
        return "|".join(map(cell_text, value))
    text = str(value).strip()
    return "" if not isinstance(value, str) and text in ("None", "nan", "<NA>", "NaT") else text


def _refuse_other_orders(columns: dict[Any, Any], source: str) -> None:
    """pandas would pair such series by their index, and NumPy by position. Either may be meant."""
    indexes = {name: values.index for name, values in columns.items() if hasattr(values, "reindex")}
    for (one, first), (other, second) in combinations(indexes.items(), 2):
        if not first.equals(second) and set(first) == set(second):
            raise InputError(
                f"{source}: {one!r} and {other!r} have the same index in different orders. "
                "Put them in one DataFrame to pair them by index, or give arrays to pair them by position."
            )


def _plain(values: Any) -> Any:
    """Python's own numbers and lists, from those of any array library."""
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values) if isinstance(values, tuple | range) else values


def _spread(name: str, values: Any, source: str) -> Iterator[tuple[str, list[str]]]:
    """A column of vectors, as `predict_proba` gives, becomes NAME_0, NAME_1 and so on."""
    if not isinstance(values, list):
        raise InputError(f"{source}: {name!r} must hold one value an image, as a list or an array does.")
    values = [value if isinstance(value, str | float | int) else _plain(value) for value in values]
    widths = {len(value) if isinstance(value, list) else 0 for value in values}
    if len(widths) == 1 and max(widths) > 1 and not isinstance(values[0][0], str):
        for number, column in enumerate(zip(*values, strict=True)):
            yield f"{name}_{number}", list(map(cell_text, column))
    else:
        yield name, list(map(cell_text, values))
