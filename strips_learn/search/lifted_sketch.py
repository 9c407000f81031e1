"""SIW_R on a lifted task, for problems that are too large to ground.

A state can have millions of applicable actions, so IW enumerates one action for each distinct instance of the
effects that matter. Means-ends plans for the open goals are searched for a subgoal first. That subgoal
need not be a closest one, so a run that gets stuck is repeated without means-ends analysis.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations

from strips_learn.errors import TooManyStates
from strips_learn.features.incremental_evaluator import IncrementalEvaluator
from strips_learn.model import Atom
from strips_learn.model.expression import Expression
from strips_learn.model.rules import Rules
from strips_learn.search.feature_influence import find_influencing_predicates, list_required_changes
from strips_learn.search.means_ends import MeansEndsSearch
from strips_learn.search.policy import ProgressCallback, execute_policy
from strips_learn.search.solution import Solution, Stuck
from strips_learn.search.subgoals import describe_rules
from strips_learn.search.transition_graphs import Relaxation
from strips_learn.state_space.conjunctive_query import ConjunctiveQuery, collect_variables
from strips_learn.state_space.lifted_successors import InterleavedSuccessorGenerator, StateDelta
from strips_learn.state_space.lifted_task import GroundAction, LiftedTask, Operator
from strips_learn.utils.bitsets import list_bits, pack_bits
from strips_learn.utils.deadline import Deadline

MAX_STORED_BYTES = 1 << 30
MAX_FAILED_PROPOSALS = 3
"""Goals for which means-ends analysis may fail in one subproblem."""

type _Path = list[GroundAction]


def solve_lifted_task(
    task: LiftedTask, rules: Rules, width: int, deadline: Deadline, progress: ProgressCallback | None = None
) -> Solution:
    """Follow `rules` with searches up to `width`. `task` starts and ends in its initial state."""
    with deadline.enforce("indexing the problem"):
        generator = InterleavedSuccessorGenerator(task, deadline)
        policy = _LiftedSketchPolicy(task, generator, rules, width, deadline)
    try:
        try:
            plan = execute_policy(generator, policy, progress)
        except Stuck:
            if not policy.took_shortcut:
                raise
            policy.allows_shortcuts = False
            plan = execute_policy(generator, policy, progress)
    finally:
        task.roll_back(0)
        generator.synchronize(generator.initial)
    name = "lifted SIW_R" if width else "lifted policy"
    return Solution(plan, name, policy.subproblem_count, policy.largest_width, policy.expanded_count)


class InterleavedEvaluator(IncrementalEvaluator):
    """Evaluates `features` in the bit sets of `generator.get_values`, whose atoms are numbered on demand."""

    def __init__(self, features: Sequence[Expression], generator: InterleavedSuccessorGenerator):
        self._generator = generator
        super().__init__(features, generator.domain, generator.problem, list(generator.atoms.values()))

    def locate_atoms(
        self, primitive: Expression, entries: list[tuple[int | None, int, int]]
    ) -> tuple[int, Callable[[int], tuple[int, int]]]:
        atoms, get_pair = self._generator.atoms, self.context.build_pair_getter(primitive)
        predicates = () if primitive.constructor == "c_one_of" else primitive.arguments[:1]
        return self._generator.get_predicate_mask(predicates), lambda bit: get_pair(atoms[bit])


class _LiftedSketchPolicy:
    def __init__(
        self,
        task: LiftedTask,
        generator: InterleavedSuccessorGenerator,
        rules: Rules,
        width: int,
        deadline: Deadline,
    ):
        self._task, self._generator, self._rules = task, generator, rules
        self._max_width, self._deadline = width, deadline
        self._evaluator = InterleavedEvaluator(rules.features, generator)
        self._means_ends = MeansEndsSearch(task, deadline)
        self._get_query = cache(self._compile_query)
        self._get_influences = cache(
            lambda index, increases: find_influencing_predicates(
                task.domain, rules.features[index], increases
            )
        )
        self._read_predicates = {
            predicate
            for index in range(len(rules.features))
            for increases in (True, False)
            for predicate, _ in self._get_influences(index, increases)
        }
        self._decisive_predicates = self._read_predicates | {atom[0] for atom, _ in task.problem.goal}
        conditions = [x for schema in task.domain.schemas for x in schema.preconditions] + [
            *task.problem.goal
        ]
        negated = {atom[0] for atom, positive in conditions if not positive}
        self._negated_mask = generator.get_predicate_mask(negated)
        self._novel_effects = [
            (operator, atom)
            for operator in task.operators.values()
            for atom, positive in operator.schema.effects
            if positive or atom[0] in negated
        ]
        self.allows_shortcuts, self.took_shortcut, self.expanded_count = True, False, 0

    def reset(self) -> None:
        self._roots: set[bytes] = set()
        self._proposal: _Path = []
        self._goals = deque(self._task.problem.goal)
        self.subproblem_count = self.largest_width = 0

    def select_actions(self, root: StateDelta) -> _Path:
        generator = self._generator
        self.subproblem_count += 1
        before = self._evaluator.evaluate_features(generator.get_values(root))
        if (key := pack_bits(root)) in self._roots:
            raise Stuck(f"the rules loop: a state comes back as {self._describe_subproblem(before)}")
        self._check_memory(len(self._roots), root)
        self._roots.add(key)
        satisfies_rule = self._rules.build_subgoal_test(self._evaluator.functions, generator.get_values(root))

        def is_subgoal(state: StateDelta) -> bool:
            self._deadline.check("searching")
            return state != root and (generator.is_goal(state) or satisfies_rule(generator.get_values(state)))

        proposals = self._generate_proposals(root)
        self._proposal = self._proposal or next(proposals, [])
        if path := self._follow_proposal(root, is_subgoal):
            return path
        for width in (*range(min(self._max_width, 5)), self._max_width):
            for proposal in proposals if width == 1 else ():
                self._proposal = proposal
                if path := self._follow_proposal(root, is_subgoal):
                    return path
            if path := self._search_breadth_first(root, before, is_subgoal, width):
                self.largest_width, self._proposal = max(self.largest_width, width), []
                return path
        cause = f"IW({width}) reaches no subgoal" if width else "no single action reaches a subgoal"
        raise Stuck(f"stuck at width {width}: {cause} in {self._describe_subproblem(before)}")

    def _describe_subproblem(self, values: tuple[int, ...]) -> str:
        return f"subproblem {self.subproblem_count:,}; {describe_rules(self._rules, values)}"

    def _check_memory(self, state_count: int, state: StateDelta) -> None:
        if state_count * (500 + state.bit_length() // 8) > MAX_STORED_BYTES:
            raise TooManyStates(f"the search passed its limit of {state_count:,} states")

    def _generate_proposals(self, root: StateDelta) -> Iterator[_Path]:
        """Yield means-ends plans for the false goals, in round-robin order across subproblems."""
        task, failure_count = self._task, 0
        for _ in range(len(self._goals) if self.allows_shortcuts else 0):
            self._generator.synchronize(root)
            self._goals.rotate(-1)
            if task.holds(goal := self._goals[-1]):
                continue
            if self._means_ends.achieve_goal(goal, (), Relaxation.VARIABLES):
                plan = task.trail.copy()
                task.roll_back(0)
                yield plan
            elif (failure_count := failure_count + 1) == MAX_FAILED_PROPOSALS:
                return

    def _follow_proposal(self, state: StateDelta, is_subgoal: Callable[[StateDelta], bool]) -> _Path:
        """Remove and return the shortest prefix of the proposal that reaches a subgoal, if there is one."""
        for length, action in enumerate(self._proposal if self._max_width else self._proposal[:1], 1):
            if is_subgoal(state := self._generator.apply_action(state, action)):
                path, self._proposal = self._proposal[:length], self._proposal[length:]
                self.took_shortcut |= length > 1
                return path
        return []

    def _search_breadth_first(
        self, root: StateDelta, before: tuple[int, ...], is_subgoal: Callable[[StateDelta], bool], width: int
    ) -> _Path:
        """Run IW(`width`). Successors are tested before pruning, so width 0 looks one step ahead."""
        generator = self._generator
        nodes: list[tuple[StateDelta, tuple[GroundAction, ...]]] = [(root, ())]
        novelty = _NoveltyTable(generator.get_values(root), self._negated_mask, width)

        def generate_nodes() -> Iterator[tuple[StateDelta, tuple[GroundAction, ...]]]:
            yield nodes[0]
            for state, path in nodes if width else ():
                for action in self._iterate_actions(state, self._list_novelty_projections(width)):
                    successor = generator.apply_action(state, action)
                    if novelty.add_state(generator.get_values(successor), state ^ successor):
                        self._check_memory(len(nodes) + novelty.tuple_count // 4, successor)
                        nodes.append((successor, (*path, action)))
                        yield nodes[-1]

        for state, path in generate_nodes():
            self.expanded_count += 1
            for action in self._iterate_actions(state, self._list_subgoal_projections(state, before)):
                if is_subgoal(generator.apply_action(state, action)):
                    return [*path, action]
        return []

    def _list_novelty_projections(self, width: int) -> list[tuple[Operator, Iterable[Atom]]]:
        if width == 1:
            return [(operator, [atom]) for operator, atom in self._novel_effects]
        return [(x, [atom for atom, _ in x.schema.effects]) for x in self._task.operators.values()]

    def _list_subgoal_projections(
        self, state: StateDelta, before: tuple[int, ...]
    ) -> Iterator[tuple[Operator, Iterable[Atom]]]:
        """Yield the operators that can reach a subgoal from `state`, with the effects that decide it."""
        generator = self._generator
        after = self._evaluator.evaluate_features(generator.get_values(state))
        rules = [
            list_required_changes(x, before, after) for x in self._rules.rules if x.is_applicable(before)
        ]
        open_goal_count = generator.count_open_goals(state)
        for operator in self._task.operators.values():
            effects = operator.schema.effects
            changes = {(atom[0], positive) for atom, positive in effects}
            if open_goal_count <= len(effects):
                yield operator, [atom for atom, _ in effects if atom[0] in self._decisive_predicates]
            elif any(all(changes & self._get_influences(*change) for change in rule) for rule in rules):
                yield operator, [atom for atom, _ in effects if atom[0] in self._read_predicates]

    def _iterate_actions(
        self, state: StateDelta, projections: Iterable[tuple[Operator, Iterable[Atom]]]
    ) -> Iterator[GroundAction]:
        """Yield for each operator one applicable action for each distinct instance of its atoms."""
        for operator, atoms in projections:
            variables = tuple(collect_variables(atoms))
            self._generator.synchronize(state)
            skipped: list[Atom] = []
            for row in self._get_query(operator, variables).find_rows({}, skipped=skipped):
                self._deadline.check("searching")
                skipped.append((operator.schema.name, *variables))
                yield operator.instantiate(row)
                self._generator.synchronize(state)

    def _compile_query(self, operator: Operator, variables: tuple[str, ...]) -> ConjunctiveQuery:
        return ConjunctiveQuery(self._task.state, operator.conditions, (), operator.layout, variables)


class _NoveltyTable:
    """The tuples of at most `width` literals, over the atoms that have differed from `root`.

    Literal i is atom i, and literal ~i its negation, which counts only for atoms in `negated_mask`.
    """

    def __init__(self, root: int, negated_mask: int, width: int):
        self._root, self._negated_mask, self._width = root, negated_mask, width
        self._touched = 0
        self._tuples: set[frozenset[int]] = set()

    @property
    def tuple_count(self) -> int:
        return len(self._tuples)

    def add_state(self, values: int, changed: int) -> bool:
        """Record the tuples of `values` with an atom in `changed`. Return whether one of them is new."""
        previous_count = len(self._tuples)
        self._touched |= changed
        literals = self._list_literals(values, self._touched) if self._width > 1 else []
        new_literals = self._list_literals(values, changed)
        differing = set(self._list_literals(values, values ^ self._root)) if literals else set()
        for literal in self._list_literals(values, changed & (values ^ self._root)):
            self._tuples.add(frozenset([literal]))
        for size in range(1, min(self._width, len(literals))):
            for others in combinations(literals, size):
                self._tuples.update(
                    frozenset((literal, *others))
                    for literal in new_literals
                    if literal in differing or not differing.isdisjoint(others)
                )
        return len(self._tuples) > previous_count

    def _list_literals(self, values: int, atoms: int) -> list[int]:
        return list_bits(values & atoms) + [~atom for atom in list_bits(~values & atoms & self._negated_mask)]
