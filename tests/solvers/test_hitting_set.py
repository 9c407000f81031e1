from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from strips_learn.solvers.hitting_set import HittingSetEnumerator, HittingSetSolver, find_minimum_cover
from strips_learn.utils.bitsets import build_bitset, list_bits
from strips_learn.utils.deadline import Deadline

COSTS = st.lists(st.integers(1, 6), min_size=9, max_size=9).map(sorted)
CORES = st.lists(
    st.sets(st.integers(0, 8), min_size=1, max_size=5).map(build_bitset), min_size=1, max_size=40
)


def find_missed_cores(cores, selected):
    return [core for core in cores if not core & build_bitset(selected)]


def assert_optimal(costs, cores, selected):
    subsets = (subset for size in range(10) for subset in combinations(range(9), size))
    expected = min(
        sum(costs[i] for i in subset) for subset in subsets if not find_missed_cores(cores, subset)
    )
    assert not find_missed_cores(cores, selected)
    assert sum(costs[i] for i in selected) == expected


@given(COSTS, CORES)
def test_max_sat_solver_finds_a_minimum_hitting_set(costs, cores):
    solver = HittingSetSolver(lambda element: [costs[element]])
    for core in cores:
        solver.add_constraint(list_bits(core))
    assert_optimal(costs, cores, solver.solve(Deadline()))


@given(COSTS, CORES)
def test_minimum_cover_is_a_minimum_hitting_set_of_the_transposed_problem(costs, cores):
    sets = [build_bitset([i for i, core in enumerate(cores) if core >> element & 1]) for element in range(9)]
    assert_optimal(costs, cores, find_minimum_cover(sets, costs, (1 << len(cores)) - 1))


@given(COSTS, CORES)
@settings(max_examples=150)
def test_lazily_added_cores_give_a_minimum_hitting_set(costs, cores):
    known_cores = cores[:1]
    enumerator = HittingSetEnumerator(costs, known_cores, Deadline())
    for selected in filter(
        None, (selected for budget in range(1, 60) for selected in enumerator.enumerate_within_budget(budget))
    ):
        if not find_missed_cores(cores, selected):
            break
        known_cores.append(find_missed_cores(cores, selected)[0])

    assert_optimal(costs, cores, selected)


def test_greedy_element_hits_the_most_cores_per_cost():
    cores = [build_bitset(core) for core in ({0, 1, 2, 3}, {2, 3}, {2, 3}, {0, 3})]
    assert HittingSetEnumerator([2, 2, 2, 9], cores, Deadline()).select_greedy_element(cores[0]) == 2


def test_required_elements_cost_nothing():
    sets = HittingSetEnumerator([1, 1, 5], [0b100, 0b010], Deadline()).enumerate_within_budget(
        1, required=[2]
    )
    assert next(sets) == [1, 2]
