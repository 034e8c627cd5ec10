"""Which column is which: by the user's word, then by names and values. Manifests and predictions share this."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from harness.errors import InputError, one_of, unknown_name
from harness.tables.frames import Frame
from harness.tables.table import Table, header_key, read_table
from harness.text import quoted

Columns = str | Mapping[str, str] | None  # as in "path=image_id,label=dx"
Cells = Sequence[str]

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "unknown"}


class NoSuchColumnError(InputError):
    """`--columns` names a column that the table does not have."""


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_missing_id(cell: str) -> bool:
    """`none` and `-` can name a class, but no patient."""
    return is_missing(cell) or cell.lower() in ("none", "-")


def chosen_columns(columns: Columns) -> dict[str, str]:
    """Role → header. An empty header says that no column has the role."""
    if not isinstance(columns, str):
        return {role: str(header or "") for role, header in (columns or {}).items()}
    pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+\s*=)", columns) if pair.strip()]
    chosen = {role.strip().lower(): header.strip() for role, _, header in pairs}
    if not all(sign for _, sign, _ in pairs) or len(chosen) < len(pairs):
        raise InputError(f"--columns takes each ROLE=NAME once, as in label=dx,patient=lesion_id; not {columns!r}.")
    return chosen


@dataclass
class Roles:
    """Moves a table's columns from `others` to `columns` as their roles become known."""

    table: Table
    names: Mapping[str, Sequence[str]]  # role → its other names, in ranks; a rank is names with spaces between
    chosen: dict[str, str]
    spread: dict[str, list[str]] = field(default_factory=dict)  # roles that several columns hold together

    @classmethod
    def read(cls, source: Path | Frame, names: Mapping[str, Sequence[str]], columns: Columns = None) -> "Roles":
        chosen = chosen_columns(columns)
        for role in chosen:
            one_of("role", role, names)
        synonyms = {role: [*" ".join(ranks).split(), chosen.get(role) or role] for role, ranks in names.items()}
        roles = cls(read_table(source, synonyms), names, chosen)
        found = {role: roles._meant(header) for role, header in chosen.items() if header}
        for role, headers in found.items():
            if len(headers) == 1:
                roles.take(role, headers[0])
            elif role == "label":
                roles.spread[role] = headers
            else:
                raise InputError(f"--columns: only the label can be spread over several columns, not the {role}.")
        return roles

    def take(self, role: str, header: str) -> None:
        """One column may have two roles, as an id that names both the file and the patient."""
        table = self.table
        holder = next((other for other, held in table.headers.items() if held == header), "")
        table.columns[role] = table.columns[holder] if holder else table.others.pop(header)
        table.headers[role] = header

    def release(self, role: str) -> None:
        self.table.others[self.table.headers.pop(role)] = self.table.columns.pop(role)

    def is_open(self, role: str) -> bool:
        return role not in self.chosen and role not in self.table.columns and role not in self.spread

    def by_name(self, role: str, fits: Callable[[Cells], bool] = lambda _: True, *, trusted: bool = True) -> None:
        """Take the best-named column whose values fit. The role's own name needs no fit if it is `trusted`."""
        if not self.is_open(role):
            return
        others = self.table.others
        for rank in (role, *self.names[role]):
            keys = set(map(header_key, rank.split()))
            named = [header for header in others if header_key(header) in keys]
            if found := [header for header in named if (trusted and rank == role) or fits(others[header])]:
                if rivals := [header for header in found if others[header] != others[found[0]]]:
                    problem = f"the columns {found[0]!r} and {rivals[0]!r} both give {role!r}, and they differ."
                    raise self.refusal(problem, **{role: found[0]})
                self.take(role, found[0])
                return

    def fitting(self, fits: Callable[[Cells], bool]) -> list[str]:
        return [header for header, cells in self.table.others.items() if fits(cells)]

    def refuse_misspelt(self, role: str, spellings: Sequence[str], spare: Sequence[str] = ()) -> None:
        """Without an optional column there would still be numbers, but other ones."""
        if not self.is_open(role):
            return
        for header, cells in self.table.others.items():
            key = header_key(header)
            near = [word for word in get_close_matches(key, spellings, cutoff=0.8) if abs(len(key) - len(word)) <= 1]
            if near and key not in spellings and key[0] == role[0] and header not in spare and any(cells):
                problem = f"is the column {header!r} meant as {role!r}? If no column is, write {role}= alone."
                raise self.refusal(problem, **{role: header})

    def lacking(self, **guesses: str) -> InputError:
        found = quoted([*self.table.headers.values(), *self.table.others], 20)
        return self.refusal(f"no {' or '.join(map(repr, guesses))} column among {found}.", **guesses)

    def refusal(self, problem: str, **guesses: str) -> InputError:
        return InputError(f"{self.table.source}: {problem} Say which column is which, as in {self.option(**guesses)}")

    def option(self, **guesses: str) -> str:
        """The option that would settle it, ready for a shell."""
        kept = {role: header for role, header in self._taken().items() if header not in guesses.values()}
        absent = {role: "" for role, header in self.chosen.items() if not header}
        return "--columns " + shlex.quote(self._listed(absent | kept | guesses, ","))

    def note(self) -> str:
        return f"Columns: {self._listed(self._taken(), ', ')}."

    def _taken(self) -> dict[str, str]:
        return self.table.headers | {role: "+".join(headers) for role, headers in self.spread.items()}

    def _listed(self, headers: Mapping[str, str], separator: str) -> str:
        return separator.join(f"{role}={headers[role]}" for role in self.names if role in headers)

    def _meant(self, typed: str) -> list[str]:
        headers = self.table.others
        if typed in headers:
            return [typed]
        if "+" in typed.strip("+"):
            return [header for part in typed.split("+") for header in self._meant(part.strip())]
        if len(alike := [header for header in headers if header_key(header) == header_key(typed)]) != 1:
            raise NoSuchColumnError(f"{self.table.source}: {unknown_name('column', typed, headers)}")
        return alike
