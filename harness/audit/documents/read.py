"""A file or pasted text to a `Document`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.audit.documents.model import Document
from harness.audit.documents.sheets import has_id_column, read_sheet, read_workbook
from harness.errors import InputError
from harness.files import decode

MAX_BYTES = 100 * 2**20
MAX_CHARACTERS = 20_000_000  # of plain text

SUFFIXES = (".pdf", ".html", ".htm", ".xhtml", ".xml", ".nxml", ".tex", ".docx", ".md", ".txt", ".csv", ".tsv", ".xlsx")


def read_document(path: Path) -> Document:
    with _refusing(str(path)), path.open("rb") as file:
        if path.stat().st_size > MAX_BYTES or len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES // 2**20} MiB")
        return _read(content, path)


def read_text(text: str, name: str) -> Document:
    with _refusing(name):
        return _text(text, name)


@contextmanager
def _refusing(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from error
    except RecursionError as error:
        raise InputError(f"{source} cannot be read: it is nested too deeply.") from error
    except InputError as error:
        raise InputError(f"{source} cannot be read: {str(error).rstrip('.')}.") from error


def _text(text: str, name: str, is_csv: bool = False) -> Document:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"it is over the limit of {MAX_CHARACTERS:,} characters")
    if is_csv or has_id_column(text):
        return read_sheet(text, name)
    from harness.audit.documents.pasted import read_pasted

    return read_pasted(text, name)


def _read(content: bytes, path: Path) -> Document:
    """The parsers are imported only when needed, which keeps the command quick."""
    suffix, name = path.suffix.lower(), path.name
    if suffix == ".pdf" or content.startswith(b"%PDF-"):
        from harness.audit.documents.pdf.read import read_pdf

        return read_pdf(content, name)
    if suffix == ".docx":
        from harness.audit.documents.word import read_docx

        return read_docx(content, name)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(content, name)
    if suffix in (".doc", ".xls", ".odt", ".ods", ".rtf"):
        raise InputError(f"{suffix} files are not supported. Save it as docx, xlsx or PDF")
    if suffix == ".csv":
        return _text(decode(content, "it")[0], name, is_csv=True)
    from harness.audit.documents import latex, markup

    if suffix in (".xml", ".nxml"):
        return markup.read_jats(content, name)
    text = decode(content, "it")[0]
    if suffix in (".html", ".htm", ".xhtml"):
        return markup.read_html(text, name)
    if suffix == ".tex" and any(command in text for command in ("\\begin{document}", "\\section", "\\input")):
        return latex.read_latex(text, name, path.parent)
    return _text(text, name)
