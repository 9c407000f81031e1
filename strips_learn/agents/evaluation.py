"""Running an agent on seeded episodes."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from strips_learn.agents.agent import Agent
from strips_learn.agents.environments import call_environment
from strips_learn.utils.deadline import Deadline


@dataclass(frozen=True)
class Evaluation:
    episode_count: int
    win_count: int
    failed_seeds: tuple[int, ...]
    mean_reward: float
    mean_step_count: float
    misprediction_count: int
    max_first_action_seconds: float
    """Like the next field, the CPU time spent in `predict`."""
    mean_later_action_seconds: float


def run_episodes(
    agent: Agent, env: Any, seeds: Iterable[int], max_steps: int, deadline: Deadline
) -> Evaluation:
    """Run one episode for each seed, until it ends or has taken `max_steps` steps."""
    earlier_mispredictions = len(agent.mispredictions)
    returns, failed_seeds = [], []
    durations: list[list[float]] = []
    for seed in seeds:
        observation, _ = call_environment(env, "reset", seed=seed)
        agent.reset()
        returns.append(0.0)
        durations.append([])
        for _ in range(max_steps):
            deadline.check("evaluating the agent")
            start = time.process_time()
            action, _ = agent.predict(observation)
            durations[-1].append(time.process_time() - start)
            observation, reward, terminated, truncated, _ = call_environment(env, "step", action)
            returns[-1] += float(reward)
            if terminated or truncated:
                break
        if not (terminated and reward >= agent.definition.goal_reward):
            failed_seeds.append(seed)
    return Evaluation(
        episode_count=len(returns),
        win_count=len(returns) - len(failed_seeds),
        failed_seeds=tuple(failed_seeds),
        mean_reward=fmean(returns),
        mean_step_count=fmean(map(len, durations)),
        misprediction_count=len(agent.mispredictions) - earlier_mispredictions,
        max_first_action_seconds=max(episode[0] for episode in durations),
        mean_later_action_seconds=fmean([item for episode in durations for item in episode[1:]] or [0]),
    )
