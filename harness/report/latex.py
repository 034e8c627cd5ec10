"""Tables and their methods as LaTeX. What does not fit at 8 pt goes into a further block or float."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.metrics import metric_title
from harness.report import captions, methods, words
from harness.report.headlines import answer_word
from harness.report.latex_text import CYRILLIC_FONT, USES_CYRILLIC, breakable, latex_text
from harness.scoring.answers import QUESTIONS
from harness.scoring.leaderboard.records import Report
from harness.scoring.leaderboard.table import Table, whole_board
from harness.stats.intervals import Estimate
from harness.stats.paired import Difference
from harness.text import UNDEFINED, counted, number, p_text

MARK = "% Written by imaging-harness."
# In points. The narrowest usual lines: a column of a two-column article, and the text of a one-column one.
_LINE = {1: 229, 2: 345}
_FIGURE, _SIGNED_FIGURE, _DIFFERENCE, _P_VALUE = 53, 68, 74, 36
_LEAST_NAME, _LETTER = 66, 4.4
_LINES_A_FLOAT, _HEAD_LINES = 40, 2


class Column(NamedTuple):
    head: str
    width: int
    cells: list[str]
    stays_beside: bool = False  # the column before it, as a difference does beside its figure


def table_latex(table: Table, name: str, columns: int) -> str:
    return _file(_floats(table, _figures(table), captions.caption(table), name, columns))


def subgroups_latex(table: Table, name: str, columns: int) -> str:
    return _file(_subgroups(table, name, columns))


def methods_latex(table: Table) -> str:
    return _file([_prose(captions.table_methods(table))])


def as_latex(report: Report) -> str:
    """The user's own boards. The bundled ones are no part of their paper."""
    boards, parts = report.own_boards, []
    for view in report.papers:
        if view.summary and (report.is_checkout or not view.summary.bundled) and any(map(boards.count, view.boards)):
            answers = (
                rf"\emph{{{latex_text(QUESTIONS[key])}}} {latex_text(f'{answer_word(one).capitalize()}. {one.reason}')}"
                for key, one in view.summary.answers.items()
            )
            parts.append("\n".join([_paragraph(latex_text(view.name), view.summary.headline), *answers]))
    for board in boards:
        if (table := whole_board(board)).rows:
            parts += _floats(table, _figures(table), captions.caption(table), board.id, 2)
            parts += _subgroups(table, board.id, 2)
            text = " ".join([methods.methods_of(board), *captions.verdicts(board)])
            parts.append(_paragraph(rf"Methods of Table~\ref{{tab:{board.id}}}", text))
    if not parts:
        return _file(["% No row has finished yet."])
    return _file([*parts, _paragraph("Intervals", methods.intervals(boards))])


def _file(parts: Sequence[str]) -> str:
    body = "\n\n".join(parts)
    font = f"{CYRILLIC_FONT}\n" if USES_CYRILLIC in body else ""
    return f"{MARK} Needs \\usepackage{{booktabs}}.\n{font}{body}\n"


def _paragraph(title: str, text: str) -> str:
    return rf"\paragraph*{{{title}.}} {_prose(text)}"


def _prose(text: str) -> str:
    """Names of models and weights cannot be hyphenated, and would stand out into the margin."""
    return rf"{{\emergencystretch=4em {latex_text(text)}\par}}"


def _stack(*lines: str) -> str:
    return r"\stack{" + r"\\".join(lines) + "}"


def _signed(text: str) -> str:
    return text.replace("-", "$-$").replace("+", "$+$")


def _estimate(one: Estimate, best: bool = False) -> str:
    value = _signed(number(one.value))
    return _stack(rf"\textbf{{{value}}}" if best else value, _signed(words.interval(one)).replace("–", "--"))


def _figures(table: Table) -> list[Column]:
    found = []
    for metric in table.metrics:
        figures = [(one.row.metrics[metric], metric in one.best) for one in table.rows]
        if table.floor:
            figures.append((table.floor[metric], False))
        width = _SIGNED_FIGURE if any((one.low or 0) < 0 for one, _ in figures) else _FIGURE
        found.append(Column(metric_title(metric, capital=True), width, [_estimate(*cell) for cell in figures]))
    if table.against:
        pairs = [_difference(one.difference, one is table.against) for one in table.rows]
        if table.floor:
            pairs.append(("", ""))
        found[1:1] = [
            Column(rf"$\Delta$ {found[0].head}", _DIFFERENCE, [size for size, _ in pairs], stays_beside=True),
            Column("$p$", _P_VALUE, [chance for _, chance in pairs], stays_beside=True),
        ]
    return found


