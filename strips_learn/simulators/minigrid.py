"""MiniGrid and BabyAI environments as simulators, with their full state instead of the agent's view."""

import math
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

import gymnasium
import numpy
from minigrid.core.roomgrid import Room
from minigrid.core.world_object import Wall, WorldObj
from minigrid.envs.babyai.core.verifier import GoToInstr, Instr, ObjDesc, SeqInstr

from strips_learn.errors import InputError
from strips_learn.simulators.checkpoint import SCALAR_TYPES, STATELESS_TYPES, Checkpoint
from strips_learn.simulators.environments import GymnasiumSimulator, Snapshot, Transition
from strips_learn.simulators.goal_rule import Outcome

COUNTER_PROBE_STEPS = 256
CONSTANT_TYPES = (
    Wall,
    Room,
    gymnasium.spaces.Discrete,
    gymnasium.spaces.Dict,
    gymnasium.envs.registration.EnvSpec,
)
OPAQUE_TYPES = (*STATELESS_TYPES, *CONSTANT_TYPES, gymnasium.Env, gymnasium.Space)
SEPARATELY_ENCODED_ATTRIBUTES = frozenset({"grid", "agent_pos", "agent_dir", "carrying"})
RENDERING_ATTRIBUTES = frozenset({"window", "clock", "render_size"})
BOOKKEEPING_ATTRIBUTES = frozenset({"step_count", "max_steps", "room_grid", "_np_random", "_np_random_seed"})
UNKEYED_ATTRIBUTES = SEPARATELY_ENCODED_ATTRIBUTES | RENDERING_ATTRIBUTES | BOOKKEEPING_ATTRIBUTES
"""These are encoded separately, or have no influence on the next state."""


