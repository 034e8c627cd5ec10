"""`harness check` as a function: find the claims, and judge them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.audit.claims.claim import Claim, Finding
from harness.audit.claims.judge import check_claims
from harness.audit.claims.read import ClaimsTable, read_claims_table
from harness.audit.documents.read import SUFFIXES
from harness.errors import InputError, unknown_name
from harness.study.load import bundled_studies
from harness.tables.display import Tabular
from harness.text import some

CLAIMS_FILE = "claims.csv"


@dataclass(frozen=True)
class Audit(Tabular):
    """One paper or table, with a finding for each of its claims."""

    name: str
    table: ClaimsTable
    findings: list[Finding]

    @staticmethod
    def of(name: str, table: ClaimsTable, strict: bool = False) -> "Audit":
        return Audit(name, table, check_claims(table.claims, strict))

    @property
    def pairs(self) -> list[tuple[Claim, Finding]]:
        return list(zip(self.table.claims, self.findings, strict=True))


def check(source: str | Path, *, strict: bool = False, defaults: Mapping[str, str] | None = None) -> Audit:
    """Judge a paper, a claims file, or a study by name or folder. `defaults` fill empty cells, by column."""
    return Audit.of(str(source), read_claims_table(_claims_file(source), defaults), strict)


def check_all(*, strict: bool = False) -> list[Audit]:
    """Judge every bundled study that has claims."""
    names = [name for name, found in bundled_studies().items() if (found.folder / CLAIMS_FILE).is_file()]
    return [check(name, strict=strict) for name in names]


def sources_in(source: str, output: Path | None = None) -> tuple[list[str], list[str]]:
    """The papers in and below a folder, without our own `output`, and a note on its other files.

    A study, or anything else, stands for itself.
    """
    folder = Path(source)
    is_study = source in bundled_studies() or any((folder / name).is_file() for name in (CLAIMS_FILE, "study.toml"))
    if is_study or not folder.is_dir():
        return [source], []
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    files = [path for path in files if not (output and path.resolve() == output.resolve())]
    shown = [path for path in files if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)]
    if not (papers := [str(path) for path in shown if path.suffix.lower() in SUFFIXES]):
        raise InputError(f"{source} has no {CLAIMS_FILE} and no paper ({', '.join(SUFFIXES)}).")
    others = [str(path.relative_to(folder)) for path in shown if path.suffix.lower() not in SUFFIXES]
    note = f"In {source}, these are in no format of a paper and were not read: {some(others, 8)}."
    return papers, [note] if others else []


def _claims_file(source: str | Path) -> Path:
    path = Path(source)
    if path.exists() and not path.is_dir() and path.name != "study.toml":
        return path
    if isinstance(source, str) and source in bundled_studies():
        path = bundled_studies()[source].folder
    elif not path.exists():
        if path.suffix:
            raise InputError(f"There is no file {source}.")
        raise unknown_name("file or study", str(source), bundled_studies())
    claims = (path if path.is_dir() else path.parent) / CLAIMS_FILE
    if not claims.is_file():
        raise InputError(f"{source} has no {CLAIMS_FILE}, so there is nothing to check.")
    return claims
