"""Counterexample-guided selection of predicates and preconditions, as an implicit hitting set problem."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

from strips_learn.solvers.hitting_set import HittingSetSolver
from strips_learn.utils.deadline import Deadline


def select_candidates[Candidate: Hashable](
    compute_cost: Callable[[Candidate], Sequence[int]],
    constraint_generators: Sequence[Callable[[Collection[Candidate]], Iterable[Iterable[Candidate]]]],
    deadline: Deadline,
    *,
    get_dependencies: Callable[[Candidate], Iterable[Candidate]] = lambda _: (),
    find_conflicts: Callable[[Collection[Candidate]], Sequence[Iterable[Candidate]]] = lambda _: (),
    initial_constraints: Iterable[Iterable[Candidate]] = (),
) -> Collection[Candidate]:
    """Return a selection of minimum lexicographic cost that has no counterexample and no conflict.

    A constraint lists the candidates that eliminate a counterexample. Each of `constraint_generators` yields
    constraints that a selection violates, and is called only if the earlier ones yield none. A conflict lists
    candidates that cannot all be selected. A selection includes the dependencies of its members.
    """
    solver = HittingSetSolver(compute_cost, get_dependencies)
    constraints = list(initial_constraints)
    while True:
        for constraint in constraints:
            solver.add_constraint(constraint)
        selection = dict.fromkeys(solver.solve(deadline))
        deadline.check("choosing predicates")
        for conflict in (conflicts := find_conflicts(selection)):
            solver.add_constraint(negated_elements=conflict)
        for generate_constraints in constraint_generators:
            if constraints := list(generate_constraints(selection)):
                break
        if not constraints and not conflicts:
            return selection
