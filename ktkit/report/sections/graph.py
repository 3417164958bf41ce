"""The prerequisite graph, as drawings and as a table."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from urllib.parse import quote

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Rectangle
from matplotlib.path import Path

from ktkit.artifacts.schemas.graph import BOTH, ORDER, OUTCOMES
from ktkit.causality.graph import ENDS, edges_of
from ktkit.mastery.verdicts import MASTERED, UNSURE
from ktkit.report.context import ReportContext
from ktkit.report.course.tables import evidence_of
from ktkit.report.drawing import BLUE, FULL_WIDTH, INK, MUTED, ORANGE, PALE_BLUE, label
from ktkit.report.elements import Plot, Section, Table
from ktkit.report.graph_layout import Component, Edge, Point, readable_components
from ktkit.report.inputs import Artifact
from ktkit.wording import count

# In inches.
BOX_WIDTH, BOX_HEIGHT, COLUMN, ROW, LINE, MARGIN = 1.5, 0.38, 1.98, 0.5, 0.145, 0.1
COLUMNS_ACROSS, ROWS_DOWN, ROWS_BETWEEN = 5, 16, 0.3
MASTERY_COLOURS = LinearSegmentedColormap.from_list("mastery", ["#f5b277", "#fbf3ea", "#9cc4e8"])
NEAR_MISSES = 5
SHARE_BAR = 0.035
EVIDENCE_WORDS = {ORDER: "order alone", OUTCOMES: "outcomes", BOTH: "order and outcomes"}

Drawing = list[tuple[Component, Point]]
"""The parts in one drawing, each with the column and row of its corner."""


def graph_sections(context: ReportContext) -> Iterator[Section]:
    linked = set(context.shown(context.mastery.grid.skills if context.mastery else []))
    for graph in context.of("graph"):
        shown = replace(graph, table=graph.table.assign(**{end: context.shown(graph.table[end]) for end in ENDS}))
        yield replace(_section(shown, _shares_mastered(context), linked), sources=[graph])


def _shares_mastered(context: ReportContext) -> dict[str, float]:
    if context.mastery is None:
        return {}
    grid = context.mastery.grid
    students, mastered = (grid.verdict != UNSURE).sum(axis=0), (grid.verdict == MASTERED).sum(axis=0)
    return dict(
        zip(context.shown(grid.skills[students > 0]), mastered[students > 0] / students[students > 0], strict=True)
    )


def _section(graph: Artifact, shares: dict[str, float], linked: set[str]) -> Section:
    section = Section("Prerequisites", [graph])
    evidence = evidence_of(graph)
    pairs = graph.table.assign(evidence=evidence.map(EVIDENCE_WORDS))
    pairs = pairs.sort_values("score" if "score" in graph.table else "strength", ascending=False, kind="stable")
    edges = edges_of(pairs)
    if edges.empty:
        section.lead = f"The graph has no edge, among {count(len(pairs), 'tested pair')} of skills."
        if len(pairs):
            section.tables = [
                _table("The best-supported pairs, which may be chance", pairs.head(NEAR_MISSES), folded=False)
            ]
        return section
    skills = {*edges["source"], *edges["target"]}
    section.lead = " ".join(
        [f"{count(len(edges), 'edge')} among {count(len(skills), 'skill')}.", *_grounds(graph, evidence)]
    )
    by_order = set(map(tuple, graph.table.loc[evidence.index[evidence == ORDER], ["source", "target"]].to_numpy()))
    parts = readable_components(list(zip(edges["source"], edges["target"], strict=True)))
    if undrawn := len(edges) - sum(len(part.routes) for part in parts):
        section.cautions = [f"To stay readable, the drawings leave out {count(undrawn, 'edge')}. The table lists them."]
    caption = "An arrow leads from a skill to one that comes after it."
    if by_order:
        caption += " A dotted arrow rests on order alone."
    if any(route[0][0] > route[-1][0] for part in parts for route in part.routes.values()):
        caption += " A dashed arrow closes a cycle."
    if shares.keys() & skills:
        caption += (
            " The bar in a skill is the share of students who have mastered it, of those with a verdict: few in an "
            "orange one, and most in a blue one."
        )
    if shares and skills - shares.keys():
        caption += " Nobody has a verdict on a white one."
    drawings = _pack(parts)
    section.plots = [
        Plot(
            "graph",
            _draw(drawing, shares, by_order, linked),
            f"Part {number + 1} of {len(drawings)}. " * (len(drawings) > 1) + caption,
            number > 0,
        )
        for number, drawing in enumerate(drawings)
    ]
    section.tables = [_table("Every edge, best supported first", edges, folded=True)]
    return section


def _grounds(graph: Artifact, evidence: pd.Series) -> Iterator[str]:
    """What the edges rest on, and what that does and does not show."""

    def some(edges: int) -> str:
        return "every edge" if edges == len(evidence) else count(edges, "edge")

    if by_order := int((evidence == ORDER).sum()):
        yield (
            f"For {some(by_order)}, the only evidence is the order in which students practise. Order shows how the "
            "course is taken, not that one skill is needed for another."
        )
    if by_outcomes := int(evidence.isin([OUTCOMES, BOTH]).sum()):
        rate = f" at a false-discovery rate of {graph.options['fdr']:g}" if "fdr" in graph.options else ""
        yield (
            f"For {some(by_outcomes)}, students who know the first skill learn the second better, in a test{rate}. "
            "That is evidence from observation, not from an experiment."
        )
    if given := int(evidence.isna().sum()):
        yield f"For {some(given)}, the map is shown as it was given, with no evidence from answers."


def _table(title: str, pairs: pd.DataFrame, folded: bool) -> Table:
    names = {"source": "Comes first", "target": "Skill", "evidence": "Rests on", "verdict": "Verdict"}
    names |= {"strength": "Strength", "q_value": "q-value"}
    table = pairs.filter(list(names)).dropna(axis=1, how="all")
    if "q_value" in table:
        table["q_value"] = table["q_value"].map("{:.2g}".format)
    # A hand-made graph that gives no strengths has 1 throughout.
    table = table.drop(columns="strength") if "strength" in table and table["strength"].eq(1).all() else table
    return Table(title, table.rename(columns=names), folded)


def _pack(parts: list[Component]) -> list[Drawing]:
    """Parts side by side while they fit, then below, then in a new drawing."""
    drawings: list[Drawing] = [[]]
    left, top, bottom = 0, 0.0, 0.0
    for part in parts:
        if left and left + part.columns > COLUMNS_ACROSS:
            left, top = 0, bottom + ROWS_BETWEEN
        if drawings[-1] and not left and top + part.rows > ROWS_DOWN:
            drawings.append([])
            top = bottom = 0.0
        drawings[-1].append((part, (left, top)))
        left, bottom = left + part.columns, max(bottom, top + part.rows)
    return drawings


def _draw(drawing: Drawing, shares: dict[str, float], by_order: set[Edge], linked: set[str]) -> Figure:
    columns = max(left + part.columns for part, (left, _) in drawing)
    rows = max(top + part.rows for part, (_, top) in drawing)
    drawn_width = (columns - 1) * COLUMN + BOX_WIDTH + 2 * MARGIN
    width, height = max(drawn_width, FULL_WIDTH / 2 + MARGIN), (rows - 1) * ROW + BOX_HEIGHT + 2 * MARGIN
    figure = Figure((width, height))
    axes = figure.add_axes((0, 0, 1, 1))
    left, top = -BOX_WIDTH / 2 - MARGIN - (width - drawn_width) / 2, -BOX_HEIGHT / 2 - MARGIN
    axes.set(xlim=(left, left + width), ylim=(top + height, top))
    axes.set_axis_off()
    for part, corner in drawing:
        for edge, route in part.routes.items():
            is_back = route[0][0] > route[-1][0]
            arrow = FancyArrowPatch(path=_curve(np.add(route, corner) * (COLUMN, ROW)), arrowstyle="-|>")
            line = "--" if is_back else (0, (1, 1.5)) if edge in by_order else "-"
            arrow.set(mutation_scale=10, facecolor=MUTED, edgecolor=ORANGE if is_back else MUTED, linestyle=line)
            axes.add_artist(arrow)
        for skill, place in part.places.items():
            x, y = np.add(place, corner) * (COLUMN, ROW)
            fill = MASTERY_COLOURS(shares[skill]) if skill in shares else "white" if shares else PALE_BLUE
            box = FancyBboxPatch((x - BOX_WIDTH / 2, y - BOX_HEIGHT / 2), BOX_WIDTH, BOX_HEIGHT)
            box.set(boxstyle="round,pad=0,rounding_size=0.07", facecolor=fill, linewidth=0.7)
            box.set_edgecolor(MUTED if shares else BLUE)
            box.set_url(f"#skill/{quote(skill, safe='', errors='replace')}" if skill in linked else None)
            axes.add_artist(box)
            if shares.get(skill):
                foot, length = (x - BOX_WIDTH / 2 + MARGIN / 2, y + BOX_HEIGHT / 2), BOX_WIDTH - MARGIN
                axes.add_artist(Rectangle(foot, length * shares[skill], -SHARE_BAR, facecolor=INK, linewidth=0))
            # In SVG, only a single line stays centred in whatever font the reader has.
            lines = label(skill, 20, lines=2).splitlines()
            for number, line in enumerate(lines):
                axes.text(x, y + LINE * (number - len(lines) / 2 + 0.8), line, ha="center", fontsize=8.5)
    return figure


def _curve(centres: np.ndarray) -> Path:
    """From the side of one box to the side of the other, running level through each column between."""
    forward = centres[-1, 0] > centres[0, 0]
    side = np.array([BOX_WIDTH / 2 if forward else -BOX_WIDTH / 2, 0])
    # A backward edge starts and ends lower, so as not to hide the edge that it answers.
    centres[[0, -1], 1] += 0 if forward else BOX_HEIGHT / 3.5
    points, codes = [centres[0] + side], [Path.MOVETO]
    for start, end in pairwise(centres):
        leave, arrive = start + side, end - side
        turn = leave[0] + 0.4 * (arrive[0] - leave[0])
        straight = arrive - side * 0.12
        points += [leave, (turn, leave[1]), (turn, arrive[1]), straight, arrive]
        codes += [Path.LINETO, *[Path.CURVE4] * 3, Path.LINETO]
    return Path(np.array(points), codes)
