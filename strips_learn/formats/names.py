"""PDDL names for any text."""

import re
import unicodedata
from collections.abc import Iterable

RESERVED_WORDS = frozenset(
    {
        *("and", "or", "not", "imply", "exists", "forall", "when", "oneof", "either"),
        *("define", "domain", "problem", "object", "number", "minimize", "maximize", "total-cost"),
        *("assign", "increase", "decrease", "scale-up", "scale-down"),
    }
)
MAX_NAME_LENGTH = 80


def generate_pddl_names(
    texts: Iterable[str], *, reserved_names: Iterable[str] = (), default_name: str = "action"
) -> dict[str, str]:
    """Map each text to a unique lower-case name that is not a keyword and not in `reserved_names`.

    A text that already is such a name keeps it, and the result does not depend on the order of `texts`.
    No name contains "--", which numbers the schemas of one label. Texts with no letter or digit get
    `default_name`.
    """
    text_to_stem = {text: _sanitize_name(text, default_name) for text in texts}
    used_names = {*RESERVED_WORDS, *reserved_names}
    text_to_name: dict[str, str] = {}
    sorted_texts = sorted(text_to_stem, key=lambda text: (text != text_to_stem[text], text))
    for text in sorted_texts:
        if text_to_stem[text] not in used_names:
            text_to_name[text] = text_to_stem[text]
            used_names.add(text_to_stem[text])
    stem_to_suffix: dict[str, int] = {}
    for text in sorted_texts:
        stem = text_to_stem[text]
        while text not in text_to_name:
            stem_to_suffix[stem] = stem_to_suffix.get(stem, 1) + 1
            if (name := f"{stem}_{stem_to_suffix[stem]}") not in used_names:
                text_to_name[text] = name
                used_names.add(name)
    return {text: text_to_name[text] for text in text_to_stem}


def _sanitize_name(text: str, default_name: str) -> str:
    letters = unicodedata.normalize("NFKD", text).casefold()
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    stem = "-".join(re.findall(r"[a-z0-9_]+", unaccented))[:MAX_NAME_LENGTH].rstrip("-") or default_name
    return stem if stem[0].isalpha() else f"{default_name[0]}{stem}"
