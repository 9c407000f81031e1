"""CEGAR search for the predicates that are consistent with the graphs.

A predicate is defined by its effects, which are signed argument patterns. A SAT solver proposes effects, atom
tracking finds an atom that contradicts them, and the paths to that contradiction become clauses. The formula
therefore contains a few short paths, independently of the size of the graphs.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations, product
from typing import Any, NamedTuple

from strips_learn.grounding.binding_enumeration import LiteralTest, NodeSet, Objects
from strips_learn.solvers.sat_formula import SatLiteral, SatSolver
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.arguments.action_graph import (
    ActionGraph,
    ActionSignature,
    ArgumentTypes,
    Transition,
)
from strips_learn.verification.arguments.atom_tracking import AtomTracker

MAX_EFFECTS = 24


class ArgumentPattern(NamedTuple):
    signature: ActionSignature
    terms: tuple[Any, ...]
    """Each term is the index of an argument or the name of a constant."""

    def select_objects(self, arguments: Objects) -> Objects:
        return tuple([term if isinstance(term, str) else arguments[term] for term in self.terms])

    def permute_terms(self, order: Sequence[int]) -> ArgumentPattern:
        return ArgumentPattern(self.signature, tuple(self.terms[index] for index in order))


type SignedPattern = tuple[ArgumentPattern, bool]
type Patterns = tuple[ArgumentPattern, ...]


@dataclass(frozen=True, eq=False)
class CandidatePredicate:
    types: tuple[int, ...]
    effects: tuple[SignedPattern, ...]
    tables: tuple[dict[Objects, NodeSet], ...]
    """For each graph, the nodes at which each atom is true. Unaffected atoms are omitted."""

    def get_effect_tests(self, signature: ActionSignature, graph_index: int) -> list[LiteralTest]:
        table = self.tables[graph_index]
        return [LiteralTest(table, p.terms, sign) for p, sign in self.effects if p.signature == signature]


class Counterexample(NamedTuple):
    """A requirement at `node` that no known predicate satisfies. Exactly one optional field is set."""

    graph_index: int
    node: int
    other_node: int | None = None
    """A node whose state must differ."""
    inapplicable_action: int | None = None
    effective_action: int | None = None
    """An action that must change the state."""

    def describe(self, graph: ActionGraph) -> str:
        if self.other_node is not None:
            return f"distinguishes {graph.describe_pair(self.node, self.other_node)}"
        if self.inapplicable_action is not None:
            return f"forbids {graph.describe_action(self.node, self.inapplicable_action)}"
        return f"is changed by {graph.describe_action(self.node, self.effective_action or 0)}"


def group_patterns_by_types(
    types: ArgumentTypes, arity: int, constants: Mapping[str, int]
) -> dict[tuple[int, ...], list[ArgumentPattern]]:
    """Return the patterns of each sorted tuple of `arity` types. A pattern has at most one of `constants`."""
    groups = defaultdict(list)
    for signature, argument_types in types.items():
        term_to_type = dict[int | str, int]([*enumerate(argument_types), *constants.items()])
        term_tuples = list[tuple[int | str, ...]](permutations(range(signature.arity), arity))
        for indices in permutations(range(signature.arity), arity - 1) if arity else ():
            term_tuples += ((*indices[:i], name, *indices[i:]) for name in constants for i in range(arity))
        for terms in term_tuples:
            if (term_types := [term_to_type[term] for term in terms]) == sorted(term_types):
                groups[tuple(term_types)].append(ArgumentPattern(signature, terms))
    return dict(sorted(groups.items()))


@dataclass(eq=False)
class PredicateSearch:
    """Searches the predicates over `types`. If `strict`, every effect must always change its atom."""

    graphs: Sequence[ActionGraph]
    types: tuple[int, ...]
    patterns: Sequence[ArgumentPattern]
    deadline: Deadline
    strict: bool

    def __post_init__(self) -> None:
        patterns = self.patterns
        self._solver = solver = SatSolver(backend="glucose")
        self._effects = {effect: solver.create_variable() for effect in product(patterns, (True, False))}
        for pattern in patterns:
            solver.add_clause(-self._effects[pattern, True], -self._effects[pattern, False])
        solver.add_clause(*self._effects.values())
        max_effects = min(MAX_EFFECTS, len(patterns))
        self._effect_bounds = solver.encode_totalizer(list(self._effects.values()), max_effects)[1:]
        solver.create_variable()  # Unused. The numbering of variables decides between equal solutions.

    def enumerate_strict_predicates(self) -> Iterator[CandidatePredicate]:
        """Yield each predicate once up to negation and argument order, by ascending number of effects."""
        types, indices = self.types, range(len(self.types))
        orders = [order for order in permutations(indices) if tuple(types[i] for i in order) == types]
        for bound in self._effect_bounds:
            while effects := self._solve_effects(bound):
                if predicate := self._test_effects(effects):
                    yield predicate
                    for order, negate in product(orders, (False, True)):
                        variant = {self._effects[p.permute_terms(order), s != negate] for p, s in effects}
                        self._solver.add_clause(*(-v if v in variant else v for v in self._effects.values()))
            if not self._solver.get_unsat_core():
                return

    def resolve_counterexample(self, counterexample: Counterexample) -> CandidatePredicate | None:
        """Return a predicate with the fewest effects that eliminates `counterexample`, if there is one."""
        solver, index = self._solver, counterexample.graph_index
        witnesses = dict(self._encode_witnesses(counterexample))
        solver.add_clause(-(selector := solver.get_variable(counterexample)), *witnesses)
        for bound in self._effect_bounds:
            while effects := self._solve_effects(selector, bound):
                atom, precondition = witnesses[next(filter(self._true_literals.__contains__, witnesses))]
                initial_value = solver.get_variable((index, atom)) in self._true_literals
                if predicate := self._test_effects(effects, precondition, {index: {atom: initial_value}}):
                    return predicate
            if bound not in solver.get_unsat_core():
                break
        return None

    def _encode_witnesses(
        self, counterexample: Counterexample
    ) -> Iterator[tuple[SatLiteral, tuple[Objects, SignedPattern | None]]]:
        """Yield variables that imply that an atom, or a precondition on it, eliminates `counterexample`."""
        index, node, other_node, inapplicable_action, effective_action = counterexample
        graph, solver = self.graphs[index], self._solver
        encode_value = partial(self._encode_atom_value, index)
        if inapplicable_action is not None:
            signature, arguments = graph.actions[inapplicable_action]
            for pattern, sign in self._effects:
                if pattern.signature == signature:
                    witness = solver.get_variable((counterexample, pattern, sign))
                    value = encode_value(atom := pattern.select_objects(arguments), node)
                    solver.add_clause(-witness, solver.get_variable(("precondition", pattern, sign)))
                    solver.add_clause(-witness, -value if sign else value)
                    yield witness, (atom, (pattern, sign))
            return
        if other_node is not None:
            actions = {*graph.iterate_path_actions(node), *graph.iterate_path_actions(other_node)}
            atoms = sorted({atom for action in actions for atom in self._matches[index][action]})
            other_values = {atom: encode_value(atom, other_node) for atom in atoms}
        else:
            other_values = {
                atom: self._encode_successor_value(encode_value(atom, node), patterns)
                for atom, patterns in self._matches[index][effective_action or 0].items()
            }
        for atom, other_value in other_values.items():
            witness, value = solver.get_variable((counterexample, atom)), encode_value(atom, node)
            solver.clauses += [(-witness, value, other_value), (-witness, -value, -other_value)]
            yield witness, (atom, None)

    def _solve_effects(self, *assumptions: SatLiteral) -> tuple[SignedPattern, ...]:
        """Return the effects of a satisfying assignment, or no effects if the formula is unsatisfiable."""
        if not self._solver.solve_before(self.deadline, "searching for predicates", assumptions):
            return ()
        self._true_literals = self._solver.get_true_literals()
        return tuple(effect for effect, variable in self._effects.items() if variable in self._true_literals)

    def _test_effects(
        self,
        effects: tuple[SignedPattern, ...],
        precondition: SignedPattern | None = None,
        fixed: Mapping[int, Mapping[Objects, bool]] = frozendict(),
    ) -> CandidatePredicate | None:
        """Return the predicate with `effects` and `precondition`, or refine the formula and return None."""
        preconditions = [(pattern, not sign) for pattern, sign in effects if self.strict]
        preconditions += [precondition] if precondition else []

        def ground_literals(graph: ActionGraph, action: int) -> list[list[tuple[Objects, bool]]]:
            signature, arguments = graph.actions[action]
            return [
                [(p.select_objects(arguments), sign) for p, sign in literals if p.signature == signature]
                for literals in (preconditions, effects)
            ]

        trackers = []
        for index, graph in enumerate(self.graphs):
            tracker = AtomTracker(graph, partial(ground_literals, graph), self.deadline, fixed.get(index))
            trackers.append(tracker)
            if tracker.contradiction:
                for transition in tracker.contradiction.transitions:
                    self._encode_transition(index, tracker.contradiction.atom, transition)
                return None
        return CandidatePredicate(self.types, effects, tuple(map(_build_truth_table, trackers)))

    @cached_property
    def _matches(self) -> list[list[dict[Objects, Patterns]]]:
        """For each graph and action, the patterns that match each atom."""
        matches = [[dict[Objects, Patterns]() for _ in graph.actions] for graph in self.graphs]
        for (index, graph), pattern in product(enumerate(self.graphs), self.patterns):
            for arguments, action in graph.action_indices[pattern.signature].items():
                atom = pattern.select_objects(arguments)
                matches[index][action][atom] = (*matches[index][action].get(atom, ()), pattern)
        return matches

    def _encode_transition(self, graph_index: int, atom: Objects, transition: Transition) -> None:
        source, action, target = transition
        solver, before = self._solver, self._encode_atom_value(graph_index, atom, source)
        patterns = self._matches[graph_index][action].get(atom, ())
        for pattern, sign in product(patterns, (True, False)):
            key = ("precondition", pattern, sign)
            is_required = self._effects[pattern, not sign] if self.strict else solver.get_variable(key)
            solver.add_clause(-is_required, before if sign else -before)
        if target >= 0 and self.graphs[graph_index].parent_transitions.get(target) is not transition:
            after = self._encode_successor_value(before, patterns)
            at_target = self._encode_atom_value(graph_index, atom, target)
            solver.clauses += [(-after, at_target), (after, -at_target)]

    def _encode_atom_value(self, graph_index: int, atom: Objects, node: int) -> SatLiteral:
        """Encode `atom` at `node`. Only the last match of each pattern on the path to `node` is relevant."""
        matches, actions = self._matches[graph_index], self.graphs[graph_index].iterate_path_actions(node)
        value = self._solver.get_variable((graph_index, atom))
        for patterns in reversed(dict.fromkeys(matches[action].get(atom, ()) for action in actions)):
            value = self._encode_successor_value(value, patterns)
        return value

    def _encode_successor_value(self, before: SatLiteral, patterns: Patterns) -> SatLiteral:
        if not patterns:
            return before
        is_new = (key := ("successor", before, patterns)) not in self._solver.key_to_variable
        after = self._solver.get_variable(key)
        if is_new:
            adds, deletes = ([self._effects[pattern, sign] for pattern in patterns] for sign in (True, False))
            self._solver.clauses += [(-add, after) for add in adds]
            self._solver.clauses += [(-delete, *adds, -after) for delete in deletes]
            self._solver.clauses += [(-before, *deletes, after), (before, *adds, -after)]
        return after


def _build_truth_table(tracker: AtomTracker[Objects]) -> dict[Objects, NodeSet]:
    """An atom with an undetermined initial value gets the value that its first effect changes."""
    return {
        atom: columns.get(tracker.default_values.get(atom, False), max(columns.values()))
        for atom, columns in tracker.compute_columns().items()
    }
