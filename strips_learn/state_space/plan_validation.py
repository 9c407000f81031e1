"""Plan validation on the lifted domain, independent of the grounding and search that produced the plan."""

from strips_learn.formats.plans import format_action, format_literal
from strips_learn.model import Domain, Literal, Plan, Problem
from strips_learn.model.strips import bind_atom, split_type
from strips_learn.model.type_hierarchy import group_objects_by_type


def find_plan_violation(domain: Domain, problem: Problem, plan: Plan) -> str | None:
    """Return why `plan` does not solve `problem`, or None if it does."""
    schemas = {schema.name: schema for schema in domain.schemas}
    type_to_objects = {
        type_name: set(names) for type_name, names in group_objects_by_type(domain, problem).items()
    }
    cost_terms = {schema.name: schema.cost_terms for schema in domain.schemas}
    state = {*problem.init, *(("=", name, name) for name in (*domain.constants, *problem.objects))}
    for number, action in enumerate(plan, 1):
        step = f"step {number}, {format_action(action)}"
        schema = schemas.get(action[0])
        if schema is None or len(schema.parameters) != len(action) - 1:
            return f"{step}, is not an action of the domain"
        binding = dict(zip(schema.variables, action[1:], strict=True))
        for variable, type_name in schema.parameters:
            if not any(
                binding[variable] in type_to_objects.get(member, ()) for member in split_type(type_name)
            ):
                return f"{step}: {binding[variable]} is not of type {type_name}"
        for atom, positive in schema.preconditions:
            if (bind_atom(atom, binding) in state) != positive:
                return f"{step}, needs {format_literal(Literal(bind_atom(atom, binding), positive))}"
        for term in cost_terms[schema.name]:
            if problem.defined_costs is not None and bind_atom(term, binding) not in problem.defined_costs:
                return f"{step}: its cost {format_action(bind_atom(term, binding))} is undefined"
        state -= {bind_atom(atom, binding) for atom, positive in schema.effects if not positive}
        state |= {bind_atom(atom, binding) for atom, positive in schema.effects if positive}
    for literal in problem.goal:
        if (literal.atom in state) != literal.positive:
            return f"the goal {format_literal(literal)} does not hold at the end"
    return None
