"""Three pictures of memory: the context over a conversation, the map of meanings, and the graph of entities."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..agent.prompt import COMPACT_AT
from ..agent.results import AgentResult
from ..checks import check_choice, check_count, check_text
from ..errors import InvalidInputError
from ..memory.manager import MemoryManager
from ..views.markup import AMBER, BLUE, GREEN, GREY, PURPLE, RED, colour_of, isolated, name_of
from ..views.results import check_result
from .figure import FAINT, INK, Plot, add_legend, any_script, finish, label, new_axes
from .fonts import fonts_for
from .kind_view import oldest_first
from .record_views import check_memory, views_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ENTITY_COLOURS = {"person": BLUE, "place": GREEN, "organisation": AMBER, "system": PURPLE}
NEIGHBOURS = 3  # of a query, on the map
MOST_LABELS = 12
# Where a label may go: its offset from the point, and its alignment.
SIDES = ((12, 0, "left"), (-12, 0, "right"), (0, 18, "center"), (0, -18, "center"))


def plot_context(results: Sequence[AgentResult]) -> Plot:
    """Plot the size of each turn's last prompt, by part, with the turns that compacted the conversation marked."""
    if not isinstance(results, list | tuple) or not results:
        raise InvalidInputError("plot_context needs a list with the result of each turn, such as panel.results.")
    usages = [check_result(result).prompt.usage for result in results]
    figure, axes = new_axes(4.2)
    turns = np.arange(1, len(usages) + 1)
    tops = np.zeros(len(usages))
    for part in dict.fromkeys(name for usage in usages for name, tokens in usage.parts.items() if tokens):
        sizes = [usage.parts.get(part, 0) for usage in usages]
        axes.bar(turns, sizes, 0.7, bottom=tops, color=colour_of(part), label=label(name_of(part), 24))
        tops = tops + sizes
    window = usages[-1].window
    axes.axhline(window * COMPACT_AT / 100, color=RED, linestyle="--", label=f"{COMPACT_AT}% of the window")
    if compacted := [number for number, result in enumerate(results) if _compacted(result)]:
        axes.scatter(turns[compacted], tops[compacted] + window * 0.05, 150, INK, marker="v", label="compaction")
    axes.set_ylim(0, max(window, tops.max() + window * 0.1))
    axes.set_xticks(turns[:: len(turns) // 20 + 1])
    axes.set_xlabel("turn", fontsize=12, color=INK)
    axes.set_ylabel("tokens", fontsize=12, color=INK)
    axes.grid(axis="y", color=FAINT)
    axes.set_axisbelow(True)
    add_legend(figure)
    return finish(figure, "Context size", f"The last prompt of each turn, in a window of {window:,} tokens.")


def _compacted(result: AgentResult) -> bool:
    by_tool = any(step.name == "summarize_and_store" and not step.error for step in result.steps)
    return by_tool or any(id.startswith("sum_") for event in result.trace for id in event.details.get("ids", ()))


def plot_embeddings(
    memory: MemoryManager, kinds: Sequence[str] = ("knowledge_base",), query: str | None = None, limit: int = 200
) -> Plot:
    """Plot up to `limit` records of each kind, placed by meaning. A `query` is joined to its nearest records."""
    views = views_of(memory)
    limit = check_count(limit, "limit")
    kinds = [check_choice(kind, views, "kind of memory") for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    newest = {kind: oldest_first(views[kind].entries())[-limit:] for kind in kinds}
    points = [(kind, entry.text) for kind in kinds for entry in newest[kind] if entry.text.strip()]
    if len(points) < 2:
        raise InvalidInputError(f"A map needs two records, and {kinds} has {len(points)}. Store some, or add kinds.")
    embedded = memory.stores.embeddings.embed_documents([text for _, text in points])
    if query is not None:
        embedded = [*embedded, memory.stores.embeddings.embed_query(check_text(query, "The query"))]
    vectors = np.array(embedded) / np.linalg.norm(embedded, axis=1, keepdims=True).clip(1e-12)
    places, kept = _flatten(vectors)

    figure, axes = new_axes(5.5)
    for kind in dict.fromkeys(kind for kind, _ in points):
        chosen = [number for number, point in enumerate(points) if point[0] == kind]
        _mark(axes, places[chosen], s=70, c=colour_of(kind), alpha=0.8, linewidths=0, label=label(name_of(kind), 24))
    if query is not None:  # the nearest are named in the key, as they often lie too close together for labels
        _mark(axes, places[-1], s=380, c=RED, marker="*", zorder=5, label=f"query: {isolated(label(query, 36))}")
        for rank, number in enumerate(np.argsort(-(vectors[:-1] @ vectors[-1]))[:NEIGHBOURS], 1):
            axes.plot(*places[[-1, number]].T, color=RED, linewidth=1.4, zorder=0)
            _mark(axes, places[number], s=330, c="white", edgecolors=RED, linewidths=1.5, zorder=3)
            _mark(axes, places[number], s=110, c=INK, marker=f"${rank}$", zorder=4, label=label(points[number][1], 44))
    axes.set(xticks=[], yticks=[])
    axes.margins(0.12, 0.08)
    caption = f"{vectors.shape[1]} dimensions flattened to two, which keep {kept:.0%} of the variance"
    add_legend(figure, columns=2)
    with any_script():
        _write_labels(figure, axes, places, [label(text, 30) for _, text in points])
    return finish(figure, "Embedding map", f"{caption}: near here is not always near in memory.")


def _mark(axes: "Axes", places: Any, **style: Any) -> None:
    """Draw one point, or several."""
    across, up = np.transpose(places)
    axes.scatter(across, up, **style)


def _flatten(vectors: Any) -> tuple[Any, float]:
    """Return the two principal components, and the share of the variance that they keep."""
    centred = vectors - vectors.mean(axis=0)
    _, spreads, directions = np.linalg.svd(centred, full_matrices=False)
    variance = spreads**2
    return centred @ directions[:2].T, float(variance[:2].sum() / variance.sum()) if variance.sum() else 1.0


def _write_labels(figure: "Figure", axes: "Axes", places: Any, labels: list[str]) -> None:
    """Label and ring the points that have room beside them, where no other point or label would be covered."""
    figure.draw_without_rendering()  # so that sizes on the page are known
    pixels = axes.transData.transform(places)
    page = axes.get_window_extent()
    families, _ = fonts_for(labels)
    style = {**_TEXT, "fontfamily": families}
    taken: list[Any] = []
    for place, text in zip(places, labels, strict=False):
        note = axes.annotate(text, place, (0, 0), textcoords="offset points", in_layout=False, **style)
        for across, up, alignment in SIDES:
            note.set(position=(across, up), ha=alignment)
            box = note.get_window_extent().padded(8)
            if (
                page.x0 <= box.x0
                and box.x1 <= page.x1
                and not (box.count_overlaps(taken) or box.count_contains(pixels))
            ):
                taken.append(box)
                _mark(axes, place, s=90, facecolors="none", edgecolors=INK, linewidths=1.5)
                break
        else:
            note.remove()
        if len(taken) == MOST_LABELS:
            break


_TEXT: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 12, "color": INK}
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}


def plot_entities(memory: MemoryManager, limit: int = 30) -> Plot:
    """Plot the `limit` best-connected entities, and the relations between them."""
    import networkx

    entities = check_memory(memory).entities.all()
    if not entities:
        raise InvalidInputError("There are no entities to draw. Add one with memory.write_entity(name, type).")
    graph = networkx.DiGraph()
    graph.add_nodes_from((entity.name, {"type": entity.type}) for entity in entities)
    for relation in dict.fromkeys(relation for entity in entities for relation in entity.relations):
        earlier = graph.get_edge_data(relation.subject, relation.object, {"labels": []})["labels"]
        graph.add_edge(relation.subject, relation.object, labels=[*earlier, relation.label])
    ranked = sorted(graph, key=lambda name: (-graph.degree(name), name))
    graph.remove_nodes_from(ranked[check_count(limit, "limit") :])
    places = _lay_out(graph)

    figure, axes = new_axes(min(3 + 0.25 * len(graph), 9), width=11)
    for type in dict.fromkeys(type for _, type in graph.nodes(data="type")):  # for the key, and the axes' limits
        chosen = np.array([places[name] for name, its in graph.nodes(data="type") if its == type])
        _mark(axes, chosen, s=120, c=ENTITY_COLOURS.get(type, GREY), linewidths=0, label=label(type, 24))
    boxes = {}
    for name, type in graph.nodes(data="type"):
        text = textwrap.fill(label(name, 36), 10, break_long_words=False)
        box = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": ENTITY_COLOURS.get(type, GREY), "linewidth": 2.5}
        boxes[name] = axes.annotate(text, places[name], bbox=box, fontweight="bold", **_TEXT).get_bbox_patch()
    for subject, object, labels in graph.edges(data="labels"):
        arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 1.6, "mutation_scale": 18}
        ends = {"patchA": boxes[subject], "patchB": boxes[object]}
        axes.annotate("", places[object], places[subject], arrowprops=arrow | ends)
        share = 0.62 if graph.has_edge(object, subject) else 0.48  # two opposite arrows need two places
        middle = places[subject] + share * (places[object] - places[subject])
        text = textwrap.fill(label(", ".join(labels), 30), 8, break_long_words=False)
        across, up = abs(places[object] - places[subject])
        style = {**_TEXT, "fontsize": 11, "fontstyle": "italic", "bbox": _BACKING, "textcoords": "offset points"}
        is_level = across > 2 * up  # such an arrow is short, so its label goes above it
        axes.annotate(text, middle, (0, 8 * is_level), **style).set_verticalalignment(
            "bottom" if is_level else "center"
        )
    axes.set(xticks=[], yticks=[])
    axes.margins(0.12, 0.14)
    add_legend(figure)
    return finish(figure, "Entity graph", f"{len(graph)} of {len(entities)} entities. An arrow runs from the subject.")


def _lay_out(graph: Any) -> dict[str, Any]:
    """Return places whose distances follow those along the relations. Unrelated entities are held two steps apart."""
    import networkx

    if len(graph) == 1:
        return {name: np.zeros(2) for name in graph}
    steps = dict(networkx.shortest_path_length(graph.to_undirected()))
    distances = {a: {b: steps[a].get(b, 2) for b in graph} for a in graph}
    rough, _ = _flatten(np.array([list(row.values()) for row in distances.values()]))
    nudges = networkx.circular_layout(graph, scale=0.1)  # two entities that start in one place would never part
    start = {name: place + nudges[name] for name, place in zip(graph, rough, strict=True)}
    places = networkx.kamada_kawai_layout(graph, distances, start)
    turned, _ = _flatten(np.array(list(places.values())))  # with its longest side across the page
    return dict(zip(places, turned.round(6), strict=True))
