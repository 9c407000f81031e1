"""A model as a directory: domain.pddl, a problem for each graph, and the self-contained result.json."""

import json
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from strips_learn import __version__
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.graphs.records import build_graph_from_records, build_node_attributes
from strips_learn.formats.json_text import parse_json
from strips_learn.formats.manifest import DOMAIN_FILE, RESULT_FILE, RESULT_FORMAT
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.pddl import format_domain, format_problem, parse_domain, parse_problem
from strips_learn.formats.pddl.signatures import parse_signature
from strips_learn.formats.plans import format_action
from strips_learn.formats.traces import parse_action
from strips_learn.model import Atom, Cost, Domain, Instance, Model, Proof, Scenes, StateGraph
from strips_learn.model.trajectory import Signature, TrajectoryProof
from strips_learn.utils.garbage_collection import pause_garbage_collection
lazy from strips_learn.formats.scenes import serialize_scenes

FORMAT_VERSION = 1
MAX_STEM_BYTES = 230

_GENERATED_PROBLEM = re.compile(
    r"\(define \(problem \S+\)\n    \(:domain learned\)\n    \(:objects( |\n|o\d+|- \S+(?=[\s)]))*\)[^;]*\Z"
)
_MODEL_KEYS = (
    "format",
    "format_version",
    "cost",
    "proof",
    "versions",
    "labels",
    "definitions",
    "domain",
    "is_signature",
)


def generate_file_stems(names: Sequence[str]) -> list[str]:
    """Return a file stem for each name, with a suffix -2, -3... on case-insensitive collisions."""
    stems = [re.sub(r"[/\\\x00-\x1f]", "_", name) or "graph" for name in names]
    stems = [stem.encode(errors="replace")[:MAX_STEM_BYTES].decode(errors="ignore") for stem in stems]
    requested, used = {stem.casefold() for stem in stems}, {"domain"}
    for index, stem in enumerate(stems):
        number = 1
        while (key := stems[index].casefold()) in used or (number > 1 and key in requested):
            number += 1
            stems[index] = f"{stem}-{number}"
        used.add(key)
    return stems


def list_model_files(graphs: Sequence[StateGraph]) -> list[str]:
    """Return the names of the files in the directory of a model of `graphs`."""
    stems = generate_file_stems([graph.name for graph in graphs])
    return [DOMAIN_FILE, *(f"{stem}.pddl" for stem in stems), RESULT_FILE]


def format_problem_files(domain: Domain, instances: Sequence[Instance]) -> dict[str, str]:
    """Return the file name and the PDDL text of each of `instances`, in order."""
    stems = generate_file_stems([instance.graph.name for instance in instances])
    texts = {}
    for stem, instance in zip(stems, instances, strict=True):
        (name,) = generate_pddl_names([instance.problem.name], default_name="problem").values()
        texts[f"{stem}.pddl"] = format_problem(replace(instance.problem, name=name), domain)
    return texts


def is_generated_problem(path: Path) -> bool:
    """Whether `path` holds a learned problem beside a result.json, as an earlier run leaves it."""
    with suppress(InputError):
        return path.with_name(RESULT_FILE).exists() and bool(_GENERATED_PROBLEM.match(read_text(path)))
    return False


def is_formatted_problem(path: Path, domain: Domain) -> bool:
    """Whether `path` holds a problem as strips-learn writes it: for `domain`, or with generated objects."""
    with suppress(InputError):
        text = read_text(path)
        is_generated = bool(_GENERATED_PROBLEM.match(text))
        return is_generated or format_problem(parse_problem(text, domain), domain) == text
    return False


