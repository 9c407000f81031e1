"""Gymnasium environments as simulators. The steps of one seeded episode are explored."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Real
from random import Random
from typing import Any, NamedTuple

import gymnasium
import numpy

from strips_learn.errors import InputError
from strips_learn.simulators.goal_rule import GoalRule, Outcome
from strips_learn.simulators.protocol import SimulatorError, validate_seed

ROLLOUT_COUNT = 32
"""The number of random episodes that test whether a truncation is caused by a step limit."""


class Transition(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]


class Snapshot(NamedTuple):
    key: Hashable
    outcome: Outcome | None
    """None unless the episode ends in this state."""
    action_mask: tuple[bool, ...] | None
    history: Any
    """The actions since the reset as a linked list: empty, or the earlier history and the last action."""
    depth: int
    parent_checkpoint: Any = None


class GymnasiumSimulator:
    """A deterministic environment with discrete actions, whose observation is its whole state.

    Every step passes through all wrappers. A state is restored by repeating its actions after a reset.
    Truncation ends the episode unless a step limit caused it.
    """

    def __init__(
        self, env: Any, seed: int = 0, labels: Sequence[str] | None = None, goal_reward: float | None = None
    ):
        space = env.action_space
        if not isinstance(space, gymnasium.spaces.Discrete):
            raise InputError(f"the actions must be Discrete, not {space}")
        self._action_range = range(int(space.start), int(space.start + space.n))
        if labels is None:
            labels = [f"a{action}" for action in self._action_range]
        if not isinstance(labels, list | tuple) or not len(labels) == len({*map(str, labels)}) == space.n:
            raise InputError(f"labels must be a list of {space.n} different names, not {labels!r}")
        if goal_reward is not None and not (isinstance(goal_reward, Real) and math.isfinite(goal_reward)):
            raise InputError(f"goal_reward must be a finite number, not {goal_reward!r}")
        self.actions = dict(zip(map(str, labels), self._action_range, strict=True))
        self.env, self.seed = env, validate_seed(seed)
        self.layers = [env]
        """The wrappers from the outermost inwards, then the environment itself."""
        while isinstance(self.layers[-1], gymnasium.Wrapper):
            self.layers.append(self.layers[-1].env)
        self.goal_rule = GoalRule(goal_reward, self._get_declared_max_reward())
        self._time_limits = [layer for layer in self.layers if type(layer) is gymnasium.wrappers.TimeLimit]
        self._get_masks = next((x.action_masks for x in self.layers if hasattr(x, "action_masks")), None)
        self._generator = numpy.random.default_rng(self.seed)
        self._step_limit = math.inf
        self._max_running_depth = 0

    def initial(self) -> Snapshot:
        start = self._reset()
        mask = self._read_action_mask(start)
        return Snapshot((self._encode_state(start.observation), None, mask), None, mask, (), 0)

    def successors(self, state: Snapshot) -> Iterator[tuple[str, Snapshot]]:
        for label, action in self._filter_actions(state.action_mask).items():
            self._verify_restored(state, self._replay_history(state.history))
            yield label, self._take_action(state, action)

    def key(self, state: Snapshot) -> Hashable:
        return state.key

    def is_terminal(self, state: Snapshot) -> bool:
        return state.outcome is not None

    def is_goal(self, state: Snapshot) -> bool:
        return state.outcome is not None and self.goal_rule.is_goal(state.outcome)

    def describe_goal_rule(self) -> str:
        return self.goal_rule.describe_rule()

    def run(self, labels: Sequence[str]) -> Iterator[Snapshot]:
        state = self.initial()
        for label in labels:
            if self.is_terminal(state) or label not in self._filter_actions(state.action_mask):
                return
            yield (state := self._take_action(state, self.actions[label]))

    def _get_declared_max_reward(self) -> float | None:
        """The upper bound of `reward_range`, unless it is uninformative or a wrapper may change rewards."""
        wrappers = gymnasium.wrappers
        passive_types = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
        layer = next(layer for layer in self.layers if type(layer) not in passive_types)
        low, high = getattr(layer, "reward_range", None) or (0, 0)
        return float(high) if low < high < math.inf else None

    def _reset(self) -> Transition:
        observation, info = self.env.reset(seed=self.seed)
        # The seed fixes the start, but must not make random steps look repeatable.
        self.env.unwrapped.np_random = self._generator
        return Transition(observation, 0, False, False, info)

    def _execute_step(self, action: int) -> Transition:
        for wrapper in self._time_limits:
            wrapper._elapsed_steps = -1  # below every limit after the step
        return Transition(*self.env.step(action))

    def _encode_state(self, observation: Any) -> Hashable:
        return freeze_observation(observation)

    def _read_outcome(self, transition: Transition) -> Outcome:
        is_success = transition.info.get("is_success")
        return Outcome(float(transition.reward), None if is_success is None else bool(is_success))

    def _read_action_mask(self, transition: Transition) -> tuple[bool, ...] | None:
        mask = transition.info.get("action_mask")
        if mask is None and isinstance(transition.observation, Mapping):
            mask = transition.observation.get("action_mask")
        if mask is None and self._get_masks:
            mask = self._get_masks()
        if mask is not None and len(mask) != len(self._action_range):
            raise SimulatorError(f"the action mask has {len(mask)} entries, not {len(self._action_range)}")
        return None if mask is None else tuple(map(bool, mask))

    def _filter_actions(self, mask: tuple[bool, ...] | None) -> dict[str, int]:
        if mask is None:
            return self.actions
        return {label: n for label, n in self.actions.items() if mask[n - self._action_range.start]}

    def _take_action(self, state: Snapshot, action: int, checkpoint: Any = None) -> Snapshot:
        """Step the environment, which is in `state`, and leave it in the returned state."""
        transition, history, depth = self._execute_step(action), (state.history, action), state.depth + 1
        outcome = self._read_outcome(transition) if transition.terminated else None
        if transition.truncated and not transition.terminated:
            if self._max_running_depth < depth < self._step_limit:
                if self._is_step_limit(state):
                    self._step_limit = depth
                transition = self._replay_history(history)
            if depth < self._step_limit:
                outcome = Outcome(None)
        elif outcome is None:
            self._max_running_depth = max(self._max_running_depth, depth)
        mask = None if outcome else self._read_action_mask(transition)
        key = self._encode_state(transition.observation), outcome, mask
        self.goal_rule.record_step(float(transition.reward), outcome, key)
        return Snapshot(key, outcome, mask, history, depth, checkpoint)

    def _is_step_limit(self, state: Snapshot) -> bool:
        """Return whether a limit that the environment implements itself truncates the step after `state`.

        That holds if no episode runs longer, and a state is both truncated at this depth and running earlier.
        """
        depth, random = state.depth + 1, Random(self.seed)
        running_states, truncated_states = set(), set()
        for action in self._filter_actions(state.action_mask).values():
            if is_running(self._replay_history((state.history, action))):
                return False
        for _ in range(ROLLOUT_COUNT):
            transition, step_count = self._reset(), 0
            while is_running(transition):
                if step_count == depth:
                    self._max_running_depth = depth
                    return False
                running_states.add(self._encode_state(transition.observation))
                if not (actions := self._filter_actions(self._read_action_mask(transition))):
                    break
                transition = self._execute_step(random.choice([*actions.values()]))
                step_count += 1
            if step_count == depth and not transition.terminated:
                truncated_states.add(self._encode_state(transition.observation))
        return not running_states.isdisjoint(truncated_states)

    def _replay_history(self, history: Any) -> Transition:
        actions = []
        while history:
            history, action = history
            actions.append(action)
        transition = self._reset()
        for action in reversed(actions):
            transition = self._execute_step(action)
        return transition

    def _verify_restored(self, state: Snapshot, transition: Transition) -> None:
        if (self._encode_state(transition.observation), None, state.action_mask) != state.key:
            raise SimulatorError("nondeterministic: the same actions after a reset gave another state")


def is_running(transition: Transition) -> bool:
    return not (transition.terminated or transition.truncated)


def freeze_observation(observation: Any) -> Hashable:
    if isinstance(observation, Mapping):
        return tuple((name, freeze_observation(observation[name])) for name in sorted(observation))
    if isinstance(observation, tuple | list):
        return tuple(map(freeze_observation, observation))
    if getattr(observation, "ndim", 0):
        return observation.tobytes()
    return observation.item() if hasattr(observation, "item") else observation
