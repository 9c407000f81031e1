"""The Gymnasium wrapper that reports the subgoals of an agent's sketch and adds potential-based rewards."""

from typing import Any

import gymnasium

from strips_learn.agents.agent import Agent
from strips_learn.agents.features import State
from strips_learn.agents.pddl_export import build_sketch_rules
from strips_learn.errors import InputError
from strips_learn.formats.rule_notation import format_rule_lines

FINAL_SUBGOAL = "win"


class SketchRewardWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds `scale * (gamma * potential(successor) - potential(state))` to each reward.

    The potential of a terminal state is 0, so the optimal policies for the discount `gamma` are unchanged.
    """

    def __init__(self, env: Any, agent: Agent, gamma: float, scale: float):
        super().__init__(env)
        self._agent, self._gamma, self._scale = agent, gamma, scale
        self._rules = build_sketch_rules(agent.definition)
        self._rule_lines = format_rule_lines(self._rules)
        self._features = agent.definition.sketch.list_features()
        self._state: State | None = None
        self._potential = self._max_potential = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observation, info = self.env.reset(seed=seed, options=options)
        state = self._agent.create_state(self._agent.encoder.encode(observation))
        sketch_info = self._enter_state(state, is_terminal=False)
        self._max_potential = self._potential
        return observation, info | sketch_info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise InputError("call reset before step")
        observation, reward, terminated, truncated, info = self.env.step(action)
        definition, encoder = self._agent.definition, self._agent.encoder
        state = definition.model.tracker.update_state(
            self._state, int(action) - definition.first_action, encoder.encode(observation), encoder.palette
        )
        old_potential, extrinsic_reward = self._potential, float(reward)
        info = info | self._enter_state(state, terminated)
        intrinsic_reward = self._scale * (self._gamma * self._potential - old_potential)
        is_win = extrinsic_reward >= definition.goal_reward
        info |= {
            "subgoal_reached": is_win if terminated else self._potential > self._max_potential,
            "intrinsic_reward": intrinsic_reward,
            "extrinsic_reward": extrinsic_reward,
        }
        self._max_potential = max(self._max_potential, self._potential)
        return observation, extrinsic_reward + intrinsic_reward, terminated, truncated, info

    def _enter_state(self, state: State, is_terminal: bool) -> dict[str, Any]:
        """Make `state` the current one, and return its entries of `info`."""
        palette, sketch = self._agent.encoder.palette, self._agent.definition.sketch
        self._state = state
        self._potential = 0 if is_terminal else sketch.compute_potential(state, palette)
        values = [feature.evaluate(state, palette) for feature in self._features]
        rules = zip(self._rules.rules, self._rule_lines, strict=True)
        subgoals = tuple(line for rule, line in rules if rule.is_applicable(values)) or (FINAL_SUBGOAL,)
        return {
            "subgoals": () if is_terminal else subgoals,
            "sketch_features": dict(zip(self._rules.names, values, strict=True)),
            "potential": self._potential,
        }
