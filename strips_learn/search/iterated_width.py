"""IW(k): breadth-first search that prunes the states that are not novel."""

from collections.abc import Callable, Iterator
from functools import partial

from strips_learn.errors import TooManyStates
from strips_learn.grounding.task import ActionIndex, ActionSet, PackedState, Task
from strips_learn.search.literal_index import LiteralIndex
from strips_learn.search.novelty import GoalPairNoveltyTable, NoveltyTable, create_novelty_table
from strips_learn.state_space.expansion import compute_state_limit
from strips_learn.utils.deadline import Deadline

MAX_SEARCH_STATES = 10_000_000
STATES_BEFORE_SHORTCUT = 100_000
_MAX_CACHED_ACTION_BITS = 1 << 28

type GoalTest = Callable[[PackedState, ActionSet], ActionIndex | None]
"""Maps a state and its applicable actions to an action that reaches a subgoal, if there is one."""


class SearchTree:
    """The generated states, each with its parent and generating action. The root is node 0."""

    def __init__(self, task: Task, root: PackedState, max_states: int):
        self.max_states = compute_state_limit(task, max_states)
        self.states, self._parents, self._actions = [root], [0], [0]

    def add_node(self, parent: int, action: ActionIndex, state: PackedState) -> int:
        if len(self.states) >= self.max_states:
            raise TooManyStates(f"the search passed its limit of {self.max_states:,} states")
        self.states.append(state)
        self._parents.append(parent)
        self._actions.append(action)
        return len(self.states) - 1

    def extract_path(self, node: int, last_action: ActionIndex) -> list[ActionIndex]:
        """Return the actions from the root to `node`, followed by `last_action`."""
        actions = [last_action]
        while node:
            actions.append(self._actions[node])
            node = self._parents[node]
        return actions[::-1]


class WidthSearch:
    """Runs IW on one task from any state, and counts expanded states.

    If `allows_shortcuts` is set and IW(2) has expanded STATES_BEFORE_SHORTCUT states in total, a search with
    a GoalPairNoveltyTable precedes it. That search need not find a closest subgoal.
    """

    def __init__(self, task: Task, deadline: Deadline):
        self.task, self.deadline = task, deadline
        self.literals = LiteralIndex(task)
        self.max_states = MAX_SEARCH_STATES
        self.expanded_count = 0
        self.allows_shortcuts = self.took_shortcut = False
        self._states_before_shortcut = STATES_BEFORE_SHORTCUT

    def run_iterated_width(
        self, root: PackedState, width: int, goal_test: GoalTest
    ) -> tuple[list[ActionIndex], int] | None:
        """Return the path and width of the first of IW(0), IW(1), ... IW(`width`) that succeeds.

        After IW(4) it skips to `width`, since higher widths prune almost the same states.
        """
        for bound in (*range(min(width, 5)), width):
            if path := self.run_fixed_width(root, bound, goal_test):
                return path, bound
        return None

    def run_fixed_width(self, root: PackedState, width: int, goal_test: GoalTest) -> list[ActionIndex] | None:
        """Return a path to a subgoal. `goal_test` precedes pruning, so width 0 looks one step ahead."""
        create_table = (
            partial(create_novelty_table, self.literals, root, width, self.deadline) if width else None
        )
        if width == 2 and self.allows_shortcuts:
            previous_count = self.expanded_count
            try:
                return self._search_breadth_first(root, create_table, goal_test, self._states_before_shortcut)
            except TooManyStates:
                pass
            finally:
                self._states_before_shortcut -= self.expanded_count - previous_count
            create_goal_table = partial(GoalPairNoveltyTable, self.literals, root)
            if path := self._search_breadth_first(root, create_goal_table, goal_test, self.max_states):
                self.took_shortcut = True
                return path
        return self._search_breadth_first(root, create_table, goal_test, self.max_states)

    def _search_breadth_first(
        self,
        root: PackedState,
        create_table: Callable[[], NoveltyTable] | None,
        goal_test: GoalTest,
        max_states: int,
    ) -> list[ActionIndex] | None:
        """Apply `goal_test` when a node is generated, which avoids generating the last layer."""
        task, tree = self.task, SearchTree(self.task, root, max_states)
        cache_capacity = _MAX_CACHED_ACTION_BITS // (1 + len(task.actions))
        node_to_actions: dict[int, int] = {}

        def generate_nodes() -> Iterator[int]:
            yield 0
            if create_table:
                table = create_table()
                for node, state in enumerate(tree.states):
                    self.deadline.check("searching")
                    if (actions := node_to_actions.pop(node, None)) is None:
                        actions = task.get_applicable_actions(state)
                    for action, successor in table.generate_novel_successors(state, actions):
                        yield tree.add_node(node, action, successor)

        for node in generate_nodes():
            self.deadline.check("searching")
            self.expanded_count += 1
            actions = task.get_applicable_actions(state := tree.states[node])
            if (last_action := goal_test(state, actions)) is not None:
                return tree.extract_path(node, last_action)
            if len(node_to_actions) < cache_capacity:
                node_to_actions[node] = actions
        return None
