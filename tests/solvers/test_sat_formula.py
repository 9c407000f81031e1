from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.errors import OutOfTime
from strips_learn.solvers.sat_formula import Formula, SatSolver
from strips_learn.utils.deadline import Deadline

CLAUSES = st.lists(st.lists(st.sampled_from([1, 2, 3, -1, -2, -3]), min_size=1, max_size=3), max_size=12)


@given(CLAUSES, st.sampled_from(["minisat", "glucose"]))
def test_solver_agrees_with_exhaustive_enumeration(clauses, backend):
    def is_model(literals):
        return all(not set(clause).isdisjoint(literals) for clause in clauses)

    solver = SatSolver(3, backend=backend)
    solver.clauses += clauses
    expected = any(map(is_model, product((1, -1), (2, -2), (3, -3))))
    assert solver.solve_before(Deadline(), "testing") == expected
    assert not expected or is_model(solver.get_true_literals())


@given(st.lists(st.booleans(), max_size=5), st.integers(0, 6))
def test_cardinality_bound_admits_exactly_the_assignments_within_it(values, limit):
    formula = Formula()
    variables = formula.create_variables(len(values))
    bound = formula.encode_at_most(variables, limit)[limit]
    literals = [variable if value else -variable for variable, value in zip(variables, values, strict=True)]
    assert formula.solve([bound, *literals]) == (sum(values) <= limit)


def test_expired_deadline_raises_with_the_activity():
    with pytest.raises(OutOfTime, match="while testing"):
        SatSolver().solve_before(Deadline(0), "testing")
