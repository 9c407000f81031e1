"""Drawing of a state graph as SVG, with node indices in data attributes."""

import math
from collections.abc import Sequence
from html import escape

lazy import igraph

from strips_learn.model import StateGraph
from strips_learn.utils.graph_traversal import build_successor_lists, traverse_breadth_first

MAX_NODES = 500
MAX_EDGES = 5000
MAX_NAMED_NODES = 80
WIDTH, HEIGHT, MARGIN = 900, 640, 24
COLORS = ("#4477aa", "#ee7733", "#228833", "#aa3377", "#33bbee", "#ccbb44", "#cc3311", "#777777")

type Point = tuple[float, float]


def get_label_color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def select_nodes_to_draw(graph: StateGraph) -> list[int]:
    """Return nodes in breadth-first order, up to MAX_NODES nodes and MAX_EDGES out-edges."""
    nodes: list[int] = []
    edge_count, successors = 0, build_successor_lists(len(graph.nodes), graph.edges)
    for node in traverse_breadth_first([graph.initial], successors.__getitem__):
        edge_count += len(successors[node])
        if nodes and (len(nodes) == MAX_NODES or edge_count > MAX_EDGES):
            break
        nodes.append(node)
    return nodes


def draw_graph(graph: StateGraph, nodes: Sequence[int], label_indices: dict[str, int]) -> str:
    """Draw the subgraph of `nodes`, each identified by its index in that sequence."""
    indices = {node: index for index, node in enumerate(nodes)}
    edges = [
        (indices[source], label, indices[target])
        for node in nodes
        for source, label, target in map(graph.edges.__getitem__, graph.outgoing[node])
        if target in indices
    ]
    points = _compute_layout(len(nodes), sorted({(min(edge[::2]), max(edge[::2])) for edge in edges}))
    radius = max(3.5, min(14.0, 80 / math.sqrt(len(nodes))))
    shapes, parallel = [], dict.fromkeys((edge[::2] for edge in edges), 0)
    for source, label, target in edges:
        parallel[source, target] += 1
        curve, head = _draw_arrow(points[source], points[target], radius, parallel[source, target])
        shapes.append(
            f'<g class="edge" data-source="{source}" color="{get_label_color(label_indices[label])}">'
            f'<path d="{curve}"/><polygon points="{head}"/></g>'
        )
    for index, (node, (x, y)) in enumerate(zip(nodes, points, strict=True)):
        name = graph.nodes[node]
        marks = {
            "initial": node == graph.initial,
            "goal": node in (graph.goals or ()),
            "terminal": node in graph.terminal,
            "open": node in graph.unexpanded or node in graph.ambiguous,
        }
        has_caption = len(nodes) <= MAX_NAMED_NODES and len(name) < 4
        text = f'<text y="3.5">{escape(name)}</text>' if has_caption else ""
        shapes.append(
            f'<g class="{" ".join(["node", *filter(marks.get, marks)])}" data-node="{index}" tabindex="0" '
            f'role="button" transform="translate({x:.1f} {y:.1f})"><title>{escape(name)}</title>'
            f'<circle r="{radius:.1f}"/>{text}</g>'
        )
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}">\n' + "\n".join(shapes) + "\n</svg>"


def _compute_layout(node_count: int, links: list[tuple[int, int]]) -> list[Point]:
    """Return the Kamada-Kawai layout, initialised by multidimensional scaling and scaled to the viewport."""
    if node_count < 3:
        return [(WIDTH * (index + 1) / (node_count + 1), HEIGHT / 2) for index in range(node_count)]
    graph = igraph.Graph(node_count, links)
    # The offsets separate symmetric nodes, which would otherwise coincide.
    start = [
        (x + 0.1 * math.cos(2.4 * index), y + 0.1 * math.sin(2.4 * index))
        for index, (x, y) in enumerate(graph.layout_mds().coords)
    ]
    points = graph.layout_kamada_kawai(seed=start).coords
    spans = [(min(values), max(values)) for values in zip(*points, strict=True)]
    max_span = max(high - low for low, high in spans)

    def scale_coordinate(value: float, axis: int, length: int) -> float:
        low, high = spans[axis]
        return length / 2 + (value - (low + high) / 2) / max(high - low, max_span / 2) * (length - 2 * MARGIN)

    return [(scale_coordinate(x, 0, WIDTH), scale_coordinate(y, 1, HEIGHT)) for x, y in points]


def _draw_arrow(start: Point, end: Point, radius: float, parallel_index: int) -> tuple[str, str]:
    """Return the path and arrowhead of an edge. Its curvature grows with `parallel_index`."""
    tail, tip = complex(*start), complex(*end)
    control = (tail + tip) / 2 + _normalize_vector(tip - tail) * 1j * radius * 0.7 * parallel_index
    direction = _normalize_vector(tip - control)
    tip -= direction * (radius + 1)
    size = max(3.5, radius * 0.55)
    base = tip - direction * size

    def format_point(point: complex) -> str:
        return f"{point.real:.1f},{point.imag:.1f}"

    corners = (tip, base + direction * 0.4j * size, base - direction * 0.4j * size)
    curve = f"M{format_point(tail)} Q{format_point(control)} {format_point(base)}"
    return curve, " ".join(map(format_point, corners))


def _normalize_vector(vector: complex) -> complex:
    return vector / abs(vector) if vector else 1