@pause_garbage_collection()
def format_model_files(model: Model, run: Mapping[str, Any] | None = None) -> dict[str, str]:
    """Return the name and the text of each file in the directory of `model`."""
    run = dict(run or {})
    domain, problems = format_domain(model.domain), format_problem_files(model.domain, model.instances)
    document = {
        "format": RESULT_FORMAT,
        "format_version": FORMAT_VERSION,
        "cost": Cost.from_domain(model.domain)._asdict(),
        "proof": serialize_proof(model.proof),
        **{key: value for key, value in run.items() if key not in _MODEL_KEYS},
        "versions": {"strips-learn": __version__, "python": platform.python_version()}
        | run.get("versions", {}),
        "labels": dict(sorted(model.labels.items())),
        "definitions": dict(model.definitions),
        "domain": domain,
        **({"is_signature": True} if isinstance(model.domain, Signature) else {}),
        "instances": [
            {"file": name, "problem": text, **_serialize_instance(instance)}
            for (name, text), instance in zip(problems.items(), model.instances, strict=True)
        ],
    }
    return {DOMAIN_FILE: domain, **problems, RESULT_FILE: _encode_json_document(document) + "\n"}


def serialize_proof(proof: Proof | None) -> dict[str, Any] | None:
    return None if proof is None else {**asdict(proof), "cost": proof.cost._asdict()}


def _serialize_instance(instance: Instance) -> dict[str, Any]:
    graph, names = instance.graph, instance.graph.nodes
    nodes = [
        {"id": name, **marks, "state": sorted(map(format_action, state))}
        for name, marks, state in zip(names, build_node_attributes(graph), instance.states, strict=True)
    ]
    edges = [
        {"source": names[source], "label": label, "target": names[target], "action": format_action(action)}
        for (source, label, target), action in zip(graph.edges, instance.actions, strict=True)
    ]
    record: dict[str, Any] = {"graph": graph.name, "dropped_self_loops": graph.dropped_self_loops}
    if graph.self_loops:
        loops = sorted(graph.self_loops)
        record["self_loops"] = [{"node": names[node], "label": label} for node, label in loops]
    if instance.object_names:
        record["object_names"] = dict(sorted(instance.object_names.items()))
    if scenes := graph.scenes:
        record["scenes"] = serialize_scenes(scenes, nodes)
    return record | {"nodes": nodes, "edges": edges}


_encode_json_line = json.JSONEncoder(default=str).encode


def _encode_json_document(record: Mapping[str, Any], indent: str = "") -> str:
    """Return `record` as JSON with one line for each key, node and edge."""
    inner, lines = f"{indent}  ", []
    for key, value in record.items():
        if key in ("instances", "nodes", "edges", "self_loops") and isinstance(value, list):
            rows: Iterable[str] = map(_encode_json_line, value)
            if key == "instances":
                rows = (_encode_json_document(row, f"{inner}  ") for row in value)
            text = "[" + ",".join(f"\n{inner}  {row}" for row in rows) + f"\n{inner}]"
        else:
            text = _encode_json_line(value)
        lines.append(f"{inner}{_encode_json_line(key)}: {text}")
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def read_model(directory: PathLike) -> Model:
    """Read a model and its graphs from its `directory` or its result.json. No other file is read."""
    return read_result(directory)[0]


@pause_garbage_collection()
def read_result(directory: PathLike) -> tuple[Model, dict[str, Any]]:
    """Return the model and the `run` metadata that was written with it."""
    path = Path(directory, RESULT_FILE) if Path(directory).is_dir() else Path(directory)
    if path.suffix.lower() == ".pddl":
        raise InputError(f"expected the directory that learn-domain wrote, or its {RESULT_FILE}", path)
    document = parse_json(read_text(path), path)
    if not isinstance(document, dict) or document.get("format") != RESULT_FORMAT:
        raise InputError(f"not the {RESULT_FILE} of a model; learn-domain writes one", path)
    if (version := document.get("format_version")) != FORMAT_VERSION:
        raise InputError(f"has format version {version!r}; this release reads {FORMAT_VERSION}", path)
    try:
        run = {key: value for key, value in document.items() if key not in (*_MODEL_KEYS, "instances")}
        return _deserialize_model(document, path), run | {"versions": dict(document["versions"])}
    except KeyError as error:
        raise InputError(f"damaged: {error.args[0]!r} is missing", path) from None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"damaged: {error}", path) from None


