"""LaTeX, whole or as a fragment. Nothing is run, and only files in the paper's folder are included."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec
from pylatexenc.latexwalker import LatexCharsNode, LatexEnvironmentNode, LatexMacroNode, LatexSpecialsNode

from harness.audit.documents.captions import section_named
from harness.audit.documents.inline import Run, cell_of, note, prose
from harness.audit.documents.model import Cell, Document, Grid, Passage, placed
from harness.errors import InputError
from harness.files import decode

MAX_CHARACTERS = 1_000_000  # with included files and macros written out
_MAX_DEPTH = 8

_TABULARS = {
    **dict.fromkeys(("tabular", "longtable", "supertabular", "xtabular", "tblr", "NiceTabular", "array"), "[{"),
    **dict.fromkeys(("tabular*", "tabularx", "tabulary", "xltabular"), "{[{"),
}
_FLOATS = {"table", "table*", "sidewaystable", "sidewaystable*", "wraptable", "specialtable"}
_SKIPPED = {"thebibliography", "comment", "tikzpicture", "equation", "equation*", "align", "align*", "algorithm"}
_HEADINGS = ("section", "chapter")
# The last argument of these is their text.
_WRAPPERS = {
    **dict.fromkeys(("textbf", "mathbf", "bm", "boldsymbol", "underline", "uline", "ul", "mbox", "hl", "text"), "{"),
    **dict.fromkeys(("textsuperscript", "textsubscript", "tnote", "emph", "textit", "textsc", "mathrm"), "{"),
    **dict.fromkeys(("makecell", "thead", "shortstack", "num", "abstract"), "[{"),
    **dict.fromkeys(("textcolor", "colorbox", "rotatebox", "scalebox", "raisebox", "adjustbox", "href"), "[{{"),
    **{"multicolumn": "{{{", "multirow": "[{[{[{", "resizebox": "*{{{", "parbox": "[{{", "tbl": "{{"},
}
_SILENT = {
    **dict.fromkeys(("toprule", "midrule", "bottomrule", "addlinespace", "footnotemark"), "["),
    **dict.fromkeys(("cline", "hhline", "cdashline", "Xhline", "noalign", "phantom", "hphantom", "vphantom"), "{"),
    **dict.fromkeys(("label", "ref", "cref", "Cref", "autoref", "eqref", "vspace", "hspace", "url"), "*{"),
    **dict.fromkeys(("rowcolor", "cellcolor", "color", "arrayrulecolor", "includegraphics", "footnote"), "[{"),
    **dict.fromkeys(("cite", "citep", "citet", "parencite", "autocite", "textcite"), "*[[{"),
    **dict.fromkeys(("caption", "subsection", "subsubsection", "paragraph", "author", "title", *_HEADINGS), "*[{"),
    **{"cmidrule": "[{", "specialrule": "{{{", "rule": "[{{", "setlength": "{{", "captionof": "{[{"},
    **{"fontsize": "{{", "captionsetup": "[{", "renewcommand": "*{[[{", "newcommand": "*{[[{", "sout": "{"},
}
_BOLD = {"textbf", "mathbf", "bm", "boldsymbol", "bf", "bfseries", "boldmath"}
_BRACED = r"\{((?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})*)\}"
_DEFINITION = re.compile(rf"\\(?:(?:re)?newcommand\*?|def)\s*\{{?\\([A-Za-z]+)\}}?\s*(?:\[(\d)\])?\s*{_BRACED}")


def read_latex(text: str, name: str, folder: Path | None = None) -> Document:
    document = Document(name)
    text = _expanded(_included(text, folder, document.unread, 0))
    # Some classes take the abstract before the document begins.
    start = re.search(r"\\begin\{(?:document|abstract)\}|\\abstract\s*\{", text)
    text = re.sub(r"\\begin\{document\}|(?s:\\end\{document\}.*)", "", text[start.start() if start else 0 :])
    if not re.search(r"\\begin\{", text) and "&" in text:
        text = rf"\begin{{tabular}}{{l}}{text}\end{{tabular}}"
    _Body(document).read(_parsed(text), "")
    return document


def inline_runs(text: str) -> list[Run]:
    return list(_runs(_parsed(re.sub(r"(?s).*\\begin\{document\}|\\end\{document\}", "", text))))


def _included(text: str, folder: Path | None, unread: list[str], depth: int) -> str:
    size = len(text)

    def include(found: re.Match[str]) -> str:
        nonlocal size
        if folder and depth < _MAX_DEPTH:
            for path in ((folder / f"{found[1].strip()}{suffix}").resolve() for suffix in (".tex", "")):
                if path.is_relative_to(folder.resolve()) and path.is_file():
                    _limit(path.stat().st_size)
                    inner = _included(decode(path.read_bytes(), found[1])[0], folder, unread, depth + 1)
                    _limit(size := size + len(inner))
                    return inner
        elif folder:
            raise InputError(f"{found[1]} includes itself, or is included more than {_MAX_DEPTH} deep")
        unread.append(f"{found[1]}: this included file is not in the paper's folder")
        return ""

    _limit(size)
    if "\\begin" in text or folder:
        text = re.sub(r"(?<!\\)((?:\\\\)*)%.*\n?[ \t]*", r"\1", text)
    else:  # in rows pasted without their table, a bare per cent sign after a digit is no comment
        text = re.sub(r"(?<!\\)%", r"\\%", re.sub(r"(?m)^( *)%.*\n?", r"\1", text))
    text = re.sub(r"(?s)\\iffalse\b.*?\\(?:fi|else)\b", "", text)
    return re.sub(r"\\(?:input|include|subfile)\s*\{([^{}\0]{1,200})\}", include, text)


def _limit(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise InputError(f"its LaTeX is over the limit of {MAX_CHARACTERS:,} characters")


def _expanded(text: str) -> str:
    """With the authors' own simple macros written out, as they often hold the figures."""
    macros = {name: (int(count or 0), body) for name, count, body in _DEFINITION.findall(text)}
    text = re.sub(r"(\\cmidrule\s*(?:\[[^]]*\])?)\s*\([^()]*\)", r"\1", _DEFINITION.sub("", text))
    for name, (count, body) in reversed(macros.items()):
        if name in _WRAPPERS or name in _SILENT or f"\\{name}" not in text:
            continue
        size = len(text)

        def write(found: re.Match[str], body: str = body, count: int = count) -> str:
            nonlocal size
            written = re.sub(r"#([1-9])", lambda at: found[int(at[1])] if int(at[1]) <= count else "", body)
            _limit(size := size + len(written))
            return written

        text = re.sub(rf"\\{name}(?![A-Za-z])" + rf"\s*{_BRACED}" * count, write, text)
    return text


