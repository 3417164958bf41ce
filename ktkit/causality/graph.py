"""Graph files: a table, matrices in NPZ, or a drawing's source. A hand-made table needs only its edges."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from ktkit.artifacts.arrays import parse_arrays, write_arrays
from ktkit.artifacts.outputs import atomic_write
from ktkit.artifacts.provenance import attach, provenance_of, require_kind
from ktkit.artifacts.schemas.graph import GRAPH, GraphProvenance
from ktkit.artifacts.sources import PathLike, read_source
from ktkit.artifacts.tables import write_table
from ktkit.causality.export import to_dot, to_graphml
from ktkit.data.vocabulary import UNKNOWN, Vocabulary
from ktkit.errors import InputError
from ktkit.ingest.cells import Column
from ktkit.ingest.tables.opening import parse_table
from ktkit.ingest.tables.reader import plain_name
from ktkit.ingest.typed_tables import typed

log = logging.getLogger(__name__)

ENDS = GRAPH.key
# A table with all of these was mined, though as a CSV it has lost its header.
MINED_COLUMNS = ("edge", "evidence", "order", "significant")
# For an edge that someone added to a mined map, with no evidence behind it.
LEAST_WEIGHT = 0.1
SHOWN_SKILLS = 5
DRAWINGS = {".graphml": to_graphml, ".dot": to_dot, ".gv": to_dot}


def check_graph(table: pd.DataFrame, name: str = "The graph") -> pd.DataFrame:
    """A graph with typed `source`, `target`, `strength` and `significant`. Unless it says so, a row is an edge."""
    provenance = provenance_of(table)
    require_kind(provenance, "graph", name)
    if provenance is not None and {*ENDS, "strength", "significant"} <= set(table.columns):
        return table.reset_index(drop=True)
    if {*MINED_COLUMNS} <= {plain_name(str(column)) for column in table.columns}:
        graph = typed(table, GRAPH, name)
    else:
        graph = typed(table, GRAPH, name, ("strength", "significant"))
        for column in ("edge", "score", "q_value"):
            # In a hand-made table these names may mean something else, such as an edge's label.
            with suppress(InputError):
                graph = graph.assign(**typed(table, GRAPH, name, [column]))
    graph = graph.assign(
        strength=graph.get("strength", 1.0), significant=graph.get("significant", graph.get("edge", True))
    )
    is_weak = graph["significant"] & ~graph["strength"].gt(0)
    Column(name, graph["strength"]).refuse(is_weak, "is not a strength above 0.")
    Column(name, graph["target"]).refuse(_is_edge(graph) & (graph["source"] == graph["target"]), "is its own source.")
    return graph.reset_index(drop=True)


def _is_edge(graph: pd.DataFrame) -> pd.Series:
    return graph.get("edge", graph["significant"])


def edges_of(graph: pd.DataFrame) -> pd.DataFrame:
    """The rows of a checked graph that models, guidance and drawings take as its edges.

    They are those of the map. In a graph of format 1 they are the significant pairs, and in a plain list, all rows.
    """
    return graph[_is_edge(graph)]


def describe_unknown(names: Iterable[str], skills: Iterable[str]) -> str:
    """The first few of a graph's unknown names, each with the skill that it may be a misspelling of."""
    distinct, known, shown = list(dict.fromkeys(names)), list(skills), []
    for name in distinct[:SHOWN_SKILLS]:
        nearest = get_close_matches(name, known, n=1, cutoff=0.8)
        shown.append(repr(name[:60]) + (f" (nearest: {nearest[0][:60]!r})" if nearest else ""))
    return ", ".join(shown) + (f" and {len(distinct) - len(shown):,} more" if len(distinct) > len(shown) else "")


def known_edges(graph: pd.DataFrame, vocabulary: Vocabulary) -> pd.DataFrame:
    """The edges of a given graph whose two skills the answers have. It warns of the others."""
    edges = edges_of(graph)
    names = pd.concat([edges[end] for end in ENDS], ignore_index=True)
    is_strange = vocabulary.encode_skills(names) == UNKNOWN
    lost = is_strange.reshape(2, -1).any(axis=0)
    if lost.any():
        cause = f"a skill that the answers lack: {describe_unknown(names[is_strange], vocabulary.skills)}"
        if lost.all():
            raise InputError(f"Every edge of --graph has {cause}. Name skills as the log does.")
        log.warning("%d of the graph's %d edges are unused: they have %s.", lost.sum(), len(lost), cause)
    return edges[~lost]


def edge_weights(edges: pd.DataFrame) -> pd.Series:
    """A weight above 0 for each edge: its `strength` if outcomes back it, and otherwise its `order`."""
    by_order = np.fmax(edges.get("order", 0), LEAST_WEIGHT)
    return edges["strength"].abs().where(edges["significant"], by_order)


def read_graph(path: PathLike) -> pd.DataFrame:
    """Read a mined graph, or your own table of edges with `source` and `target`."""
    if Path(path).suffix.lower() in DRAWINGS:
        raise InputError(f"{path} is for drawing, and cannot be read back. Give the graph as Parquet, NPZ or CSV.")
    source = read_source(path)
    if not source.is_zip:
        return check_graph(parse_table(source, "graph", ENDS), source.name)
    matrices, provenance = parse_arrays(source)
    require_kind(provenance, "graph", source.name)
    skills, pairs = pd.array(matrices.pop("skills"), dtype="str"), np.nonzero(matrices.pop("tested"))
    graph = pd.DataFrame(
        {end: skills.take(codes) for end, codes in zip(ENDS, pairs, strict=True)}
        | {name: matrix[pairs] for name, matrix in matrices.items()}
    )
    words = [name for name, matrix in matrices.items() if matrix.dtype.kind == "U"]
    return attach(graph.replace(dict.fromkeys(words, ""), np.nan).astype(dict.fromkeys(words, "str")), provenance)


def write_graph(graph: pd.DataFrame, path: PathLike) -> None:
    """Write Parquet or, by the name's ending, CSV, NPZ, GraphML or DOT. The last two hold only the edges."""
    suffix = Path(path).suffix.lower()
    if suffix != ".npz" and suffix not in DRAWINGS:
        write_table(graph, path)
        return
    provenance = provenance_of(graph) or GraphProvenance(unknown=["graph"])
    skills = sorted({*provenance.summary.get("skills_untested", []), *graph["source"], *graph["target"]})
    if suffix == ".npz":
        write_arrays(_matrices(graph, skills), provenance, path)
    else:
        header = provenance.model_dump_json(exclude={"fitted_on", "summary"})
        with atomic_write(path) as stream:
            stream.write(DRAWINGS[suffix](skills, edges_of(graph), header).encode())


def _matrices(graph: pd.DataFrame, skills: list[str]) -> dict[str, np.ndarray]:
    pairs = tuple(pd.Index(skills, dtype="str").get_indexer(graph[end]) for end in ENDS)
    matrices = {"skills": np.array(skills, dtype=str)}
    for name, column in graph.drop(columns=list(ENDS)).assign(tested=True).items():
        values = np.array(column.fillna(""), dtype=str) if column.dtype.kind == "O" else column.to_numpy()
        matrices[name] = np.full((len(skills),) * 2, {"f": np.nan, "U": ""}.get(values.dtype.kind, 0), values.dtype)
        matrices[name][pairs] = values
    return matrices
