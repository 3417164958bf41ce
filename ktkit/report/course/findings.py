"""The diagnosis on a page: the tables that were given, and the rest from the answers."""

from typing import Any, NamedTuple

import pandas as pd

from ktkit.causality.graph import edges_of
from ktkit.diagnostics.item_statistics import reliability
from ktkit.diagnostics.practice import Practice
from ktkit.diagnostics.questions import diagnose_questions
from ktkit.diagnostics.skills import diagnose_skills
from ktkit.diagnostics.stuck import find_stuck
from ktkit.report.context import LARGE_COURSE, ReportContext
from ktkit.report.inputs import DIAGNOSES, Artifact
from ktkit.wording import count

SAMPLED_ANSWERS = 400_000


class Findings(NamedTuple):
    tables: dict[str, pd.DataFrame]
    """By kind. One that is unknown is absent."""
    quiz: Any
    """Its reliability, if the answers are those of a quiz."""
    sources: list[Artifact]
    left_out: list[str]


def gather_findings(context: ReportContext) -> Findings:
    given = {artifact.kind: artifact for artifact in reversed(context.of(*DIAGNOSES)) if _is_diagnosis(artifact)}
    tables, sources = {kind: artifact.table for kind, artifact in given.items()}, list(given.values())
    if not context.has_outcomes:
        return Findings(tables, next((source.summary.get("quiz") for source in sources), None), sources, [])

    everyone = Practice.of(context.answers)
    practice = everyone.sample(SAMPLED_ANSWERS) if len(context.answers) > LARGE_COURSE else everyone
    found = {}
    if everyone.has_items and "items" not in given:
        found["items"] = diagnose_questions(practice)
    if len(everyone.skills) and not given.keys() >= {"skills", "curves"}:
        found["skills"], found["curves"] = diagnose_skills(practice, splits=practice is everyone)
    left_out = []
    if found and practice is not everyone:
        left_out.append(
            "The figures of questions and the learning curves are from a sample of "
            f"{count(len(pd.unique(practice.student)), 'student')}, and no skill is checked for a split. For "
            "everyone's, add the files of `ktkit diagnose` with --items and --curves."
        )
    if len(everyone.skills) and "stuck" not in given:
        graph = context.first("graph")
        found["stuck"] = find_stuck(everyone, edges_of(graph.table) if graph else None)
    if not everyone.has_items:
        tables.pop("items", None)
    return Findings(found | tables, reliability(practice.first_attempts), sources, left_out)


def _is_diagnosis(artifact: Artifact) -> bool:
    """`estimate-ability` writes a table of items too."""
    return artifact.kind != "items" or artifact.table["facility"].notna().any()