@cache
def _context() -> Any:
    context = latexwalker.get_default_latex_context_db()
    macros = [macrospec.MacroSpec(*item) for item in (_WRAPPERS | _SILENT).items()]
    environments = [macrospec.EnvironmentSpec(*item) for item in (dict.fromkeys(_FLOATS, "[") | _TABULARS).items()]
    context.add_context_category("tables", macros, environments, prepend=True)
    return context


@cache
def _converter() -> Any:
    return latex2text.LatexNodes2Text()


def _parsed(text: str) -> list[Any]:
    return list(latexwalker.LatexWalker(text, _context(), tolerant_parsing=True).get_latex_nodes()[0])


def _arguments(node: Any) -> list[Any]:
    return [argument for argument in getattr(getattr(node, "nodeargd", None), "argnlist", None) or () if argument]


def _name(node: Any) -> str:
    return str(getattr(node, "macroname", "") or getattr(node, "environmentname", ""))


def _find(nodes: Sequence[Any], names: Sequence[str]) -> Iterator[Any]:
    """The outermost nodes with these names."""
    for node in nodes:
        if _name(node) in names:
            yield node
        else:
            yield from _find([*_arguments(node), *(getattr(node, "nodelist", None) or ())], names)


def _runs(nodes: Sequence[Any], bold: bool = False, raised: bool = False, math: bool = False) -> Iterator[Run]:
    lifted = False  # by a caret just before
    for node in nodes:
        name, up, lifted = _name(node), raised or lifted, False
        if isinstance(node, LatexCharsNode):
            text = re.sub(r"\s+", " ", node.chars)
            for index, part in enumerate(text.replace("_", "").split("^") if math else [text]):
                yield from (Run(part[:1], bold, up or index > 0), Run(part[1:], bold, raised))
            lifted = math and text.rstrip().endswith("^")
        elif name in ("\\", "newline", "tabularnewline", "item", "par"):
            yield Run("\n")
        elif name in _WRAPPERS:
            up = up or name in ("textsuperscript", "tnote")
            yield from _runs(_arguments(node)[-1:], bold or name in _BOLD, up, math)
        elif name in _BOLD:
            bold = True
        elif name in _SILENT or name in _SKIPPED:
            continue
        elif isinstance(node, LatexMacroNode | LatexSpecialsNode):
            yield Run(_converter().nodelist_to_text([node]), bold, up)
        elif hasattr(node, "nodelist"):
            yield from _runs(node.nodelist, bold, up, math or isinstance(node, latexwalker.LatexMathNode))


