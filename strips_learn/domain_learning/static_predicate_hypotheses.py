"""The opaque learner's hypotheses about static predicates, which the training graphs leave undetermined.

Unlike normalisation, they change which other graphs the domain accounts for.
"""

from dataclasses import replace
from itertools import product

from strips_learn.domain_learning.normalization.pipeline import build_canonical_model, simplify_predicates
from strips_learn.domain_learning.normalization.rewriter import SUFFIX_SEPARATOR, ModelRewriter
from strips_learn.grounding.truth_table import TruthTable
from strips_learn.model import Atom, Literal, Model, Schema
from strips_learn.model.strips import bind_atom

EQUAL_STATICS_ASSUMPTION = "static predicates that are equal in every graph are one predicate"
SINGLETON_ASSUMPTION = "static preconditions depend on a changed object of which each graph has only one"


def normalize_opaque_model(model: Model) -> Model:
    """Normalise `model` with the hypotheses, and add those that apply to the assumptions of its proof."""
    simplified = simplify_predicates(model, keep_objects=False)
    merged = _merge_equal_statics(simplified)
    linked = _add_singleton_preconditions(merged)
    if model.proof:
        assumptions = model.proof.assumptions
        if merged.domain.schemas != simplified.domain.schemas:
            assumptions += (EQUAL_STATICS_ASSUMPTION,)
        if linked.domain.schemas != merged.domain.schemas:
            assumptions += (SINGLETON_ASSUMPTION,)
        model = replace(model, proof=replace(model.proof, assumptions=assumptions))
    return build_canonical_model(linked, model, keep_objects=False)


def _merge_equal_statics(rewriter: ModelRewriter) -> ModelRewriter:
    """Merge the static predicates whose types and extensions are equal, or equal after reversal."""
    predicates, fluents = rewriter.domain.predicates, rewriter.domain.fluents
    extensions: dict[str, list[tuple[int, Atom]]] = {name: [] for name in predicates if name not in fluents}
    for index, table in enumerate(rewriter.tables):
        for atom in table.columns:
            if atom[0] in extensions:
                extensions[atom[0]].append((index, atom[1:]))
    key_to_representative: dict[object, tuple[str, int]] = {}
    representatives: dict[str, tuple[str, int]] = {}
    for name, extension in extensions.items():
        for step in (1, -1):
            key = predicates[name][::step], frozenset((index, row[::step]) for index, row in extension)
            representatives.setdefault(name, key_to_representative.setdefault(key, (name, step)))
    merged = {name: target for name, target in representatives.items() if target[0] != name}

    def merge_atom(atom: Atom) -> Atom:
        name, step = merged.get(atom[0], (atom[0], 1))
        return (name, *atom[1:][::step])

    kept = {name: types for name, types in predicates.items() if name not in merged}
    return rewriter.map_atoms(merge_atom, kept)


def _add_singleton_preconditions(rewriter: ModelRewriter) -> ModelRewriter:
    """Make the static preconditions of a schema depend on a parameter that has one value in each graph.

    With one door per graph, "the key works in the room" is cheaper than "the key fits the door, which is next
    to the room". The latter accounts for the same graphs, and also for those with more doors.
    """
    for schema in rewriter.domain.schemas:
        if singletons := [name for name in schema.variables if _is_singleton(rewriter, schema, name)]:
            rewriter = _link_singleton_parameter(rewriter, schema, singletons[0])
    return rewriter


def _is_singleton(rewriter: ModelRewriter, schema: Schema, variable: str) -> bool:
    """Whether `variable` occurs in an effect, only in unary atoms, and has one value in each graph."""
    atoms = [atom for atom, _ in (*schema.preconditions, *schema.effects) if atom[0] != "="]
    return (
        variable in schema.effect_variables
        and all(len(atom) == 2 for atom in atoms if variable in atom)
        and all(len(_collect_values(table, schema, variable)) <= 1 for table in rewriter.tables)
    )


def _collect_values(table: TruthTable, schema: Schema, variable: str) -> set[str]:
    position = 1 + schema.variables.index(variable)
    return {action[position] for action in table.actions.values() if action[0] == schema.name}


def _link_singleton_parameter(rewriter: ModelRewriter, schema: Schema, singleton: str) -> ModelRewriter:
    """Add a static predicate between `singleton` and each parameter with a static precondition."""
    domain, types = rewriter.domain, dict(schema.parameters)
    static_atoms = [atom for atom, _ in schema.preconditions if atom[0] not in {"=", *domain.fluents}]
    links = {
        variable: SUFFIX_SEPARATOR.join(("s", schema.name, variable))
        for variable in schema.variables
        if variable != singleton and any(variable in atom for atom in static_atoms)
    }
    if not links:
        return rewriter

    def add_link_atoms(table: TruthTable) -> TruthTable:
        atoms = [
            (name, *pair)
            for variable, name in links.items()
            for pair in product(*(_collect_values(table, schema, term) for term in (variable, singleton)))
        ]
        return replace(table, columns={**table.columns, **dict.fromkeys(sorted(atoms), table.all_nodes)})

    def is_implied(atom: Atom, positive: bool) -> bool:
        if atom not in static_atoms or not set(terms := atom[1:]) <= links.keys():
            return False
        for table in rewriter.tables:
            for values in product(*(_collect_values(table, schema, term) for term in terms)):
                ground_atom = bind_atom(atom, dict(zip(terms, values, strict=True)))
                if not table.find_satisfying_nodes(Literal(ground_atom, positive)):
                    return False
        return True

    preconditions = [literal for literal in schema.preconditions if not is_implied(*literal)]
    preconditions += [Literal((name, variable, singleton)) for variable, name in links.items()]
    linked = replace(schema, preconditions=tuple(preconditions))
    predicates = {name: (types[variable], types[singleton]) for variable, name in links.items()}
    domain = replace(domain, predicates={**domain.predicates, **predicates})
    rewriter = ModelRewriter(domain, tuple(map(add_link_atoms, rewriter.tables)))
    return rewriter.map_schemas(lambda other: linked if other is schema else other)
