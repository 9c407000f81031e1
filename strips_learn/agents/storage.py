"""The files of a stored agent. Only AGENT_FILE, which is plain JSON, is read back."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from strips_learn.agents.agent import AgentDefinition
from strips_learn.agents.features import (
    OFFSETS,
    CellChannel,
    Counterpart,
    Equality,
    Feature,
    Presence,
    Register,
    RegisterLayout,
)
from strips_learn.agents.observations import MAX_CHANNELS, MAX_SCALARS
from strips_learn.agents.pddl_export import build_sketch_rules, format_agent_domain, format_endings
from strips_learn.agents.sketch import CellCount
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.json_text import parse_json
from strips_learn.formats.manifest import DOMAIN_FILE
from strips_learn.formats.rules import format_rules

AGENT_FILE, GOAL_FILE, SKETCH_FILE = "agent.json", "goal.txt", "sketch.rules"
FILE_NAMES = (AGENT_FILE, DOMAIN_FILE, GOAL_FILE, SKETCH_FILE)
FORMAT_NAME, FORMAT_VERSION = "strips-learn agent", 1

_ADAPTER = TypeAdapter(AgentDefinition)


def format_files(definition: AgentDefinition) -> dict[str, str]:
    record = {"format": FORMAT_NAME, "format_version": FORMAT_VERSION}
    return {
        AGENT_FILE: json.dumps(record | _ADAPTER.dump_python(definition, mode="json")) + "\n",
        DOMAIN_FILE: format_agent_domain(definition),
        GOAL_FILE: format_endings(definition),
        SKETCH_FILE: format_rules(build_sketch_rules(definition)),
    }


def read_definition(path: PathLike) -> AgentDefinition:
    """Read an agent's directory or its AGENT_FILE."""
    path = Path(path, AGENT_FILE) if Path(path).is_dir() else path
    record = parse_json(read_text(path), path)
    if not isinstance(record, dict) or record.get("format") != FORMAT_NAME:
        raise InputError("not an agent that learn-agent wrote", path)
    if (version := record.get("format_version")) != FORMAT_VERSION:
        raise InputError(f"format_version is {version!r}, and this release reads {FORMAT_VERSION}", path)
    try:
        definition: AgentDefinition = _ADAPTER.validate_python(record)
        invalid_part = next((part for part, is_valid in _check_references(definition) if not is_valid), None)
    except ValidationError as error:
        details = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, details['loc'][:6]))}: {details['msg']}", path) from None
    except IndexError:
        invalid_part = "a tree's leaf"
    if invalid_part:
        raise InputError(f"{invalid_part} is out of range", path)
    return definition


def _is_valid_feature(feature: Feature, layout: RegisterLayout) -> bool:
    channels = range(layout.channel_count)
    match feature:
        case CellChannel(offset, channel):
            return offset in OFFSETS and channel in channels
        case Register():
            return feature in layout.list_registers()
        case Equality(left, right):
            return _is_valid_feature(left, layout) and _is_valid_feature(right, layout)
        case Counterpart(pattern, channel):
            return channel in channels and _is_valid_feature(Presence(pattern), layout)
        case Presence(pattern):
            return bool(pattern) and all(channel in channels for channel, _ in pattern)
    return True


def _check_references(definition: AgentDefinition) -> Iterator[tuple[str, bool]]:
    """Yield the name of each part of `definition`, and whether its indices and sizes are valid."""
    model, observation_format = definition.model, definition.observation_format
    tracker, orientation = model.tracker, model.orientation
    channel_count, scalar_count = observation_format.channel_count, observation_format.scalar_count
    layout = RegisterLayout(channel_count, scalar_count, len(tracker.slots))
    yield "the observation size", 0 <= channel_count <= MAX_CHANNELS and 0 <= scalar_count <= MAX_SCALARS
    yield "the size of a factor", all(len(item) == scalar_count for item in observation_format.factors)
    yield "the grid key", (observation_format.grid_key is None) == (not channel_count)
    yield (
        "the marker",
        tracker.marker.channel in range(channel_count) if tracker.marker else not channel_count,
    )
    yield "the number of actions", 0 < len(orientation.groups) == len(orientation.directions)
    yield "a group", all(group in range(len(model.effect_trees)) for group in orientation.groups)
    yield "a direction", {*orientation.directions, *orientation.headings.values()} <= {None, *range(4)}
    effects = [effect for tree in model.effect_trees for effect in tree.outcomes]
    yield "a move", all(effect.move in (OFFSETS if channel_count else [(0, 0)]) for effect in effects)
    yield "a teleport", bool(channel_count) or all(effect.teleport is None for effect in effects)
    slide_pairs = [pair for slide in model.slides for pair in slide.cell_pairs]
    yield "a slide", len(model.slides) == len(model.effect_trees) and bool(channel_count or not slide_pairs)
    replacements = [pair for effect in effects for pair in effect.replacements]
    cell_pairs = [*tracker.residues, *tracker.underlays, *slide_pairs, *replacements]
    cells = [tracker.background, *(cell for pair in cell_pairs for cell in pair)]
    yield "the size of a cell", all(len(cell) == channel_count for cell in cells)
    features = [item for tree in (*model.effect_trees, model.ending_tree) for item in tree.list_features()]
    for assignment in (item for effect in effects for item in effect.assignments):
        features += [assignment.target, assignment.source or assignment.target]
    for item in definition.sketch.list_features():
        features.append(Presence(item.pattern) if isinstance(item, CellCount) else Register(item.index))
    if orientation.heading_register is not None:
        features.append(Register(orientation.heading_register))
    yield "a feature", all(_is_valid_feature(feature, layout) for feature in features)
