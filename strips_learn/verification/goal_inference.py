"""Goal inference: the smallest conjunction that holds in exactly the marked nodes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import StrEnum
from functools import reduce
from operator import or_

from strips_learn.errors import OutOfTime
from strips_learn.grounding.truth_table import TruthTable
from strips_learn.model import Domain, Instance, Literal, Model
from strips_learn.utils.bitsets import build_bitset
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.solvers.hitting_set import find_minimum_cover

type NodeSet = int
"""A bitset of node indices."""


class GoalStatus(StrEnum):
    UNMARKED = "unmarked"
    UNSEEN = "unseen"
    """The graph has goal marks, but no node is a goal."""
    FOUND = "found"
    INEXPRESSIBLE = "inexpressible"


def add_goals(model: Model, deadline: Deadline | None = None) -> Model:
    instances = tuple(add_goal(instance, model.domain, deadline) for instance in model.instances)
    return replace(model, instances=instances)


def add_goal(instance: Instance, domain: Domain, deadline: Deadline | None = None) -> Instance:
    """Set the goal of `instance.problem` to the result of `infer_goal`, if the graph has goal marks."""
    if instance.graph.goals is None:
        return instance
    goal = infer_goal(instance, domain, deadline) or ()
    return replace(instance, problem=replace(instance.problem, goal=goal))


def infer_goal(
    instance: Instance, domain: Domain, deadline: Deadline | None = None
) -> tuple[Literal, ...] | None:
    """Return a minimum conjunction that holds in exactly the goal nodes, or None. Atoms are preferred.

    If `deadline` expires, the conjunction is still exact, but only subset-minimal.
    """
    if not instance.graph.goals:
        return None
    non_goals, excludes = find_goal_literals(TruthTable.from_instance(instance, domain))
    positive = {literal: nodes for literal, nodes in excludes.items() if literal.positive}
    for candidates in (positive, excludes):
        if covers_nodes(candidates.values(), non_goals):
            return _select_goal_literals(candidates, non_goals, deadline or Deadline())
    return None


def get_goal_status(instance: Instance) -> GoalStatus:
    """Classify the goal of an `instance` that `add_goal` returned."""
    goals = instance.graph.goals
    if not goals:
        return GoalStatus.UNMARKED if goals is None else GoalStatus.UNSEEN
    is_found = instance.problem.goal or len(goals) == len(instance.states)
    return GoalStatus.FOUND if is_found else GoalStatus.INEXPRESSIBLE


def find_goal_literals(table: TruthTable) -> tuple[NodeSet, dict[Literal, NodeSet]]:
    """Return the non-goal nodes and, for each literal true at all goals, the nodes where it is false."""
    goals = build_bitset(table.source_instance.graph.goals or ())
    excludes = {}
    for atom, nodes in table.columns.items():
        if not nodes & goals:
            excludes[Literal(atom, False)] = nodes
        elif nodes & goals == goals and nodes != table.all_nodes:
            excludes[Literal(atom)] = table.all_nodes ^ nodes
    return table.all_nodes ^ goals, excludes


def covers_nodes(sets: Collection[NodeSet], nodes: NodeSet) -> bool:
    return not nodes & ~reduce(or_, sets, 0)


def _select_goal_literals(
    excludes: Mapping[Literal, NodeSet], nodes: NodeSet, deadline: Deadline
) -> tuple[Literal, ...]:
    """Solve minimum set cover over `nodes`. A literal that alone excludes some node is forced."""
    once = twice = 0
    for covered in excludes.values():
        once, twice = once | covered, twice | once & covered
    forced = [literal for literal, covered in excludes.items() if covered & ~twice]
    for literal in forced:
        nodes &= ~excludes[literal]
    if not nodes:
        return tuple(sorted(forced))
    # Ties are broken by predicate, so that rules learned on the goal of one graph fit the others.
    literals = sorted(
        (literal for literal, covered in excludes.items() if covered & nodes),
        key=lambda literal: (not literal.positive, -len(literal.atom), literal.atom),
    )
    ranks = list(dict.fromkeys((atom[0], positive) for atom, positive in literals))
    weights = [len(literals) * len(ranks) + ranks.index((atom[0], positive)) for atom, positive in literals]
    try:
        with deadline.enforce("inferring the goal"):
            indices = find_minimum_cover([excludes[literal] for literal in literals], weights, nodes)
            cover = [literals[index] for index in indices]
    except OutOfTime:
        cover = list(literals)
        for literal in reversed(literals):
            if covers_nodes([excludes[other] for other in cover if other != literal], nodes):
                cover.remove(literal)
    return tuple(sorted([*forced, *cover]))