class MiniGridSimulator(GymnasiumSimulator):
    """A state is restored from a checkpoint of the environment and all its wrappers.

    Its key has the grid, the agent, the progress of a BabyAI mission, and the other attributes of the
    environment and of the user's wrappers, except step counters.
    """

    def __init__(
        self,
        env: Any,
        seed: int = 0,
        labels: Sequence[str] | None = None,
        goal_reward: float | None = None,
        actions: Sequence[str] | None = None,
    ):
        self._base = env.unwrapped
        if labels is None and env.action_space is self._base.action_space:
            names = [action.name for action in self._base.actions]
            labels = names[: env.action_space.n] if env.action_space.n <= len(names) else None
        super().__init__(env, seed, labels, goal_reward)
        if actions is not None:
            if not isinstance(actions, list | tuple) or not {*map(str, actions)} <= self.actions.keys():
                raise InputError(f"actions must be a list of names among {', '.join(self.actions)}")
            self.actions = {name: self.actions[name] for name in actions}
        # Most tasks ignore `done`, and its self-loops would add a label that has no edge.
        self._optional_label = "done" if actions is None else None
        user_layers = [layer for layer in self.layers if not _is_library_class(type(layer))]
        self._reads_observations = bool(user_layers)
        self._keyed_layers = [*(layer for layer in user_layers if layer is not self._base), self._base]
        self._reset()
        self._observation = self._base.gen_obs()
        self._unkeyed_attributes = [set(UNKEYED_ATTRIBUTES) for _ in self._keyed_layers]
        for layer, names_to_skip in zip(self._keyed_layers, self._unkeyed_attributes, strict=True):
            spaces = [name for name, value in vars(layer).items() if isinstance(value, gymnasium.Space)]
            names_to_skip.update(spaces)
        if user_layers and self.actions:
            self._exclude_step_counters()

    def initial(self) -> Snapshot:
        return super().initial()._replace(parent_checkpoint=Checkpoint(self.env, CONSTANT_TYPES))

    def successors(self, state: Snapshot) -> Iterator[tuple[str, Snapshot]]:
        # Most successors are never expanded, so they hold their parent's checkpoint and not their own.
        checkpoint = state.parent_checkpoint
        checkpoint.restore()
        if state.history:
            self._verify_restored(state, self._execute_step(state.history[1]))
            checkpoint = Checkpoint(self.env, CONSTANT_TYPES)
        for label, action in self._filter_actions(state.action_mask).items():
            checkpoint.restore()
            successor = self._take_action(state, action, checkpoint)
            if label != self._optional_label or successor.key != state.key:
                yield label, successor

    def describe_goal_rule(self) -> str:
        if self.goal_rule.goal_reward is None:
            return "terminal states with a positive final reward, except on lava"
        return super().describe_goal_rule()

    def _execute_step(self, action: int) -> Transition:
        base = self._base
        max_steps, base.max_steps = base.max_steps, math.inf  # also makes the reward independent of time
        if not self._reads_observations:
            # Computing the agent's view dominates the time of a step.
            base.gen_obs = lambda: self._observation | {"image": self._observation["image"].copy()}
        try:
            return super()._execute_step(action)
        finally:
            base.max_steps = max_steps
            if not self._reads_observations:
                del base.gen_obs

    def _read_outcome(self, transition: Transition) -> Outcome:
        # Reward shaping depends on the path, so the key has only the verdict.
        if (goal_reward := self.goal_rule.goal_reward) is not None:
            return Outcome(goal_reward if transition.reward >= goal_reward else -math.inf)
        cell = self._base.grid.get(*self._base.agent_pos)
        return Outcome(0, bool(transition.reward > 0) and (cell is None or cell.type != "lava"))

    def _exclude_step_counters(self) -> None:
        """Remove from the key each attribute that has a new value after every repetition of one action.

        Such a counter or log would make the graph infinite. If the episode terminates, as when fuel runs
        out, the attributes are state and stay in the key.
        """
        transition, samples = self._reset(), []
        for step_index in range(COUNTER_PROBE_STEPS):
            actions = self._filter_actions(self._read_action_mask(transition))
            if not actions or (transition := self._execute_step(next(iter(actions.values())))).terminated:
                return
            samples.append(self._encode_attributes())
            if transition.truncated and step_index:
                break
        for index, names_to_skip in enumerate(self._unkeyed_attributes):
            for name in samples[0][index]:
                if len({sample[index].get(name) for sample in samples}) == len(samples):
                    names_to_skip.add(name)

    def _encode_state(self, observation: Any) -> Hashable:
        base = self._base
        cells = tuple([cell and (type(cell) is Wall or self._encode_object(cell)) for cell in base.grid.grid])
        x, y = base.agent_pos
        carried = base.carrying and self._encode_object(base.carrying)
        attributes = tuple(frozenset(values.items()) for values in self._encode_attributes())
        return cells, int(x), int(y), int(base.agent_dir), carried, attributes

    def _encode_attributes(self) -> list[dict[str, Hashable]]:
        return [
            {
                name: value if type(value) in SCALAR_TYPES else self._encode_value(value, ())
                for name, value in vars(layer).items()
                if name not in names_to_skip
            }
            for layer, names_to_skip in zip(self._keyed_layers, self._unkeyed_attributes, strict=True)
        ]

    def _encode_object(self, item: WorldObj, ancestors: tuple[int, ...] = ()) -> Hashable:
        """Encode a grid object by value, so that interchangeable objects give the same key."""
        return tuple(
            [
                value if type(value) in SCALAR_TYPES else self._encode_value(value, (*ancestors, id(item)))
                for name, value in vars(item).items()
                if name not in ("init_pos", "cur_pos")
            ]
        )

    def _encode_value(self, value: Any, ancestors: tuple[int, ...]) -> Hashable:
        """Encode any attribute. `ancestors` has the ids of the enclosing objects, to stop at a cycle."""
        if type(value) in SCALAR_TYPES or isinstance(value, numpy.generic):
            return value
        if isinstance(value, WorldObj):
            return None if id(value) in ancestors else self._encode_reference(value, ancestors)
        if isinstance(value, Instr):
            return self._encode_mission(value)
        if isinstance(value, numpy.ndarray):
            return self._encode_value(value.tolist(), ancestors)
        if isinstance(value, OPAQUE_TYPES) or id(value) in ancestors:
            return value if isinstance(value, Enum) else None
        ancestors = (*ancestors, id(value))
        if isinstance(value, list | tuple | deque | bytearray):
            return tuple([self._encode_value(item, ancestors) for item in value])
        if isinstance(value, set | frozenset):
            return frozenset(self._encode_value(item, ancestors) for item in value)
        items = value.items() if isinstance(value, Mapping) else getattr(value, "__dict__", {}).items()
        return frozenset(self._encode_value(item, ancestors) for item in items)

    def _encode_reference(self, item: WorldObj, ancestors: tuple[int, ...] = ()) -> Hashable:
        """Encode an object that is tracked by identity: its cell distinguishes it from equal objects."""
        cells = self._base.grid.grid
        if item in cells:
            return cells.index(item)
        return "carried" if item is self._base.carrying else self._encode_object(item, ancestors)

    def _encode_mission(self, instruction: Any) -> Hashable:
        """Encode what a BabyAI verifier still reads. Its stale bookkeeping would split equal states."""
        if isinstance(instruction, SeqInstr):
            parts = (instruction.a_done, instruction.instr_a), (instruction.b_done, instruction.instr_b)
            return tuple(status == "success" or self._encode_mission(part) for status, part in parts)
        positions = frozenset(instruction.desc.obj_poss if isinstance(instruction, GoToInstr) else ())
        descriptions = [value for value in vars(instruction).values() if isinstance(value, ObjDesc)]
        targets = [frozenset(map(self._encode_reference, each.obj_set)) for each in descriptions]
        return positions, instruction.lastStepMatch, *targets


def _is_library_class(layer_type: type) -> bool:
    return layer_type.__module__.partition(".")[0] in ("gymnasium", "minigrid")
