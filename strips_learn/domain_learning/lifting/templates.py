"""Argument inference: binding the parameters of a schema by matching its effects with observed changes.

A template is a set of effects over parameters. A set of changes is an instance of it if some binding maps an
effect to each change. A template that lacks an instance is replaced by a least general generalization.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

MAX_MATCHES = 64
MAX_GENERALIZATION_NODES = 20_000

type Change[Relation = Hashable] = tuple[Relation, bool, tuple[int, ...]]
"""A relation, its new value, and its arguments: objects or, in a template, parameters."""

type Template = tuple[Change, ...]


def abstract_changes[Item](
    changes: Sequence[tuple[Hashable, bool, tuple[Item, ...]]],
) -> tuple[Template, list[Item]]:
    """Return `changes` with objects numbered by first occurrence, and the object of each number."""
    numbers: dict[Item, int] = {}
    template = tuple(
        [
            (relation, value, tuple([numbers.setdefault(item, len(numbers)) for item in objects]))
            for relation, value, objects in changes
        ]
    )
    return template, list(numbers)


def count_parameters(template: Template) -> int:
    return len({parameter for _, _, parameters in template for parameter in parameters})


def match_template(
    template: Sequence[Change], changes: Sequence[Change], binding: dict[int, int] | None = None
) -> list[dict[int, int]]:
    """Return up to MAX_MATCHES extensions of `binding` under which each change is an effect of `template`."""

    def generate_matches(changes: Sequence[Change], binding: dict[int, int]) -> Iterator[dict[int, int]]:
        if not changes:
            yield binding
            return
        options = [list(_match_change(template, change, binding)) for change in changes]
        index = min(range(len(changes)), key=lambda index: len(options[index]))
        for extended in options[index]:
            yield from generate_matches([*changes[:index], *changes[index + 1 :]], extended)

    return list(islice(generate_matches(changes, binding or {}), MAX_MATCHES))


def _match_change(
    template: Sequence[Change], change: Change, binding: dict[int, int]
) -> Iterator[dict[int, int]]:
    relation, value, objects = change
    for effect in template:
        if effect[0] == relation and effect[1] == value:
            extended = dict(binding)
            pairs = zip(effect[2], objects, strict=True)
            if all(extended.setdefault(parameter, item) == item for parameter, item in pairs):
                yield extended


def generalize_template(template: Template, changes: Sequence[Change]) -> Template:
    """Return a template of which `template` and `changes` are instances, by branch and bound.

    Each change is paired with an effect or becomes a new one. A parameter that meets two objects is split.
    The result has the fewest effects found, and then the fewest parameters.
    """
    best: tuple[tuple[int, int], Template] | None = None
    node_count = 0

    def search_pairings(index: int, paired: dict[int, Change], added: list[Change]) -> None:
        nonlocal best, node_count
        node_count += 1
        merged = _merge_changes(template, paired, added)
        cost = len(merged), count_parameters(merged)
        if best and (cost >= best[0] or node_count > MAX_GENERALIZATION_NODES):
            return
        if index == len(changes):
            best = cost, merged
            return
        change = changes[index]
        for position, effect in enumerate(template):
            if position not in paired and effect[:2] == change[:2]:
                search_pairings(index + 1, paired | {position: change}, added)
        search_pairings(index + 1, paired, [*added, change])

    # Changes that no effect can match come last, so that their objects already have parameters.
    changes = sorted(changes, key=lambda change: all(effect[:2] != change[:2] for effect in template))
    search_pairings(0, {}, [])
    assert best
    return best[1]


def _merge_changes(template: Template, paired: dict[int, Change], added: Sequence[Change]) -> Template:
    """A parameter of the result is a pair of an old parameter and an object; either may be None."""
    pairs = {
        position: tuple(zip(template[position][2], change[2], strict=True))
        for position, change in paired.items()
    }
    parameter_to_pair = {pair[0]: pair for row in reversed(pairs.values()) for pair in row}
    object_to_pair = {pair[1]: pair for row in reversed(pairs.values()) for pair in row}
    effects: list[tuple[Hashable, bool, tuple[Hashable, ...]]] = [
        (
            relation,
            value,
            pairs.get(position) or tuple(parameter_to_pair.get(p, (p, None)) for p in parameters),
        )
        for position, (relation, value, parameters) in enumerate(template)
    ]
    effects += [
        (relation, value, tuple(object_to_pair.get(item, (None, item)) for item in objects))
        for relation, value, objects in added
    ]
    return abstract_changes(effects)[0]
