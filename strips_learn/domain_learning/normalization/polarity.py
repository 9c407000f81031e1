"""Choosing between each predicate and its negation, and removing unused atoms."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, product
from math import prod

from strips_learn.domain_learning.normalization.rewriter import SUFFIX_SEPARATOR, ModelRewriter
from strips_learn.grounding.truth_table import TruthTable, ground_literals
from strips_learn.model import Atom, Literal, Schema
from strips_learn.verification.goal_inference import covers_nodes, find_goal_literals

MAX_NEGATED_ATOMS = 200_000
MAX_NEGATIONS_FOR_GOALS = 3
NEGATION_SUFFIX = f"{SUFFIX_SEPARATOR}not"


def normalize_polarity(rewriter: ModelRewriter) -> ModelRewriter:
    """Make static preconditions positive, fluent atoms mostly false and, with precedence, goals positive."""
    fluents = rewriter.domain.fluents
    for name in list(rewriter.domain.predicates):
        rewriter = _remove_unused_atoms(rewriter, name)
        if name not in fluents:
            if not any(positive for _, (_, positive) in rewriter.find_occurrences(name)):
                rewriter = _negate_predicate(rewriter, name) or rewriter
        elif _may_be_mostly_true(rewriter, name) and (negated := _negate_predicate(rewriter, name)):
            rewriter = min(rewriter, negated, key=lambda option: _compute_polarity_cost(option, name))
    return _make_goals_positive(rewriter)


def _toggle_negation_suffix(name: str) -> str:
    return name.removesuffix(NEGATION_SUFFIX) if name.endswith(NEGATION_SUFFIX) else name + NEGATION_SUFFIX


def _may_be_mostly_true(rewriter: ModelRewriter, name: str) -> bool:
    """Atoms that are never true are ignored, since their negations may be unused."""
    return any(
        2 * nodes.bit_count() >= len(table.source_instance.states)
        for table in rewriter.tables
        for atom, nodes in table.columns.items()
        if atom[0] == name
    )


def _compute_polarity_cost(rewriter: ModelRewriter, name: str) -> tuple[int, int]:
    names = (name, _toggle_negation_suffix(name))
    columns = (column for table in rewriter.tables for column in table.columns.items())
    true_count = sum(nodes.bit_count() for atom, nodes in columns if atom[0] in names)
    conditions = [literal for schema in rewriter.domain.schemas for literal in schema.preconditions]
    return true_count, sum(atom[0] in names and not positive for atom, positive in conditions)


def _negate_predicate(rewriter: ModelRewriter, name: str) -> ModelRewriter | None:
    """Replace the predicate `name` by its negation. Return None if that is unsound or too large."""
    domain, negation, tables = rewriter.domain, _toggle_negation_suffix(name), []
    for table in rewriter.tables:
        ranges = [table.get_objects_of_type(domain, type_name) for type_name in domain.predicates[name]]
        if prod(map(len, ranges)) > MAX_NEGATED_ATOMS or _adds_and_deletes_one_atom(rewriter, table, name):
            return None
        columns = {atom: nodes for atom, nodes in table.columns.items() if atom[0] != name}
        for arguments in product(*ranges):
            if nodes := table.find_satisfying_nodes(Literal((name, *arguments), False)):
                columns[(negation, *arguments)] = nodes
        tables.append(replace(table, columns=columns))
    predicates = {negation if old == name else old: types for old, types in domain.predicates.items()}

    def negate_literal(_: Schema, literal: Literal) -> Literal:
        atom, positive = literal
        return Literal((negation, *atom[1:]), not positive) if atom[0] == name else literal

    rewriter = ModelRewriter(replace(domain, predicates=predicates), tuple(tables))
    return _remove_unused_atoms(rewriter.map_literals(negate_literal), negation)


def _adds_and_deletes_one_atom(rewriter: ModelRewriter, table: TruthTable, name: str) -> bool:
    """Adds override deletes, so negating `name` would change the result of such an action."""
    for schema in rewriter.domain.schemas:
        effects = [literal for literal in schema.effects if literal.atom[0] == name]
        if len({positive for _, positive in effects}) == 2:
            for action in table.find_applicable_actions(rewriter.domain, schema):
                literals = set(ground_literals(schema, action, effects))
                if len({atom for atom, _ in literals}) < len(literals):
                    return True
    return False


def _remove_unused_atoms(rewriter: ModelRewriter, name: str) -> ModelRewriter:
    """Remove the atoms that are always true, unless an edge requires them or their removal adds an edge."""
    tables = []
    for table in rewriter.tables:
        columns = table.columns.items()
        if unused := {atom for atom, nodes in columns if atom[0] == name and nodes == table.all_nodes}:
            unused -= {atom for atom, _ in rewriter.find_required_literals(table, name)}
        while unused:
            required = _find_forbidden_or_added_atoms(rewriter, _remove_atoms(table, unused), name)
            if unused.isdisjoint(required):
                break
            unused -= required
        tables.append(_remove_atoms(table, unused))
    return replace(rewriter, tables=tuple(tables))


def _find_forbidden_or_added_atoms(rewriter: ModelRewriter, table: TruthTable, name: str) -> set[Atom]:
    """Return the atoms of `name` that some applicable action requires to be false, or adds."""
    atoms: set[Atom] = set()
    for schema in rewriter.domain.schemas:
        literals = [literal for literal in schema.preconditions if not literal.positive]
        literals += [literal for literal in schema.effects if literal.positive]
        literals = [literal for literal in literals if literal.atom[0] == name]
        for action in table.find_applicable_actions(rewriter.domain, schema) if literals else ():
            atoms.update(atom for atom, _ in ground_literals(schema, action, literals))
    return atoms


def _remove_atoms(table: TruthTable, atoms: set[Atom]) -> TruthTable:
    return replace(table, columns={atom: nodes for atom, nodes in table.columns.items() if atom not in atoms})


def _make_goals_positive(rewriter: ModelRewriter) -> ModelRewriter:
    """Negate the fewest predicates, of the lowest arity, such that every graph has a positive goal."""
    goals = [find_goal_literals(table) for table in rewriter.tables if table.source_instance.graph.goals]
    goals = [(nodes, literals) for nodes, literals in goals if covers_nodes(literals.values(), nodes)]
    negative_counts = [Counter(atom[0] for atom, sign in literals if not sign) for _, literals in goals]
    negative = {name for counts in negative_counts for name in counts}
    # If the goal excludes several values of a position, negation only makes the schemas harder to read.
    repeated = {name for counts in negative_counts for name, count in counts.items() if count > 1}
    negative -= {name for name in repeated if rewriter.is_exclusive(name)}
    names = sorted(negative, key=lambda name: (len(rewriter.domain.predicates[name]), name))

    def is_goal_positive(subset: tuple[str, ...], non_goals: int, literals: Mapping[Literal, int]) -> bool:
        excluded = [nodes for (atom, positive), nodes in literals.items() if positive != (atom[0] in subset)]
        return covers_nodes(excluded, non_goals)

    for size in range(MAX_NEGATIONS_FOR_GOALS + 1):
        for subset in combinations(names, size):
            if all(is_goal_positive(subset, *goal) for goal in goals):
                negated: ModelRewriter | None = rewriter
                for name in subset:
                    negated = negated and _negate_predicate(negated, name)
                if negated:
                    return negated
    return rewriter
