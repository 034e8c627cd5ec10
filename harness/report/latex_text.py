"""Any text as LaTeX that pdflatex sets with the fonts of a basic installation, and with no package."""

import re
import unicodedata
from itertools import groupby

from harness.text import printable

CYRILLIC_FONT = r"\DeclareFontFamily{U}{wncy}{}\DeclareFontShape{U}{wncy}{m}{n}{<->wncyr10}{}"
USES_CYRILLIC = r"\usefont{U}{wncy}"

_PLAIN = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{special: f"{{{special}}}" for special in "[]*"},  # after a line break, these would be read as its argument
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "–": "--", "−": "$-$", "×": r"$\times$", "·": r"$\cdot$"},
    **{"°": r"$^\circ$", "²": "$^2$", "³": "$^3$", "µ": r"$\mu$", '"': "''"},
}
# pylatexenc knows many more, but by commands that need packages.
_SYMBOLS = "≥≤≠≈±÷∞→←↔√∑∈′—…‘’“”†‡§¶©®™€£ßøØłŁæÆœŒı¡¿" + "αβγδεζηθικλμνξοπρςστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ"
_NEED_T1 = "ąĄęĘįĮųŲđĐðÐþÞŋŊ«»„‚"
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
_CYRILLIC = {
    letter: first + place
    for first, letters in {
        0: "ЊЉЏЭІЄЂЋњљџэієђћЮЖЙЁѴѲЅЯюжйёѵѳѕя",
        65: "АБЦДЕФГХИЈКЛМНОПЧРСТУВЩШЫЗ",
        94: "ЬЪ",
        97: "абцдефгхијклмнопчрстувщшыз",
        126: "ьъ",
    }.items()
    for place, letter in enumerate(letters)
}
_LONGEST_PIECE = 12  # letters of a name without a place to break it


def latex_text(text: str) -> str:
    parts = []
    for cyrillic, letters in groupby(unicodedata.normalize("NFC", printable(text)), _CYRILLIC.__contains__):
        if cyrillic:
            # The kerns keep the font from joining two letters into a third.
            signs = r"\kern0pt".join(rf"\symbol{{{_CYRILLIC[one]}}}" for one in letters)
            parts.append(f"{{{USES_CYRILLIC}{{m}}{{n}}{signs}}}")
        else:
            parts += map(_letter, letters)
    return "".join(parts)


def breakable(name: str) -> str:
    """For a narrow column: a long word may break after a sign, or failing that anywhere."""

    def word(text: str) -> str:
        pieces = re.findall(rf"[^_:/.=]{{1,{_LONGEST_PIECE}}}[_:/.=]*|[_:/.=]+", text)
        return r"\allowbreak{}".join(map(latex_text, pieces if len(text) > _LONGEST_PIECE else [text]))

    return " ".join(map(word, unicodedata.normalize("NFC", name).split()))


def _letter(letter: str) -> str:
    if letter in _PLAIN or letter.isascii():
        return _PLAIN.get(letter, letter)
    if letter in _SYMBOLS or letter in _NEED_T1:
        from pylatexenc.latexencode import unicode_to_latex

        font = r"\fontencoding{T1}\selectfont" if letter in _NEED_T1 else ""
        return f"{{{font}{unicode_to_latex(letter)}}}"
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if not marks or not base.isalpha() or any(mark not in _ACCENTS for mark in marks):
        return f"{{[}}U+{ord(letter):04X}{{]}}"
    text = r"\i" if base in "iі" and marks[0] not in "\u0323\u0327" else latex_text(base)
    if not base.isascii() and base != "і":
        # A text accent cannot stand on a formula or a change of font, so it is laid over the letter.
        accents = "".join(rf"\hidewidth\{_ACCENTS[mark]}{{}}\hidewidth\cr" for mark in marks)
        return rf"\leavevmode{{\protect\ooalign{{{accents}{text}\cr}}}}"
    for mark in marks:
        text = rf"\{_ACCENTS[mark]}{{{text}}}"
    return text
