"""Our own terms, each explained beside the text that uses it."""

import re
from functools import lru_cache

from markupsafe import Markup

# Term → what finds it in a text, and its meaning.
TERMS = {
    "Relative": (r"relatives?\b", "a copy of an image, or another image of the same patient."),
    "Paper protocol": (
        r"paper(.s)? protocol",
        "images are split as the paper splits them, even if that parts relatives.",
    ),
    "Leak-free protocol": (r"leak-free protocol", "known relatives stay on one side of the split."),
    "Quick profile": (r"quick profile", "shortened training, usually on smaller images and for fewer epochs."),
    "Paper profile": (r"paper profile", "the study's full training."),
    "Reading": (r"readings?\b|first read\b", "one way to fill in what a paper leaves unsaid."),
    "Stand-in data": (r"stand-in", "a similar data set, used in place of the paper's."),
    "Shortcut floor": (r"shortcut floor", "what a small model scores from the images' outermost pixels, the border."),
    "Rim": (r"rim\b", "what is left of an image once its middle is blanked."),
}


@lru_cache  # every row of a board has the same tags
def terms_in(text: str) -> dict[str, str]:
    return {term: meaning for term, (pattern, meaning) in TERMS.items() if re.search(rf"(?i)\b(?:{pattern})", text)}


def explained(html: Markup) -> Markup:
    """`html`, followed by the meaning of each term that it shows."""
    found = terms_in(re.sub(r"<[^>]*>", " ", html))
    meanings = Markup(" ").join(Markup("<dfn>{}:</dfn> {}").format(*pair) for pair in found.items())
    return html + Markup('<p class="terms">{}</p>').format(meanings) if found else html
