"""Ability and difficulty against raw accuracy, and the groups of learning curves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ktkit.report.context import ReportContext
from ktkit.report.drawing import BLUE, FULL_WIDTH, HALF_WIDTH, ORANGE, new_plot, series_style
from ktkit.report.elements import Plot, Section
from ktkit.report.inputs import Artifact
from ktkit.wording import count

# More dots than this are drawn as one image.
MOST_VECTOR_DOTS = 1500
# For each kind: its column, what a dot is, the dots' colour, and why they stray from a line.
SCATTERS = {
    "ability": ("ability", "student", BLUE, "ability allows for how hard their items were, and how many"),
    "items": ("difficulty", "item", ORANGE, "difficulty allows for who answered them, and how many did"),
}


def ability_sections(context: ReportContext) -> Iterator[Section]:
    plots = {artifact: plot for artifact in context.of(*SCATTERS) if (plot := _scatter(artifact))}
    if plots:
        yield Section("Ability and difficulty", list(plots), plots=list(plots.values()))
    for artifact in context.of("ability"):
        if artifact.summary.get("trajectories"):
            yield _trajectories(artifact)


def _scatter(artifact: Artifact) -> Plot | None:
    measure, noun, colour, reason = SCATTERS[artifact.kind]
    rows = artifact.table.dropna(subset=[measure, "raw_accuracy"])
    if rows.empty:
        return None
    figure, axes = new_plot(HALF_WIDTH, 3.9)
    size, alpha = (np.interp(np.log10(len(rows)), [2, 4.5], ends) for ends in ([22, 4], [0.7, 0.15]))
    is_many = len(rows) > MOST_VECTOR_DOTS
    axes.scatter(rows["raw_accuracy"], rows[measure], size, colour, alpha=alpha, linewidths=0, rasterized=is_many)
    axes.set(xlabel="Share of right answers", ylabel=measure.capitalize(), xlim=(-0.02, 1.02))
    caption = f"Each dot is one of {count(len(rows), noun)} in {artifact.name}. Those with the same share of right "
    return Plot(measure, figure, f"{caption}answers can differ, because {reason}.")


def _trajectories(ability: Artifact) -> Section:
    summary = ability.summary
    groups, points = pd.DataFrame(summary["trajectories"]), summary["curve_points"]
    figure, axes = new_plot(FULL_WIDTH, 3.2 + 0.2 * len(groups))
    for number, group in enumerate(groups.itertuples()):
        name = f"{group.trajectory}. {group.shape.capitalize()} ({count(group.students, 'student')})"
        axes.plot(group.curve, marker="o", markersize=4, label=name, **series_style(number))
    axes.set_xticks(range(len(points)), [f"{point:,.0f}" for point in points])
    axes.set(xlabel=summary["curve_axis"].capitalize(), ylabel="Chance of a right answer")
    figure.legend(loc="outside lower center")
    caption = (
        "Each line is a group's mean chance of a right answer on an item of middling difficulty, as practice grows. "
        "The points are set evenly, so the axis is not to scale."
    )
    lead = "Students are grouped by the shape of their learning curve, whatever its height."
    if ungrouped := summary.get("ungrouped_students"):
        lead += f" Left out, with too few answers for a curve: {count(ungrouped, 'student')}."
    return Section("Trajectories", [ability], lead, plots=[Plot("trajectories", figure, caption)])
