"""What each student should do next: skills from guidance, and questions from `recommend`."""

from typing import NamedTuple

import pandas as pd

from ktkit.artifacts.provenance import provenance_of
from ktkit.report.context import NETWORK_SAMPLE, ReportContext, is_network, within_budget
from ktkit.report.inputs import Artifact
from ktkit.serving.guidance import guide_grid
from ktkit.serving.recommending.recommender import recommend
from ktkit.wording import count

# A neural network is run on a whole log of up to this many answers.
MOST_FOR_NETWORK = 300_000


class Advice(NamedTuple):
    table: pd.DataFrame | None
    sources: list[Artifact]
    cautions: list[str]


def gather_guidance(context: ReportContext) -> Advice:
    """From a file if there is one, or else from the page's mastery and its first graph."""
    graph, cautions = context.first("graph"), []
    if guidance := context.first("guidance"):
        sources = [guidance]
        if context.chosen_threshold not in (None, guidance.options.get("mastered_at")):
            cautions.append(f"{guidance.name} is shown as it is. For --mastered-at to count there, leave it out.")
        if graph and guidance.summary.get("edges") == 0:
            cautions.append(f"{guidance.name} follows only the graph that `ktkit predict --graph` was given.")
    elif context.mastery:
        table = guide_grid(context.mastery.grid, graph and graph.table, context.mastered_at, context.top_skills)
        guidance, sources = Artifact("guidance", "guidance", provenance_of(table), table), [graph] if graph else []
    else:
        return Advice(None, [], [])
    if left_out := guidance.summary.get("edges_left_out"):
        cautions.append(
            f"Guidance leaves out {count(left_out, 'edge')} of the graph. Spell its skills as the log does."
        )
    return Advice(guidance.table, sources, cautions)


def next_questions(context: ReportContext, held: pd.DataFrame | None, urgent: list[str]) -> Advice:
    """From a file if there is one, or else for the students of `held`, or as many as a slow model allows."""
    if given := context.first("next"):
        return Advice(given.table, [given], [])
    # A model from before `recommend` does not know the order of the course.
    if held is None or not (model := context.path_model) or model.curriculum is None:
        return Advice(None, [], [])
    if len(held) > MOST_FOR_NETWORK and is_network(model):
        held = within_budget(held, urgent, NETWORK_SAMPLE)
    graph, cautions = context.first("graph"), []
    if len(held) < len(context.answers):
        cautions.append(
            f"Next questions are chosen for the {count(held['student'].nunique(), 'student')} who most need attention. "
            "For everyone's, add the file of `ktkit recommend`."
        )
    return Advice(recommend(held, model, graph=graph and graph.table, mastered_at=context.mastered_at), [], cautions)
