"""All the diagnoses of one log, as the tables that `diagnose` writes."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from ktkit.artifacts.fitted_on import record_fit
from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas import diagnostics as schemas
from ktkit.artifacts.schemas.ability import ItemsProvenance
from ktkit.causality.graph import check_graph, edges_of
from ktkit.causality.mining import MAX_GRAPH_SKILLS, mine_causality
from ktkit.data.answers import answered, check_answers, skill_column
from ktkit.data.folds import describe_fit
from ktkit.diagnostics.false_discoveries import DEFAULT_FDR
from ktkit.diagnostics.item_statistics import reliability
from ktkit.diagnostics.keys import MIN_STUDENTS
from ktkit.diagnostics.practice import Practice
from ktkit.diagnostics.q_matrices import OWN, apply_q_matrix, compare_q_matrices, name_of
from ktkit.diagnostics.questions import diagnose_questions
from ktkit.diagnostics.skills import diagnose_skills
from ktkit.diagnostics.stuck import find_stuck
from ktkit.errors import InputError
from ktkit.ingest.discovery import Table
from ktkit.runtime.cores import map_in_threads
from ktkit.runtime.run import Run
from ktkit.settings import Settings

# Prerequisites are mined from students who have about this many answers between them.
MAX_MINED_ANSWERS = 500_000


class DiagnosisSettings(Settings):
    fdr: float = Field(DEFAULT_FDR, gt=0, lt=1)


class Diagnosis(NamedTuple):
    skills: pd.DataFrame
    items: pd.DataFrame
    stuck: pd.DataFrame
    curves: pd.DataFrame
    comparison: pd.DataFrame | None
    """Of Q-matrices, if any were given."""


def diagnose(
    answers: pd.DataFrame,
    *,
    q_matrices: Table | Sequence[Table] = (),
    graph: pd.DataFrame | None = None,
    fdr: float = DEFAULT_FDR,
    skill_separator: str | None = None,
    jobs: int | None = None,
) -> Diagnosis:
    """Find faulty questions, skills that are not being learned, and students who are stuck.

    Args:
        answers: The table from `preprocess`.
        q_matrices: Files or data frames to compare with the log's own skills. If it has none, the best is diagnosed.
        graph: The prerequisites that may explain why a student is stuck. By default, they are mined from the log.
        fdr: The share of each kind of finding that may be chance. For wrong keys it is twice this.
        skill_separator: What separates skills in a Q-matrix's cell, if not `|`.
        jobs: The cores to use. By default, all.

    Example:
        >>> found = ktkit.diagnose(ktkit.preprocess("log.csv"))
        >>> found.items.dropna(subset="flag")[["item", "flag", "advice"]]
    """
    fdr, run = DiagnosisSettings.resolve({"fdr": fdr}).fdr, Run.resolve({"jobs": jobs})
    answers = check_answers(answers)
    known, inputs = answered(answers), {"data": hash_table(answers)}
    practice, skills_from, comparison = Practice.of(known), OWN, None
    given = q_matrices if isinstance(q_matrices, list | tuple) else [q_matrices]
    candidates = {
        name_of(table, number): apply_q_matrix(practice, table, skill_separator)
        for number, table in enumerate(given, start=1)
    }
    inputs |= {f"q-matrix {number}": candidate.digest for number, candidate in enumerate(candidates.values(), start=1)}
    edges = None
    if graph is not None:
        graph = check_graph(graph)
        edges, inputs["graph"] = edges_of(graph), hash_table(graph)

    with run.limit_threads():
        if candidates:
            comparison = compare_q_matrices(practice, candidates)
            if practice.skills.empty:
                skills_from = next(name for name in comparison["q_matrix"] if name in candidates)
                practice = candidates[skills_from].practice
        if edges is not None:
            _require_shared_skills(edges, practice.skills)
        parts: list[Callable[[], Any]] = [
            partial(diagnose_skills, practice, fdr),
            partial(find_stuck, practice, partial(_mine_edges, practice, known) if edges is None else edges, fdr),
            partial(diagnose_questions, practice, fdr),
        ]
        (skills, curves), stuck, items = map_in_threads(call, parts)
    stuck_students = stuck["skill"].value_counts().reindex(skills["skill"], fill_value=0).to_numpy()
    skills.insert(skills.columns.get_loc("split_off"), "stuck_students", stuck_students)

    summary = {
        **describe_fit(known, None),
        "retries": len(known) - len(practice),
        "has_items": practice.has_items,
        "skills_from": skills_from,
        "questions": len(items),
        "questions_judged": int((items["answers"] >= MIN_STUDENTS).sum()),
        "flags": {flag: int((items["flag"] == flag).sum()) for flag in schemas.FLAGS},
        "quiz": reliability(practice.first_attempts),
        "categories": {name: int((skills["category"] == name).sum()) for name in schemas.CATEGORIES},
        "splits": int((skills["split_off"].list.len() > 0).sum()),
        "stuck_students": stuck["student"].nunique(),
    }
    options = {"fdr": fdr, "q_matrices": list(candidates)}
    header = schemas.SkillsProvenance(options=options, inputs=inputs, summary=summary, fitted_on=record_fit(known))
    return Diagnosis(
        stamp(skills, header),
        stamp(items, header.derive(ItemsProvenance)),
        stamp(stuck, header.derive(schemas.StuckProvenance)),
        stamp(curves, header.derive(schemas.CurvesProvenance)),
        None if comparison is None else stamp(comparison, header.derive(schemas.QMatricesProvenance)),
    )


def _mine_edges(practice: Practice, answers: pd.DataFrame) -> pd.DataFrame | None:
    sample = practice.sample(MAX_MINED_ANSWERS)
    if not 2 <= len(np.unique(sample.entries.skill)) <= MAX_GRAPH_SKILLS:
        return None
    skills = skill_column(sample.skill_lists(), sample.skill_set)
    return edges_of(mine_causality(answers.iloc[sample.source_row].assign(skills=skills)))


def _require_shared_skills(edges: pd.DataFrame, skills: pd.Index) -> None:
    shared = edges["source"].isin(skills) & edges["target"].isin(skills)
    if len(edges) and not shared.any():
        raise InputError(
            f"No edge of the graph joins two of the log's skills: it has {edges['source'].iloc[0]!r} before "
            f"{edges['target'].iloc[0]!r}. Check --graph."
        )
    if left_out := int((~shared).sum()):
        logging.getLogger(__name__).warning(f"Edges left out, as the log lacks one of their skills: {left_out:,}.")
