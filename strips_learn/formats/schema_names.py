"""Conversion between edge labels and schema names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from strips_learn.formats.names import generate_pddl_names
from strips_learn.model import Domain


def generate_schema_names(labels: Sequence[str]) -> list[str]:
    """Return a name for each entry of `labels`. A repeated label gives LABEL--1, LABEL--2 and so on."""
    stems, label_counts, seen = generate_pddl_names(labels), Counter(labels), Counter[str]()
    names = []
    for label in labels:
        seen[label] += 1
        names.append(stems[label] + (f"--{seen[label]}" if label_counts[label] > 1 else ""))
    return names


def match_schema_labels(domain: Domain, labels: Iterable[str]) -> dict[str, str]:
    """Map each schema to the one of `labels` that it is named after, or else to its own stem."""
    stems = {stem: label for label, stem in generate_pddl_names(labels).items()}
    return {schema.name: stems.get(stem := get_schema_label(schema.name), stem) for schema in domain.schemas}


def get_schema_label(schema_name: str) -> str:
    """Return `schema_name` without the suffix of LABEL--1, LABEL--2 and so on."""
    return re.sub(r"--\d+$", "", schema_name)
