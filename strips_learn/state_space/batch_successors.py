"""The successors of many arbitrary states at once. They need not be reachable, so nothing is grounded."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from strips_learn.grounding.binding_enumeration import (
    Objects,
    build_equality_table,
    build_literal_tests,
    enumerate_bindings,
)
from strips_learn.model import Schema, State
from strips_learn.model.strips import bind_atom
from strips_learn.utils.bitsets import list_bits
from strips_learn.utils.deadline import Deadline


def generate_changes(
    schema: Schema,
    states: Sequence[State],
    type_to_objects: Mapping[str, Sequence[str]],
    deadline: Deadline,
    arguments: Sequence[str] = (),
) -> Iterator[tuple[int, Objects, State]]:
    """Yield the index in `states`, the objects and the changed atoms of each action that changes a state.

    The first parameters of `schema` are bound to `arguments`.
    """
    tables: dict[str, dict[Objects, int]] = {atom[0]: defaultdict(int) for atom, _ in schema.preconditions}
    for index, state in enumerate(states):
        for atom in state:
            if atom[0] in tables:
                tables[atom[0]][atom[1:]] |= 1 << index
    tables["="] = dict(build_equality_table(type_to_objects["object"]))
    choices = [[name] for name in arguments[: len(schema.parameters)]]
    free_choices = [type_to_objects[type_name] for _, type_name in schema.parameters[len(choices) :]]
    tests = build_literal_tests(schema, schema.preconditions, tables)
    all_nodes = (1 << len(states)) - 1 if schema.effects else 0
    for objects, nodes in enumerate_bindings([*choices, *free_choices], tests, all_nodes, deadline):
        binding = dict(zip(schema.variables, objects, strict=True))
        adds, deletes = (
            frozenset(bind_atom(atom, binding) for atom, positive in schema.effects if positive == sign)
            for sign in (True, False)
        )
        for index in list_bits(nodes):
            if changes := (adds - states[index]) | ((deletes - adds) & states[index]):
                yield index, objects, changes
