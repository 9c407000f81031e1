"""Model-directed exploration through `reset` and `step`."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from strips_learn.agents.coverage import VALUE_UTILITY, Coverage
from strips_learn.agents.environments import call_environment, get_action_range
from strips_learn.agents.features import State
from strips_learn.agents.model_learner import ModelLearner, UnexplainedSteps, compute_goal_reward
from strips_learn.agents.observations import Episode, ObservationEncoder
from strips_learn.agents.orientation import Transition
from strips_learn.agents.planning import MAX_NOVELTY, Node, enumerate_steps, find_plan
from strips_learn.agents.tracking import reveal_start_cell
from strips_learn.agents.world_model import Ending, Predictor
from strips_learn.errors import InputError
from strips_learn.utils.deadline import Deadline

CONFIRMATION_EPISODES = 10
"""Exploration stops after this many consecutive episodes per environment with nothing to test or correct."""
UTILITY_THRESHOLDS = (0.03, 0.005, 0.0)
"""Steps of less utility are ignored until EPISODES_PER_THRESHOLD episodes have offered no other."""
EPISODES_PER_THRESHOLD = 3
MAX_EPISODE_STEPS = 200
MAX_SCALAR_UTILITY = 0.15
"""Without a grid, higher utilities count as this one, so that one tour makes all likely tests."""
MAX_EXPANSIONS = 3000
MAX_FIT_FAILURES, MAX_RETRY_DELAY = 20, 32
"""After a failure, random steps precede the next attempt. Their number doubles up to MAX_RETRY_DELAY."""
RANDOM_WALK_STEPS = 10
RESET_PROBABILITY = 0.7
"""Of a reset instead of a random walk, if the goal is unknown and nothing is left to test."""
LOOKAHEAD_DEPTH = 4
"""How much deeper than the nearest untested step a more useful one is sought."""
SEED_RANGE = range(1 << 20, 1 << 31)
"""The seeds of training episodes. Small seeds are left for evaluation."""


@dataclass
class ExplorationStatistics:
    step_count: int = 0
    last_misprediction_step: int = 0
    is_complete: bool = False


class Explorer:
    """Takes the most useful untested step within reach, and refits the model after each misprediction."""

    def __init__(
        self, learner: ModelLearner, encoder: ObservationEncoder, rng: random.Random, deadline: Deadline
    ):
        self.statistics = ExplorationStatistics()
        self._learner, self._encoder, self._rng, self._deadline = learner, encoder, rng, deadline
        self._predictor: Predictor | None = None
        self._coverage: Coverage | None = None
        self._failure_count, self._next_fit_step = 0, 1
        self._is_informative, self._min_utility = False, 0.0
        self._has_moved = False

    def run(self, envs: Sequence[Any], max_steps: int, progress: Callable[[int], None] | None = None) -> None:
        """Run episodes in each of `envs` in turn."""
        confirmation_count = episode_count = 0
        self._min_utility = next(thresholds := iter(UTILITY_THRESHOLDS))
        while self.statistics.step_count < max_steps and not self.statistics.is_complete:
            self._is_informative = False
            self._run_episode(envs[episode_count % len(envs)], max_steps)
            episode_count += 1
            confirmation_count = 0 if self._is_informative else confirmation_count + 1
            if self._min_utility and confirmation_count >= EPISODES_PER_THRESHOLD * len(envs):
                self._min_utility, confirmation_count = next(thresholds), 0
            self.statistics.is_complete = confirmation_count >= CONFIRMATION_EPISODES * len(envs)
            if progress:
                progress(self.statistics.step_count)

    def _refit(self) -> State | None:
        """Return the current state under a new model, or None if there is no model.

        A few steps can suggest a wrong avatar or direction, so a failure is final only if it persists.
        """
        learner, step_count = self._learner, self.statistics.step_count
        self._is_informative, self._predictor = True, None
        self.statistics.last_misprediction_step = step_count
        if step_count < self._next_fit_step:
            return None
        try:
            self._predictor = learner.fit()
        except UnexplainedSteps:
            self._failure_count += 1
            if self._failure_count == MAX_FIT_FAILURES:
                raise
            self._next_fit_step = step_count + min(2**self._failure_count, MAX_RETRY_DELAY)
            return None
        self._failure_count = 0
        self._coverage = Coverage(self._predictor, learner.presences, learner.transitions)
        return learner.latest_state

    def _run_episode(self, env: Any, max_steps: int) -> None:
        palette, statistics = self._encoder.palette, self.statistics
        first = self._encoder.encode(call_environment(env, "reset", seed=self._rng.choice(SEED_RANGE))[0])
        self._learner.episodes.append(episode := Episode([first]))
        state = self._predictor.model.tracker.create_state(first, palette) if self._predictor else None
        state = state or self._refit()
        env_actions = get_action_range(env)
        actions: list[int] = []
        self._has_moved = False
        while statistics.step_count < max_steps and len(episode.actions) < MAX_EPISODE_STEPS:
            self._deadline.check("exploring")
            actions = actions or self._choose_actions(state, len(env_actions), episode)
            if not actions:
                return
            action = actions.pop(0)
            raw, reward, terminated, truncated, _ = call_environment(env, "step", env_actions[action])
            statistics.step_count += 1
            observation = self._encoder.encode(raw)
            if (len(observation.cells), observation.stride) != (len(first.cells), first.stride):
                raise InputError("the shape of the grid changed within an episode")
            episode.observations.append(observation)
            episode.actions.append(action)
            episode.rewards.append(float(reward))
            episode.terminated = bool(terminated)
            if state is None or (state := self._check_step(state, episode)) is None:
                state, actions = self._refit(), []
            if terminated or truncated:
                return

    def _check_step(self, state: State, episode: Episode) -> State | None:
        """Return the state after the last step of `episode`, or None if the model mispredicts that step."""
        assert self._predictor and self._coverage
        action, tracker = episode.actions[-1], self._predictor.model.tracker
        successor = tracker.update_state(state, action, episode.observations[-1], self._encoder.palette)
        if not self._has_moved and successor.position != state.position:
            state, self._has_moved = reveal_start_cell(state, successor), True
            successor = tracker.update_state(state, action, episode.observations[-1], self._encoder.palette)
        ending = Ending.RUNNING
        if episode.terminated:
            is_win = episode.rewards[-1] >= compute_goal_reward(self._learner.episodes)
            ending = Ending.WON if is_win else Ending.LOST
        if self._predictor.predict_step(state, action) != (successor, ending):
            return None
        self._coverage.record(Transition(state, action, successor))
        return successor

    def _choose_actions(self, state: State | None, action_count: int, episode: Episode) -> list[int]:
        """Return a path to an untested step, or else to a win, or else a random walk. Empty means reset."""
        if state is None or self._predictor is None:
            return [self._rng.randrange(action_count)]
        has_goal = Ending.WON in self._predictor.model.ending_tree.outcomes
        target = self._find_untested_step(state, 1, self._min_utility)
        if target is None and has_goal and (plan := find_plan(self._predictor, state, MAX_EXPANSIONS)):
            return [node.action for node in plan]
        if target is None and not (has_goal and episode.actions):
            target = self._find_untested_step(state, MAX_NOVELTY, 0 if has_goal else self._min_utility)
        if target is not None:
            self._is_informative = True
            return [node.action for node in target.list_steps()]
        if self._min_utility or (episode.actions and (has_goal or self._rng.random() < RESET_PROBABILITY)):
            return []
        self._is_informative = True
        return self._rng.choices(range(action_count), k=RANDOM_WALK_STEPS)

    def _find_untested_step(self, state: State, max_novelty: int, min_utility: float) -> Node | None:
        """Return the step with the greatest utility per action. Steps that change nothing cost less."""
        assert self._predictor and self._coverage
        best, best_score = None, 0.0
        for node in enumerate_steps(self._predictor, state, MAX_EXPANSIONS, max_novelty, False):
            if best and (
                node.depth > best.depth + LOOKAHEAD_DEPTH or VALUE_UTILITY / node.depth < best_score
            ):
                break
            assert node.parent is not None
            utility = self._coverage.estimate_utility(node.parent.state, node.action)
            gain = utility if state.cells else min(utility, MAX_SCALAR_UTILITY)
            score = gain / (node.depth + (node.state != node.parent.state) / 2)
            if score > best_score and utility >= min_utility:
                best, best_score = node, score
        return best
