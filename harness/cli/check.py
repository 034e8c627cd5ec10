"""`harness check`: can these printed figures be true?"""

import shutil
import sys
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.output import Output
from harness.errors import InputError
from harness.files import PAGE_MARK, decode
from harness.metrics import CHECKED
from harness.text import printable

if TYPE_CHECKING:
    from harness.audit.claims.audit import Audit

_PASTED = "pasted table"
_OTHER_FLAGS = {"sensitivity": ["--recall"], "ppv": ["--precision"]}


def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PAPER | FOLDER | - | STUDY]...", help="Papers or tables; - reads a pasted one."),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Check every bundled paper.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Allow plain rounding and the stated reading only.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print text and questions for a review.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page that works offline.")] = None,
    positives: Annotated[str | None, typer.Option(metavar="N", help="Positive test images.")] = None,
    negatives: Annotated[str | None, typer.Option(metavar="N", help="Negative test images.")] = None,
    total: Annotated[str | None, typer.Option(metavar="N", help="Test images of all classes.")] = None,
    classes: Annotated[str | None, typer.Option(metavar="N", help="The number of classes.")] = None,
    class_sizes: Annotated[str | None, typer.Option(metavar="N/N/N", help="Test images of each class.")] = None,
    set_sizes: Annotated[
        str | None, typer.Option(metavar="N/N", help="Of a mean over folds: the whole set's positives and negatives.")
    ] = None,
    kind: Annotated[str | None, typer.Option(help="single, macro, weighted or mean.")] = None,
    folds: Annotated[str | None, typer.Option(metavar="N", help="The folds or runs of a mean.")] = None,
    unit: Annotated[str | None, typer.Option(help="percent or fraction; otherwise over 1 is a percentage.")] = None,
    own_prevalence: Annotated[
        bool, typer.Option("--own-prevalence", help="PPV and NPV are the test set's, not for an assumed prevalence.")
    ] = False,
    **printed: str | None,
) -> None:
    """Can these printed figures be true? Exit status 1 if any claim is impossible.

    Give papers (PDF, HTML, JATS, LaTeX, docx or text), a folder of them, a table, a study, or one claim's figures as
    options. With a paper or table, the test size, --kind, --folds and --unit apply to rows that give none.
    """
    from harness.audit.claims.audit import sources_in
    from harness.report import check_text

    if as_json and markdown:
        raise InputError("Choose one of --json and --markdown.")
    found = [sources_in(source, html) for source in sources or ()]
    files = list(dict.fromkeys(paper for papers, _ in found for paper in papers))
    page = Output(html, PAGE_MARK, files)
    defaults = _given(positives=positives, negatives=negatives, total=total, classes=classes, class_sizes=class_sizes)
    defaults |= _given(set_sizes=set_sizes, kind=kind, folds=folds, unit=unit)
    if own_prevalence:
        defaults["own_prevalence"] = "yes"
    audits = _audits(files, every, _given(**printed), defaults, strict)
    # JSON gives notes with a file's first claim, so these go to a file that has one.
    noted = next((audit for audit in reversed(audits) if audit.findings), audits[-1])
    noted.table.notes.extend(note for _, notes in found for note in notes)
    for audit in audits:
        if as_json or markdown or not check_text.is_summed_up(audit):
            for note in audit.table.notes:
                typer.echo(f"Note: {printable(note)}", err=True)
        if audit.name == _PASTED and not check_text.is_summed_up(audit):
            typer.echo(check_text.echo(audit), err=as_json or markdown)
    if html:
        from harness.report.check_page import check_page

        options = [f"--{name.replace('_', '-')} {value}".removesuffix(" yes") for name, value in defaults.items()]
        page.write(check_page(audits, [*options, "--strict"] if strict else options))
    if as_json:
        typer.echo(check_text.as_json(audits))
    elif markdown:
        typer.echo(check_text.as_markdown(audits, strict))
    else:
        typer.echo(check_text.as_text(audits, max(60, min(120, shutil.get_terminal_size((120, 0)).columns))))
    if any(finding.verdict == "impossible" for audit in audits for finding in audit.findings):
        raise typer.Exit(1)
    raise typer.Exit(0 if all(audit.findings for audit in audits) else 2)


def _option(name: str) -> Parameter:
    """Text, not a number: 0.90 and 0.9 are different claims."""
    shown = ("FIGURE", "As printed: 0.90 or 90.0%.") if name in CHECKED else ("N", "A printed count.")
    option = typer.Option(f"--{name.replace('_', '-')}", *_OTHER_FLAGS.get(name, ()), metavar=shown[0], help=shown[1])
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option])


_PRINTED = [_option(name) for name in (*CHECKED, "tp", "fp", "fn", "tn")]
command.__signature__ = Signature([*list(signature(command).parameters.values())[:-1], *_PRINTED])  # type: ignore[attr-defined]


def _given(**options: str | None) -> dict[str, str]:
    return {name: value for name, value in options.items() if value is not None}


def _audits(
    sources: list[str], every: bool, figures: dict[str, str], defaults: dict[str, str], strict: bool
) -> list["Audit"]:
    """Among several files, one that cannot be read gives an audit without claims, whose note says why."""
    from harness.audit.claims.audit import Audit, check, check_all
    from harness.audit.claims.read import ClaimsTable, make_claim

    if bool(sources) + every + bool(figures) != 1:
        raise InputError(
            "Give one of: papers or files, - for a pasted table, a study, --all, or figures such as --accuracy 0.97."
        )
    if every:
        if defaults:
            raise InputError("--all checks the papers as they are printed; it takes no test size, kind or unit.")
        return check_all(strict=strict)
    if figures:
        return [Audit.of("command line", ClaimsTable([make_claim(**figures, **defaults)], {}, []), strict)]
    audits = []
    for source in sources:
        try:
            audit = _pasted(defaults, strict) if source == "-" else check(source, strict=strict, defaults=defaults)
        except InputError as error:
            if len(sources) == 1:
                raise
            audit = Audit(source, ClaimsTable([], {}, str(error).splitlines()), [])
        audits.append(audit)
    return audits


def _pasted(defaults: dict[str, str], strict: bool) -> "Audit":
    from harness.audit.claims.audit import Audit
    from harness.audit.claims.read import parse_claims
    from harness.tables.formats import MAX_BYTES

    if sys.stdin.isatty():
        typer.echo("Paste the table with its header row, then press Ctrl-D on a new line.", err=True)
    if len(content := sys.stdin.buffer.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise InputError(f"The {_PASTED} is over the limit of {MAX_BYTES // 2**20} MiB.")
    text, notes = decode(content, _PASTED)
    table = parse_claims(text, _PASTED, defaults)
    table.notes.extend(notes)
    return Audit.of(_PASTED, table, strict)
