"""Decoding an answer set of `encodings/domain.lp` into a model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from clingo import Symbol, SymbolType

from strips_learn.domain_learning.asp.facts import compute_node_offsets
from strips_learn.domain_learning.domain_builder import DomainBuilder, IndexedLiteral
from strips_learn.grounding.task import ground_task
from strips_learn.model import Atom, Domain, Instance, Model, Problem, StateGraph
from strips_learn.state_space.model_validation import Simulation, find_instance_violation, find_violations


class InvalidAnswerError(Exception):
    """An answer set is not a model, because user rules derive atoms of the encoding."""


def decode_model(symbols: Iterable[Symbol], graphs: Sequence[StateGraph]) -> Model:
    """Return the model that `symbols` encode, checked by simulation on `graphs`."""
    try:
        answer = _AnswerDecoder(symbols)
        domain = answer.decode_domain()
        labels = {name: label for (label, _), name in answer.names.items()}
        parts = enumerate(zip(graphs, compute_node_offsets(graphs), strict=True))
        instances = [answer.decode_instance(domain, labels, number, *part) for number, part in parts]
    except (LookupError, TypeError, ValueError) as error:
        raise InvalidAnswerError("its atoms are not well formed") from error
    return Model(domain, tuple(instances), labels)


def _decode_symbol(symbol: Symbol) -> Any:
    if symbol.type == SymbolType.Number:
        return symbol.number
    if symbol.type == SymbolType.Function:
        return symbol.name or tuple(map(_decode_symbol, symbol.arguments))
    return symbol.string


class _AnswerDecoder:
    def __init__(self, symbols: Iterable[Symbol]):
        self.rows: dict[tuple[str, int], list[Any]] = defaultdict(list)
        for symbol in sorted(symbols):
            if symbol.type == SymbolType.Function and symbol.positive:
                row = tuple(map(_decode_symbol, symbol.arguments))
                self.rows[symbol.name, len(row)].append(row)
        self.names = {schema: f"a{number}" for number, (schema,) in enumerate(self.rows["present", 1])}
        self.types = {(schema, slot): f"t{type_id}" for schema, slot, type_id in self.rows["parameter", 3]}
        self.predicates: dict[str, tuple[str, ...]] = {f"p{row[1]}": () for row in self.rows["effect", 4]}
        for predicate, _, type_id in self.rows["place", 3]:
            self.predicates[f"p{predicate}"] += (f"t{type_id}",)
        for schema, slots in self.rows["static", 2]:
            types = tuple(self.types[schema, slot] for slot in slots)
            self.predicates[self._format_static_name(schema, slots)] = types

    def _format_static_name(self, schema: tuple[str, int], slots: tuple[int, ...]) -> str:
        return f"s-{self.names[schema]}-{''.join(map(str, slots))}"

    def decode_domain(self) -> Domain:
        builder = DomainBuilder(self.predicates)
        for schema, name in self.names.items():
            types = {slot: type_name for (owner, slot), type_name in self.types.items() if owner == schema}
            static_slots = [slots for owner, slots in self.rows["static", 2] if owner == schema]
            preconditions = [
                *self._decode_literals(schema, "precondition"),
                *((self._format_static_name(schema, slots), slots, True) for slots in static_slots),
                *(("=", pair, False) for pair in combinations(types, 2) if types[pair[0]] == types[pair[1]]),
            ]
            variables = {slot: f"?x{slot}" for slot in types}
            builder.add_schema(name, types, preconditions, self._decode_literals(schema, "effect"), variables)
        return builder.build()

    def _decode_literals(self, schema: tuple[str, int], part: str) -> list[IndexedLiteral]:
        rows = (row[1:] for row in self.rows[part, 4] if row[0] == schema)
        return [(f"p{predicate}", slots, sign == "true") for predicate, slots, sign in rows]

    def _decode_atom(self, predicate: str, numbers: tuple[int, ...]) -> Atom:
        pairs = zip(self.predicates[predicate], numbers, strict=True)
        return predicate, *(f"{type_name}-{number}" for type_name, number in pairs)

    def decode_instance(
        self, domain: Domain, labels: dict[str, str], number: int, graph: StateGraph, offset: int
    ) -> Instance:
        typed_numbers = [row[1:] for row in self.rows["object", 3] if row[0] == number]
        objects = {f"t{type_id}-{n}": f"t{type_id}" for type_id, n in typed_numbers}
        static = set()
        for owner, schema, slots, numbers in self.rows["fact", 4]:
            if owner == number:
                static.add(self._decode_atom(self._format_static_name(schema, slots), numbers))
        atoms: list[set[Atom]] = [set() for _ in graph.nodes]
        for node, predicate, numbers in self.rows["holds", 3]:
            atom = self._decode_atom(f"p{predicate}", numbers)
            if 0 <= node - offset < len(atoms) and all(name in objects for name in atom[1:]):
                atoms[node - offset].add(atom)
        task = ground_task(domain, Problem(graph.name, objects, frozenset(static | atoms[graph.initial])))
        simulation, states = Simulation(task, labels), [*map(task.encode_state, atoms)]
        for node, reason in find_violations(graph, simulation, states):
            raise InvalidAnswerError(f"node {graph.nodes[node]} {reason}")
        instance = simulation.build_instance(graph, states)
        if violation := find_instance_violation(domain, labels, instance):
            raise InvalidAnswerError(violation)
        return instance
