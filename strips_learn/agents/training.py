"""Learning an agent from environments, logged episodes, or both."""

import operator
import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from strips_learn.agents.agent import AgentDefinition, AgentWarning, TrainingSummary
from strips_learn.agents.environments import call_environment, get_action_range
from strips_learn.agents.exploration import SEED_RANGE, Explorer
from strips_learn.agents.model_learner import ModelLearner, compute_goal_reward
from strips_learn.agents.observations import (
    Episode,
    ObservationEncoder,
    UserEncoder,
    infer_format,
    select_batch_item,
)
from strips_learn.agents.sketch import learn_subgoals
from strips_learn.errors import InputError, InputTooLarge, Undecided
from strips_learn.utils.deadline import Deadline

MAX_ACTIONS, MAX_DECODED_OBSERVATIONS = 64, 100_000
MIN_CONFIRMED_SHARE = 0.1
"""An incomplete exploration causes a warning if its last misprediction is within this share of its end."""
LOG_FIELDS = ("observations", "actions", "rewards", "terminations")


def _tabulate_factors(env: Any) -> tuple[tuple[int, ...], ...]:
    """Return the results of the environment's `decode` method, if it observes one unwrapped integer."""
    space, inner = env.observation_space, getattr(env, "unwrapped", env)
    if not (type(space).__name__ == "Discrete" and hasattr(inner, "decode")):
        return ()
    if space != inner.observation_space or space.start or space.n > MAX_DECODED_OBSERVATIONS:
        return ()
    return tuple(tuple(map(int, inner.decode(value))) for value in range(space.n))


def _read_log(log: Any, number: int) -> list[list[Any]]:
    """Return the LOG_FIELDS of a mapping or object. Observations may be a dict of arrays."""
    try:
        fields = [log[name] if isinstance(log, Mapping) else getattr(log, name) for name in LOG_FIELDS]
        observations, *others = fields
        if isinstance(observations, Mapping):
            count = min(map(len, observations.values()), default=0)
            observations = [select_batch_item(observations, index) for index in range(count)]
        observations = list(observations)
        others = [
            list(map(convert, values))
            for convert, values in zip((operator.index, float, bool), others, strict=True)
        ]
    except KeyError, AttributeError, TypeError, ValueError:
        raise InputError(
            f"episode {number} must have observations, integer actions, rewards and terminations"
        ) from None
    step_count = len(others[0])
    if not step_count or len(observations) != step_count + 1 or {*map(len, others)} != {step_count}:
        raise InputError(
            f"episode {number} must have n > 0 actions, rewards and terminations, and n + 1 observations"
        )
    if any(others[2][:-1]):
        raise InputError(f"episode {number} continues after a termination")
    return [observations, *others]


def _determine_actions(envs: Sequence[Any], logged_actions: Sequence[int]) -> range:
    ranges = set(map(get_action_range, envs))
    if len(ranges) > 1:
        raise InputError("all environments must have the same action space")
    actions = ranges.pop() if ranges else range(min(0, *logged_actions), max(logged_actions) + 1)
    if len(actions) > MAX_ACTIONS:
        raise InputTooLarge(f"there are {len(actions)} actions, and the limit is {MAX_ACTIONS}")
    if not all(action in actions for action in logged_actions):
        raise InputError("a logged action is outside the action space")
    return actions


def train_agent(
    envs: Sequence[Any],
    logs: Sequence[Any],
    max_steps: int,
    seed: int,
    user_encoder: UserEncoder | None,
    deadline: Deadline,
    progress: Callable[[int], None] | None = None,
) -> AgentDefinition:
    """Explore `envs` for at most `max_steps` steps, and fit a model to those steps and to `logs`."""
    rng = random.Random(seed)
    records = [_read_log(log, number) for number, log in enumerate(logs, 1)]
    actions = _determine_actions(envs, [action for record in records for action in record[1]])
    example = call_environment(envs[0], "reset", seed=rng.choice(SEED_RANGE))[0] if envs else records[0][0][0]
    factors = _tabulate_factors(envs[0]) if envs and not user_encoder else ()
    encoder = ObservationEncoder(infer_format(example, user_encoder, factors), user_encoder)
    learner = ModelLearner(encoder, len(actions), deadline)
    for number, (observations, logged_actions, rewards, terminations) in enumerate(records, 1):
        encoded = list(map(encoder.encode, observations))
        if len({(len(item.cells), item.stride) for item in encoded}) > 1:
            raise InputError(f"the shape of the grid changes within episode {number}")
        indices = [action - actions.start for action in logged_actions]
        learner.episodes.append(Episode(encoded, indices, rewards, terminations[-1]))
    explorer = Explorer(learner, encoder, rng, deadline)
    if envs:
        explorer.run(envs, max_steps, progress)
    predictor = learner.fit()

    episodes, statistics = learner.episodes, explorer.statistics
    goal_reward = compute_goal_reward(episodes)
    summary = TrainingSummary(
        step_count=sum(len(episode.actions) for episode in episodes),
        episode_count=len(episodes),
        win_count=sum(episode.terminated and episode.rewards[-1] >= goal_reward for episode in episodes),
        confirmed_step_count=statistics.step_count - statistics.last_misprediction_step,
        is_complete=statistics.is_complete,
    )
    if not summary.win_count:
        raise Undecided(
            f"no episode terminated with a win in {summary.step_count:,} steps, so the goal is unknown; "
            "use smaller layouts or more steps"
        )
    if not summary.is_complete and summary.confirmed_step_count < MIN_CONFIRMED_SHARE * statistics.step_count:
        message = (
            f"the model still mispredicted step {statistics.last_misprediction_step:,} of "
            f"{statistics.step_count:,}, so it may be incomplete; raise max_steps"
        )
        warnings.warn(message, AgentWarning, stacklevel=3)
    if not summary.is_complete and (outlier := learner.describe_outlier()):
        message = f"{outlier}, and no other step confirms its rule; the environment may be stochastic"
        warnings.warn(message, AgentWarning, stacklevel=3)
    orientation = predictor.model.orientation
    if (register := orientation.heading_register) is not None:
        headings = {transition.state.registers[register] for transition in learner.transitions}
        if unknown := sorted(headings - orientation.headings.keys()):
            message = f"the directions of the headings {unknown} are unknown; add layouts with room to move"
            warnings.warn(message, AgentWarning, stacklevel=3)
    starts = [predictor.model.tracker.track_episode(episode, encoder.palette)[0] for episode in episodes]
    sketch = learn_subgoals(predictor, starts, [presence.pattern for presence in learner.presences], deadline)
    return AgentDefinition(encoder.format, actions.start, goal_reward, predictor.model, sketch, summary)
