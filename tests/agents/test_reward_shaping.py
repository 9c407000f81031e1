"""The learned sketch, and the wrapper that turns it into rewards."""

import random

import pytest
from agents.grid_games import Gems

from strips_learn import InputError, learn_agent, read_domain, shape_rewards
from strips_learn.formats.rules import read_rules
from strips_learn.policy_learning.sieve_termination import find_unproven_rules


@pytest.fixture(scope="module")
def gems_agent():
    return learn_agent(Gems())


def run_episode(env, select_action, seed):
    """Return the `info` of the reset and of each step, with the step's reward and termination."""
    observation, info = env.reset(seed=seed)
    infos, terminated, truncated = [info], False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, info = env.step(select_action(observation))
        infos.append(info | {"reward": reward, "terminated": terminated})
    return infos


def test_key_door_and_exit_are_the_subgoals_in_a_larger_layout(tmp_path):
    agent = learn_agent("minigrid:MiniGrid-DoorKey-5x5-v0", out=tmp_path)
    env = shape_rewards("minigrid:MiniGrid-DoorKey-8x8-v0", tmp_path, gamma=1)
    start, *steps = run_episode(env, lambda observation: agent.predict(observation)[0], seed=1)
    assert (start["potential"], len(start["subgoals"])) == (-3, 2)
    assert [info["intrinsic_reward"] for info in steps if info["subgoal_reached"]] == [1, 1, 1]
    assert not any(info["intrinsic_reward"] for info in steps if not info["subgoal_reached"])
    assert steps[-2]["subgoals"] == ("win",)
    rules = read_rules(tmp_path / "sketch.rules", read_domain(tmp_path / "domain.pddl"))
    assert len(rules.rules) == 2
    assert not find_unproven_rules(rules.rules)


def test_each_gem_is_a_subgoal(gems_agent):
    gems_agent.reset()
    infos = run_episode(shape_rewards(Gems(12, 7), gems_agent), lambda grid: gems_agent.predict(grid)[0], 0)
    assert infos[0]["subgoals"] == ("{cells-c0v4>0} ↦ {cells-c0v4↓}",)
    assert sum(info["subgoal_reached"] for info in infos[1:]) == 8


@pytest.mark.parametrize("seed", range(5))
def test_discounted_intrinsic_return_is_independent_of_the_actions(gems_agent, seed):
    rng = random.Random(seed)
    env = shape_rewards(Gems(), gems_agent, gamma=0.9, scale=0.5)
    start, *steps = run_episode(env, lambda _: rng.randrange(4), seed)
    total = sum(0.9**index * (info["reward"] - info["extrinsic_reward"]) for index, info in enumerate(steps))
    final_potential = 0 if steps[-1]["terminated"] else steps[-1]["potential"]
    assert total == pytest.approx(0.5 * (0.9 ** len(steps) * final_potential - start["potential"]))


def test_invalid_discount_is_refused(gems_agent):
    with pytest.raises(InputError, match="gamma must be between 0 and 1, not 2"):
        shape_rewards(Gems(), gems_agent, gamma=2)
