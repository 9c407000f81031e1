"""Numbering fluent predicates p1, p2... and static ones s1, s2..., and sorting literals."""

import re
from dataclasses import replace
from itertools import count

from strips_learn.domain_learning.normalization.rewriter import SUFFIX_SEPARATOR, ModelRewriter
from strips_learn.formats.names import generate_pddl_names
from strips_learn.model import Schema


def assign_predicate_names(rewriter: ModelRewriter, keep_names: bool) -> ModelRewriter:
    """Rename the used predicates and remove the others. With `keep_names`, only numbered ones change."""
    fluents, used = rewriter.domain.fluents, {atom[0] for _, (atom, _) in rewriter.find_occurrences()}
    predicates = {name: types for name, types in rewriter.domain.predicates.items() if name in used}
    texts = {
        name: re.sub(f"(.*){SUFFIX_SEPARATOR}not$", r"not-\1", name)
        for name in predicates
        if keep_names and not re.fullmatch(r"[ps]\d+", name.split(SUFFIX_SEPARATOR)[0])
    }
    text_to_name = generate_pddl_names(texts.values())
    names = {"=": "=", **{name: text_to_name[text] for name, text in texts.items()}}
    counters = {"p": count(1), "s": count(1)}
    for name in sorted(predicates, key=lambda name: (len(predicates[name]), predicates[name])):
        if name not in names:
            prefix = "p" if name in fluents else "s"
            names[name] = f"{prefix}{next(counters[prefix])}"
    return rewriter.map_atoms(
        lambda atom: (names[atom[0]], *atom[1:]) if atom[0] in names else None,
        dict(sorted((names[name], types) for name, types in predicates.items())),
    ).map_schemas(_sort_literals)


def _sort_literals(schema: Schema) -> Schema:
    preconditions, effects = (
        tuple(sorted(literals, key=lambda literal: (literal.atom[0] == "=", not literal.positive, literal)))
        for literals in (schema.preconditions, schema.effects)
    )
    return replace(schema, preconditions=preconditions, effects=effects)
