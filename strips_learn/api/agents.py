"""Learning, loading and evaluating agents for Gymnasium environments."""

import math
import os
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

from strips_learn.agents.agent import Agent
from strips_learn.agents.environments import get_action_range, load_environment
from strips_learn.agents.evaluation import Evaluation, run_episodes
from strips_learn.agents.observations import UserEncoder
from strips_learn.agents.storage import FILE_NAMES, format_files, read_definition
from strips_learn.agents.training import train_agent
from strips_learn.api.inputs import validate_counts
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.json_text import parse_json
from strips_learn.formats.output import OutputDirectory
from strips_learn.simulators.protocol import validate_seed
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.agents.reward_shaping import SketchRewardWrapper


def _read_logs(logs: Iterable[Any] | PathLike) -> list[Any]:
    if not isinstance(logs, str | os.PathLike):
        return list(logs)
    if not isinstance(episodes := parse_json(read_text(logs), logs), list):
        raise InputError("expected a list of episodes", logs)
    return episodes


def learn_agent(
    envs: Any = (),
    *,
    max_steps: int = 2000,
    seed: int = 0,
    out: PathLike | None = None,
    logs: Iterable[Any] | PathLike = (),
    encoder: UserEncoder | None = None,
    time_limit: float | None = None,
    progress: Callable[[int], None] | None = None,
) -> Agent:
    """Learn the rules and the goal of an environment in small layouts, and return an agent for any layout.

    Args:
        envs: A Gymnasium environment, a factory or a name, or a list of those with the same rules.
        max_steps: The limit on calls of `step`, over all environments. It may be 0 if there are `logs`.
        out: The directory in which to store the agent.
        logs: Episodes, each with `observations`, `actions`, `rewards` and `terminations`, or a JSON file.
        encoder: Maps an observation to an integer grid or vector, or to a dict of those.
        progress: Receives the number of steps taken, after each episode.

    Raises:
        Undecided: No episode was won, or no deterministic model explains the steps that the message names.
    """
    deadline = Deadline(time_limit)
    seed = validate_seed(seed)
    output = OutputDirectory(out, "learn-agent", [logs])
    output.reserve(FILE_NAMES)
    environments = list(map(load_environment, envs if isinstance(envs, list | tuple) else [envs]))
    if not (episodes := _read_logs(logs)) or max_steps != 0:
        validate_counts(max_steps=max_steps)
    if not environments and not episodes:
        raise InputError("expected at least one environment or logged episode")
    with deadline.enforce("learning the agent"):
        definition = train_agent(environments, episodes, max_steps, seed, encoder, deadline, progress)
    if out is not None:
        output.write(format_files(definition))
    return Agent(definition, encoder)


def load_agent(path: PathLike, *, encoder: UserEncoder | None = None) -> Agent:
    """Read the agent that `learn_agent` stored in `path`. No code is stored, so pass its `encoder` again."""
    definition = read_definition(path)
    if definition.observation_format.has_user_encoder and encoder is None:
        raise InputError("this agent was learned with an encoder; pass the same one to load_agent", path)
    return Agent(definition, encoder)


def _load_agent_and_environment(agent: Agent | PathLike, env: Any) -> tuple[Agent, Any]:
    agent = agent if isinstance(agent, Agent) else load_agent(agent)
    env = load_environment(env)
    actions = get_action_range(env)
    if not all(action + agent.definition.first_action in actions for action in agent.predictor.actions):
        raise InputError(f"the agent has actions that are not in {env.action_space}")
    return agent, env


def shape_rewards(env: Any, agent: Agent | PathLike, *, gamma: float = 0.99, scale: float = 1.0) -> Any:
    """Return `env` in a wrapper that adds the subgoals of the agent's sketch, and rewards for reaching them.

    Args:
        env: An environment, a factory or a name, with the observations on which the agent was trained.
        gamma: The discount factor of the learner. Only for that one are the optimal policies unchanged.
        scale: The factor of the intrinsic rewards.
    """
    if not (isinstance(gamma, Real) and 0 <= gamma <= 1):
        raise InputError(f"gamma must be between 0 and 1, not {gamma!r}")
    if not (isinstance(scale, Real) and math.isfinite(scale)):
        raise InputError(f"scale must be a finite number, not {scale!r}")
    agent, env = _load_agent_and_environment(agent, env)
    return SketchRewardWrapper(env, agent, gamma, scale)


def evaluate_agent(
    agent: Agent | PathLike,
    env: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    max_episode_steps: int = 10_000,
    time_limit: float | None = None,
) -> Evaluation:
    """Run `agent` in `env` with the reset seeds `seed`, `seed + 1`... Training uses no seed below 2**20."""
    deadline = Deadline(time_limit)
    validate_counts(episodes=episodes, max_episode_steps=max_episode_steps)
    seeds = range(first_seed := validate_seed(seed), first_seed + episodes)
    agent, env = _load_agent_and_environment(agent, env)
    with deadline.enforce("evaluating the agent"):
        return run_episodes(agent, env, seeds, max_episode_steps, deadline)
