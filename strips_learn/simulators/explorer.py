"""Incremental construction of a simulator's state graph."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from strips_learn.errors import TooManyStates
from strips_learn.formats.scenes import Scene, scenes_of
from strips_learn.model import Edge, Scenes, StateGraph
from strips_learn.simulators.goal_rule import GoalRule
from strips_learn.simulators.model_simulators import copy_node_data
from strips_learn.simulators.protocol import CheckedSimulator, Simulator, SimulatorError
from strips_learn.utils.deadline import Deadline

MAX_STATES = 1_000_000
EAGERLY_CHECKED_NODE_COUNT = 32

type Move = tuple[str, Hashable]
"""A label and the key of its successor state."""


class Explorer:
    """Expanding a state records the labels of its edges, and following an edge expands its target.

    Nodes are numbered in order of discovery, so their indices are stable as the graph grows.
    """

    def __init__(self, simulator: Simulator, name: str = "simulator", max_states: int = MAX_STATES):
        self.simulator = CheckedSimulator(simulator, name)
        self.name, self.max_states = name, max_states
        self.edges: list[Edge] = []
        self.keys: list[Hashable] = []
        self.moves: dict[int, list[Move]] = {}
        """The moves of each expanded node, without self-loops."""
        self.pending_moves: dict[int, dict[Move, Any]] = {}
        """The unfollowed moves and their successor states, by node."""
        self.terminal: dict[int, Any] = {}
        """The state of each terminal node."""
        self._key_to_node: dict[Hashable, int] = {}
        self._names: list[str] = []
        self._scenes: list[Scene] = []
        self._goals: set[int] = set()
        self._self_loops: dict[int, tuple[str, ...]] = {}
        """The labels of the self-loops of each node that has some."""
        self._mixed_self_loops: set[tuple[int, str]] = set()
        """The self-loops whose label also has a move at the same node."""
        self._unchecked: dict[int, Any] = {}
        """The latest state of each node that has not been checked for determinism."""

    def start(self) -> None:
        if not self.keys:
            state = self.simulator.get_initial_state()
            self._add_node(self.simulator.get_key(state), state)
            self._expand_node(0, state)

    def follow_move(self, node: int, move: Move) -> int:
        """Follow `move` from `node`, and return the target node."""
        label, key = move
        pending = self.pending_moves.get(node, {})
        if move not in pending:
            return self._key_to_node[key]
        state, target = pending[move], self._key_to_node.get(key)
        if is_new := target is None:
            target = self._add_node(key, state)
        elif target in self._unchecked:
            self._unchecked[target] = state
        assert target is not None
        self.edges.append(Edge(node, label, target))
        del pending[move]
        if not pending:
            del self.pending_moves[node]
        if is_new:
            self._expand_node(target, state)
        return target

    def list_unfollowed_moves(self) -> list[tuple[int, Move]]:
        """Return the pending moves in the order of `build_graph().unfollowed`."""
        return [(node, move) for node, moves in self.pending_moves.items() for move in moves]

    def truncate_edges(self, edge_count: int) -> None:
        """Free memory, keeping the first `edge_count` edges. Nodes that lose edges become unexpanded."""
        for node in self.pending_moves:
            self.moves.pop(node, None)
        for mapping in (self.pending_moves, self._unchecked, self._key_to_node):
            mapping.clear()
        for moves in self.moves.values():
            moves.clear()
        while len(self.edges) > edge_count:
            self.moves.pop(self.edges.pop().source, None)
        node_count = 1 + max((edge.target for edge in self.edges), default=0)
        del self.keys[node_count:], self._names[node_count:], self._scenes[node_count:]

    def _add_node(self, key: Hashable, state: Any) -> int:
        node = len(self.keys)
        if node >= self.max_states:
            raise TooManyStates(f"{self.name} has more than {self.max_states:,} states, and may never end")
        name = self.simulator.call_optional_method("name", state, "") or str(node)
        if self.simulator.has_scenes:
            self._scenes[node:] = [self.simulator.get_scene(state)]
        if self.simulator.call_optional_method("is_goal", state):
            self._goals.add(node)
        self._names.append(name)
        self.keys.append(key)
        self._key_to_node[key] = node
        return node

    def _expand_node(self, node: int, state: Any) -> None:
        if self.simulator.call_optional_method("is_terminal", state):
            self.terminal[node] = state
            return
        key, all_moves = self.keys[node], self.simulator.get_moves(state)
        if self.simulator.get_key(state) != key:
            raise SimulatorError("successors changed a state; it must work on a copy", self.name)
        moves = {move: successor for move, successor in all_moves.items() if move[1] != key}
        if len(moves) < len(all_moves):
            self._self_loops[node] = labels = tuple(label for label, target in all_moves if target == key)
            self._mixed_self_loops.update((node, label) for label, _ in moves if label in labels)
        if moves:
            self.pending_moves[node] = moves
        self.moves[node] = list(moves)
        if not getattr(self.simulator.simulator, "deterministic", False):
            self._unchecked[node] = state
            if node < EAGERLY_CHECKED_NODE_COUNT:
                self._check_node(node, state)

    def check_determinism(self, deadline: Deadline) -> None:
        """Expand each node again from the latest state with its key, to detect randomness or a coarse key."""
        if self.simulator.get_key(self.simulator.get_initial_state()) != self.keys[0]:
            raise SimulatorError("nondeterministic: two calls of initial gave different states", self.name)
        for node in list(self._unchecked):
            deadline.check("checking that the simulator is deterministic")
            self._check_node(node, self._unchecked.pop(node))

    def _check_node(self, node: int, state: Any) -> None:
        repeated_moves = {move for move in self.simulator.get_moves(state) if move[1] != self.keys[node]}
        if differing := repeated_moves.symmetric_difference(self.moves[node]):
            del self.moves[node]
            self._self_loops.pop(node, None)
            label = min(label for label, _ in differing)
            raise SimulatorError(
                f"nondeterministic: {label!r} had different results at node {self._names[node]}; either the "
                "simulator is random, or its key leaves out part of the state",
                self.name,
            )

    def build_graph(self, *, dead_ends: bool = False, omit_unfollowed: bool = False) -> StateGraph:
        """Return the explored graph. Terminal goals are unexpanded, or have no actions with `dead_ends`.

        With `omit_unfollowed`, a node with unfollowed edges is marked unexpanded instead.
        """
        node_count = len(self.keys)
        terminal = frozenset(node for node in self.terminal if node < node_count)
        unexpanded = frozenset(range(node_count)).difference(self.moves, terminal)
        if isinstance(goal_rule := getattr(self.simulator.simulator, "goal_rule", None), GoalRule):
            goal_rule.is_graph_complete = not (unexpanded or self.pending_moves)
        if omit_unfollowed:
            unexpanded = unexpanded.union(self.pending_moves)
        pending = {} if omit_unfollowed else self.pending_moves
        # A GoalRule compares rewards, so its verdict on a terminal state can change as the graph grows.
        goals = {node for node in self._goals if node < node_count} - terminal
        for node in terminal:
            if self.simulator.call_optional_method("is_goal", self.terminal[node]):
                goals.add(node)
        self_loops = frozenset(
            (node, label)
            for node, labels in self._self_loops.items()
            if node < node_count
            for label in labels
        )
        # At an unexpanded node, a self-loop would deny the omitted moves of the same label.
        inconclusive = self_loops & {loop for loop in self._mixed_self_loops if loop[0] in unexpanded}
        names = self._names[:node_count]
        graph = StateGraph(
            self.name,
            tuple(names if len(set(names)) == node_count else map(str, range(node_count))),
            tuple(self.edges),
            goals=frozenset(goals) if self.simulator.has_goals else None,
            unfollowed=tuple((node, label) for node, moves in pending.items() for label, _ in moves),
            unexpanded=unexpanded if dead_ends else unexpanded | terminal,
            dropped_self_loops=len(inconclusive),
            self_loops=self_loops - inconclusive,
            terminal=terminal,
            scenes=self._build_scenes(),
        )
        if isinstance(source := getattr(self.simulator.simulator, "source_graph", None), StateGraph):
            if dead_ends:
                # A graph without terminal marks records its terminal states as unexpanded nodes.
                terminal = source.terminal or source.unexpanded
                source = replace(source, terminal=terminal, unexpanded=source.unexpanded - terminal)
            return copy_node_data(graph, source, self.keys)
        return graph

    def _build_scenes(self) -> Scenes | None:
        if not (scenes := self._scenes[: len(self.keys)]):
            return None
        objects = dict.fromkeys(name for scene in scenes for name in scene.objects)
        constants = list(map(str, getattr(self.simulator.simulator, "scene_constants", ())))
        return scenes_of([scene.atoms for scene in scenes], (), objects, constants, self.name)

    def replay(self, path: Iterable[tuple[str, int | None]]) -> bool:
        """Execute the (label, optional target node) steps of `path`, and return whether they reach a goal."""
        steps, simulator = list(path), self.simulator
        run, labels = getattr(simulator.simulator, "run", None), [label for label, _ in steps]
        states = simulator.call_method("run", lambda: list(run(labels))) if run else None
        state = simulator.get_initial_state()
        for step, (label, node) in enumerate(steps):
            candidates = self._find_successors(state, label) if states is None else states[step : step + 1]
            if node is not None:
                candidates = [target for target in candidates if simulator.get_key(target) == self.keys[node]]
            if len(candidates) != 1:
                if node is not None:
                    cause = f"does not lead to node {self._names[node]}"
                else:
                    cause = "has several results; name the node" if candidates else "is not applicable"
                raise SimulatorError(f"step {step + 1} fails: {label!r} {cause}", self.name)
            state = candidates[0]
        return bool(simulator.call_optional_method("is_goal", state))

    def _find_successors(self, state: Any, label: str) -> list[Any]:
        if self.simulator.call_optional_method("is_terminal", state):
            return []
        return [successor for move, successor in self.simulator.get_moves(state).items() if move[0] == label]
