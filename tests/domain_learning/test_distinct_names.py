"""Objects, predicates, types and schemas have distinct names, as unified-planning requires."""

from dataclasses import replace

import pytest
from scene_pictures import build_scene_graph
from unified_planning.io import PDDLReader

from strips_learn import explore, learn_domain, scene_problem, verify
from strips_learn.formats.pddl import format_domain, format_problem, parse_domain
from strips_learn.formats.scenes import scenes_of
from strips_learn.model import Edge, StateGraph


def read_object_names(domain, problem):
    """Parse with unified-planning, which raises on a name with two meanings."""
    parsed = PDDLReader().parse_problem_string(format_domain(domain), format_problem(problem, domain))
    return {item.name for item in parsed.all_objects}


def create_token_graph(cells, *, arguments, scenes):
    """A token that moves between any two of `cells`."""
    edges = tuple(
        Edge(source, f"hop({cells[source]},{cells[target]})" if arguments else "hop", target)
        for source in range(len(cells))
        for target in range(len(cells))
        if source != target
    )
    observed = scenes_of([[("token", cell)] for cell in cells]) if scenes else None
    return StateGraph("cells", tuple(cells), edges, goals=frozenset({1}), scenes=observed)


@pytest.mark.parametrize(("arguments", "scenes"), [(True, False), (False, True), (True, True)])
def test_objects_keep_names_that_predicates_types_or_schemas_would_have(arguments, scenes, tmp_path):
    cells = ["p1", "p1_2", "s1", "type1", "hop", "token"]
    graph = create_token_graph(cells, arguments=arguments, scenes=scenes)
    model = learn_domain(graph, out=tmp_path)
    assert read_object_names(model.domain, model.instances[0].problem) == set(cells)
    assert verify(tmp_path / "domain.pddl", graph, jobs=1)[0].answer == "yes"


def test_defined_predicate_avoids_the_names_of_objects():
    graph = build_scene_graph("blocks", 4)
    assert "d1" in learn_domain(graph).definitions
    objects = [*graph.scenes.objects, "d1"]
    model = learn_domain(replace(graph, scenes=replace(graph.scenes, objects=tuple(objects))))
    assert "d1" in read_object_names(model.domain, model.instances[0].problem)
    assert model.definitions.keys() == model.domain.predicates.keys()


def test_invented_names_avoid_opaque_labels():
    graph = explore("delivery(1,3,2)").graph
    renamed = dict(zip(graph.labels, ["o1", "p1", "type1"], strict=True))
    graph = replace(graph, edges=tuple(edge._replace(label=renamed[edge.label]) for edge in graph.edges))
    model = learn_domain(graph, jobs=1)
    assert {schema.name for schema in model.domain.schemas} == {"o1", "p1", "type1"}
    assert len(read_object_names(model.domain, model.instances[0].problem)) == 5


def test_verifier_invents_no_object_that_the_domain_declares():
    domain = parse_domain(
        """(define (domain d) (:types o2) (:predicates (o1 ?x - o2))
        (:action hop :parameters (?x ?y - o2) :precondition (o1 ?x) :effect (and (not (o1 ?x)) (o1 ?y))))"""
    )
    (verdict,) = verify(domain, create_token_graph("abc", arguments=False, scenes=False), jobs=1)
    assert read_object_names(domain, verdict.instance.problem) == {"o3", "o4", "o5"}


def test_object_of_a_new_scene_is_renamed_if_the_domain_declares_its_name():
    model = learn_domain(create_token_graph("abc", arguments=False, scenes=True))
    with pytest.warns(UserWarning, match="object hop is written as hop_2"):
        problem = scene_problem(model, ["token(hop)"], ["token(b)"])
    assert read_object_names(model.domain, problem) == {"hop_2", "b"}


@pytest.mark.parametrize(("arguments", "scenes"), [(True, False), (False, True), (True, True)])
def test_verify_renames_an_object_whose_name_the_domain_declares(arguments, scenes):
    model = learn_domain(create_token_graph("abc", arguments=arguments, scenes=scenes))
    graph = create_token_graph(["hop", "hop_2", "c"], arguments=arguments, scenes=scenes)
    (verdict,) = verify(model, graph, jobs=1)
    assert read_object_names(model.domain, verdict.instance.problem) == {"hop_3", "hop_2", "c"}