def _deserialize_model(document: dict[str, Any], path: Path) -> Model:
    parse_text = parse_signature if document.get("is_signature") else parse_domain
    domain = parse_text(document["domain"], f"the domain in {path}")
    proof = document["proof"]
    if proof is not None:
        texts = {
            key: tuple(proof[key]) for key in ("assumptions", "unvalidated", "rare_actions") if key in proof
        }
        proof_class = TrajectoryProof if "step_counts" in proof else Proof
        proof = proof_class(**proof | texts | {"cost": Cost(**proof["cost"])})
    instances = [_deserialize_instance(record, domain, path) for record in document["instances"]]
    if proof and proof.method == "arguments":
        instances = [item if item.object_names else _infer_object_names(item) for item in instances]
    labels = {schema.name: str(document["labels"][schema.name]) for schema in domain.schemas}
    definitions = {name: str(text) for name, text in document["definitions"].items()}
    return Model(domain, tuple(instances), labels, definitions, proof)


def _infer_object_names(instance: Instance) -> Instance:
    """Pair the arguments of each label with those of its action, for a result without object_names."""
    edge_actions = zip(instance.graph.edges, instance.actions, strict=True)
    label_to_action = {edge.label: action for edge, action in edge_actions}
    object_names = {
        argument: name
        for label, action in label_to_action.items()
        for argument, name in zip((parse_action(label) or ())[1:], action[1:], strict=False)
    }
    return replace(instance, object_names=object_names)


def _deserialize_instance(record: dict[str, Any], domain: Domain, path: Path) -> Instance:
    nodes, edges = record["nodes"], record["edges"]
    problem = parse_problem(record["problem"], domain, f"the problem {record['file']} in {path}")
    transitions = ((edge["source"], edge["label"], edge["target"]) for edge in edges)
    graph = build_graph_from_records(((node["id"], node) for node in nodes), transitions, path)
    if len(graph.edges) != len(edges):
        raise ValueError("an edge is repeated or is a self-loop")
    indices = {name: index for index, name in enumerate(graph.nodes)}
    loops = frozenset((indices[loop["node"]], str(loop["label"])) for loop in record.get("self_loops", ()))
    name, dropped_count = str(record["graph"]), int(record["dropped_self_loops"])
    graph = replace(graph, name=name, self_loops=loops, dropped_self_loops=dropped_count)
    if scenes := record.get("scenes"):
        static = frozenset(map(tuple, scenes["static"]))
        at_node = tuple(frozenset(map(tuple, node["scene"])) for node in nodes)
        objects, constants = tuple(scenes["objects"]), tuple(scenes["constants"])
        graph = replace(graph, scenes=Scenes(objects, static, at_node, constants))
    objects_in_scope = {*problem.objects, *domain.constants}
    atom_texts = {text for node in nodes for text in node["state"]}
    atoms = _parse_atoms(atom_texts, domain.predicates, objects_in_scope)
    schemas = {schema.name: schema.variables for schema in domain.schemas}
    actions = _parse_atoms({edge["action"] for edge in edges}, schemas, objects_in_scope)
    states = tuple(frozenset(map(atoms.__getitem__, node["state"])) for node in nodes)
    object_names = {argument: str(name) for argument, name in record.get("object_names", {}).items()}
    return Instance(graph, problem, states, tuple(actions[edge["action"]] for edge in edges), object_names)


def _parse_atoms(
    texts: set[str], signatures: Mapping[str, Sequence[str]], objects: set[str]
) -> dict[str, Atom]:
    atoms = {text: tuple(text.strip("()").split(" ")) for text in texts}
    for text, (name, *arguments) in atoms.items():
        if name not in signatures or len(signatures[name]) != len(arguments) or set(arguments) - objects:
            raise ValueError(f"{text[:80]} does not fit the domain and its problem")
    return atoms