def _difference(one: Difference | None, is_reference: bool) -> tuple[str, str]:
    if one is None:
        return "reference" if is_reference else UNDEFINED, ""
    value, low, high = (_signed(number(each, "+")) for each in (one.value, one.low, one.high))
    return _stack(value, f"{low} to {high}"), p_text(one.p_value).replace("< ", "$<$")


def _subgroups(table: Table, name: str, columns: int) -> list[str]:
    metric = table.metrics[0]
    each = [{(part.column, part.value): part for part in one.row.subgroups} for one in table.rows]
    found = []
    for key, part in {key: part for parts in each for key, part in parts.items()}.items():
        cells = [_estimate(parts[key].metrics[metric]) if key in parts else "" for parts in each]
        head = rf"{breakable(f'{part.column}: {part.value}')}\\{counted(part.images, table.board.unit)}"
        found.append(Column(rf"\parbox[t]{{{_SIGNED_FIGURE - 8}pt}}{{\centering {head}}}", _SIGNED_FIGURE, cells))
    caption = f"{table.board.test}: {metric_title(metric)} by subgroup, with 95% intervals."
    return _floats(table, found, caption, f"{name}-subgroups", columns) if found else []


def _blocks(found: Sequence[Column], line: float) -> Iterator[list[Column]]:
    block: list[Column] = []
    for column in found:
        fits = sum(one.width for one in (*block, column)) <= line - _LEAST_NAME
        if block and not fits and not column.stays_beside:
            yield block
            block = []
        block.append(column)
    yield block


def _floats(table: Table, found: Sequence[Column], caption: str, name: str, columns: int) -> list[str]:
    names = [(captions.label(one), captions.distinction(one, table)) for one in table.rows]
    if len(found[0].cells) > len(names):
        names.append(("Shortcut floor", "border only"))
    longest = _LETTER * max(len(text) for pair in [*names, ("Model ", "")] for text in pair)
    floats: list[list[str]] = [[]]
    room = _LINES_A_FLOAT
    for block in _blocks(found, _LINE[columns]):
        # The name takes what the figures leave of the real line, up to its own length.
        figures = sum(one.width for one in block)
        width = rf"\ifdim\linewidth>{figures + longest:.0f}pt {longest:.0f}pt\else\dimexpr\linewidth-{figures}pt\fi"
        letters = max(int((_LINE[columns] - figures) / _LETTER) - 2, 1)
        lines: list[str] = []
        room -= _HEAD_LINES
        for i, (label, note) in enumerate(names):
            height = max(2, math.ceil(len(label) / letters) + math.ceil(len(note) / letters))
            if room < height:
                if lines:
                    floats[-1].append(_tabular(block, width, lines))
                floats, lines, room = [*floats, []], [], _LINES_A_FLOAT - _HEAD_LINES
            room -= height
            if lines:
                lines.append(r"\midrule" if i == len(table.rows) else r"\addlinespace[2pt]")
            text = breakable(label) + (rf"\newline\emph{{{breakable(note)}}}" if note else "")
            lines.append(" & ".join([rf"\raggedright {text}", *(one.cells[i] for one in block)]) + r" \\")
        floats[-1].append(_tabular(block, width, lines))
    first = rf"\caption[Results]{{{latex_text(caption)}}}\label{{tab:{name}}}"
    continued, kind = rf"\caption{{Table~\ref{{tab:{name}}}, continued.}}", "table*" if columns == 2 else "table"
    return [_float(continued if i else first, blocks, kind) for i, blocks in enumerate(floats)]


def _tabular(block: Sequence[Column], width: str, lines: Sequence[str]) -> str:
    kinds = r"@{}p{\namewidth}@{\extracolsep{\fill}}" + "c" * len(block) + "@{}"
    return "\n".join(
        [
            rf"\edef\namewidth{{\the\dimexpr{width}\relax}}",
            rf"\begin{{tabular*}}{{\linewidth}}{{{kinds}}}",
            r"\toprule",
            " & ".join(["Model", *(one.head for one in block)]) + r" \\",
            r"\midrule",
            *lines,
            r"\bottomrule",
            r"\end{tabular*}",
        ]
    )


def _float(caption: str, blocks: Sequence[str], kind: str) -> str:
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tp]",
            caption,
            r"\smallskip\centering\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{3pt}",
            r"\def\stack#1{\begin{tabular}[t]{@{}c@{}}#1\end{tabular}}",
            "\n\\par\\medskip\n".join(blocks),
            rf"\end{{{kind}}}",
        ]
    )