def _cells(tabular: Any) -> list[Cell]:
    rows: list[list[list[Any]]] = [[[]]]
    for node in tabular.nodelist:
        if _name(node) in ("\\", "tabularnewline", "cr"):
            rows.append([[]])
        elif isinstance(node, LatexSpecialsNode) and node.specials_chars == "&":
            rows[-1].append([])
        else:
            rows[-1][-1].append(node)

    def span(nodes: list[Any], macro: str) -> int:
        given = [argument.latex_verbatim() for node in _find(nodes, [macro]) for argument in _arguments(node)]
        return next((int(found[1]) for text in given if (found := re.match(r"\{\s*(-?\d{1,4})", text))), 1)

    lines = [[cell_of(_runs(one), span(one, "multirow"), span(one, "multicolumn")) for one in row] for row in rows]
    lines = [line for line in lines if len(line) > 1 or line[0].text]
    cells = placed(lines, filled=True)
    taken = {(cell.row, cell.column + offset) for cell in cells for offset in range(cell.columns)}
    for index, cell in enumerate(cells):
        step, end = (1 if cell.rows > 0 else -1), cell.row  # a \multirow may also reach upwards
        for _ in range(abs(cell.rows) - 1):
            if not 0 <= end + step < len(lines) or (end + step, cell.column) in taken:
                break
            end += step
        cells[index] = replace(cell, row=min(cell.row, end), rows=abs(end - cell.row) + 1)
    return cells


class _Body:
    """Walks the text in order, and numbers the tables as LaTeX does."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.tables = 0

    def read(self, nodes: Sequence[Any], section: str) -> str:
        paragraph: list[Run] = []

        def end() -> None:
            if text := prose(paragraph):
                self.document.passages.append(Passage(text, section))
            paragraph.clear()

        for node in nodes:
            name = _name(node)
            if isinstance(node, LatexCharsNode):
                for index, part in enumerate(re.split(r"\n\s*\n", node.chars)):
                    if index:
                        end()
                    paragraph.append(Run(part.replace("\n", " ")))
            elif name in _HEADINGS:
                end()
                section = section_named(prose(_runs(_arguments(node)[-1:])))
            elif name == "abstract":
                end()
                self.read(getattr(node, "nodelist", None) or _arguments(node)[-1:], "Abstract")
            elif name in _SKIPPED:
                continue
            elif name in _FLOATS or name in _TABULARS or (name != "frontmatter" and self._only_holds_tables(node)):
                self._table(node)
            elif isinstance(node, LatexEnvironmentNode):
                end()
                section = self.read(node.nodelist, section)
            else:
                paragraph.extend(_runs([node]))
        end()
        return section

    def _only_holds_tables(self, node: Any) -> bool:
        inner = {_name(found) for found in _find([node], [*_FLOATS, *_TABULARS, *_HEADINGS])}
        return bool(inner) and inner <= _TABULARS.keys() - {"array"}

    def _table(self, node: Any) -> None:
        tabulars = list(_find([node], list(_TABULARS)))
        captions = list(_find([node], ["caption", "captionof", "tbl"]))
        texts = [prose(_runs([_arguments(c)[0 if _name(c) == "tbl" else -1]])) for c in captions if _arguments(c)]
        notes = note(run for found in _find([node], ["tablenotes"]) for run in _runs(found.nodelist))
        apart = len(texts) == len(tabulars) and not any(_find([node], ["subtable"]))
        first = self.tables + 1
        self.tables += len(texts if apart else texts[:1])
        label = f"Table {first}" if texts else ""
        for index, tabular in enumerate(tabulars):
            title = (f"Table {first + index}", texts[index]) if apart else (label, " ".join(texts))
            if cells := _cells(tabular):
                self.document.grids.append(Grid(cells, *title, notes))
        if not tabulars:
            self.document.unread.append(f"{label or 'A table'}: it holds no tabular; it may be a picture")
