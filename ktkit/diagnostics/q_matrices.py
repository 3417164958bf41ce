"""Which way of giving skills to items best predicts students who were held out."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, stdtrit

from ktkit.artifacts.provenance import provenance_of
from ktkit.data.answers import factorize_skills
from ktkit.diagnostics.practice import Practice
from ktkit.errors import InputError
from ktkit.ingest.discovery import Table
from ktkit.ingest.preprocessing import preprocess
from ktkit.progress import track
from ktkit.runtime.cores import map_in_threads
from ktkit.stats.logistic import fit_sparse_logistic, one_hot

OWN, ONE_FOR_ALL, ONE_EACH = "the log's skills", "one skill for all", "one skill for each item"
NOT_LISTED = "not listed in this Q-matrix"
# Fits see students with about this many answers between them, which is plenty to rank Q-matrices.
MAX_TRAINING_ANSWERS = 200_000
SPREADS = {"item": 1.0, "skill": 1.0, "shared": 3.0, "skill_right": 0.2, "skill_wrong": 0.2}


class Candidate(NamedTuple):
    practice: Practice
    items_not_listed: int = 0
    digest: str = ""


def apply_q_matrix(practice: Practice, q_matrix: Table, separator: str | None = None) -> Candidate:
    """The answers with a Q-matrix's skills. As in `preprocess`, an item that it does not list keeps the log's."""
    # A log of one answer to each item is read with the Q-matrix, so that it means here just what it means there.
    log = pd.DataFrame({"student": "anyone", "item": practice.items, "skill": NOT_LISTED, "correct": 1})
    read = preprocess(log, q_matrix=q_matrix, skill_separator=separator)
    sets, codes = factorize_skills(read["skills"])
    per_item = pd.Series(codes, read["item"]).reindex(practice.items, fill_value=len(sets)).to_numpy()
    sets.append([NOT_LISTED])
    not_listed = np.array([names == [NOT_LISTED] for names in sets])[per_item]
    skill_set = np.where(not_listed[practice.item], len(sets) + practice.skill_set, per_item[practice.item])
    used, skill_set = np.unique(skill_set, return_inverse=True)
    sets += practice.skill_lists()
    provenance = provenance_of(read)
    digest = provenance.inputs["q-matrix"] if provenance else ""
    return Candidate(practice.with_skills([sets[code] for code in used], skill_set), int(not_listed.sum()), digest)


def name_of(q_matrix: Table, number: int) -> str:
    return f"Q-matrix {number}" if isinstance(q_matrix, pd.DataFrame) else os.fspath(q_matrix)


def compare_q_matrices(practice: Practice, candidates: Mapping[str, Candidate]) -> pd.DataFrame:
    """A row for each candidate, the log's own skills and the two extremes, the best first."""
    if len(folds := np.unique(practice.fold)) < 2:
        raise InputError("Comparing Q-matrices needs students in two folds or more. Give preprocess more --folds.")
    everything = ({OWN: Candidate(practice)} if len(practice.skills) else {}) | dict(candidates)
    everything[ONE_FOR_ALL] = Candidate(practice.with_skills([["all"]], np.zeros(len(practice), dtype=int)))
    everything[ONE_EACH] = Candidate(practice.with_skills([[item] for item in practice.items], practice.item))
    overall = _earlier_outcomes(everything[ONE_FOR_ALL].practice)
    rows, losses = [], []
    with track("Comparing Q-matrices", len(everything)) as advance:
        fits = map_in_threads(lambda own: _held_out_log_odds(own.practice, overall, folds), everything.values())
        for (name, candidate), log_odds in zip(everything.items(), fits, strict=True):
            losses.append(practice.per_student(-log_expit((2 * practice.correct - 1) * log_odds)))
            rmse = np.sqrt(np.mean((practice.correct - expit(log_odds)) ** 2))
            rows.append((name, len(candidate.practice.skills), candidate.items_not_listed, len(practice), rmse))
            advance(1)

    table = pd.DataFrame(rows, columns=["q_matrix", "skills", "items_not_listed", "answers", "rmse"])
    loss, answers = np.array(losses), practice.per_student()  # (candidates, students)
    table.insert(4, "log_loss", loss.sum(axis=1) / len(practice))
    best, students = table["log_loss"].argmin(), np.count_nonzero(answers)
    behind = (loss - loss[best]).sum(axis=1) / len(practice)
    error = np.linalg.norm(loss - loss[best] - behind[:, None] * answers, axis=1) / len(practice)
    reach = stdtrit(students - 1, 0.975) * error * np.sqrt(students / (students - 1))
    verdict = np.select([table.index == best, behind > reach], ["best", "worse"], "as good")
    table = table.assign(behind=behind, behind_low=behind - reach, behind_high=behind + reach, verdict=verdict)
    return table.sort_values("log_loss", kind="stable", ignore_index=True)


def _earlier_outcomes(practice: Practice) -> np.ndarray:
    """(2, entries): the logarithms of one more than the right, and the wrong, answers so far in each entry's chain."""
    entries = practice.entries
    before = np.append(0, practice.correct[entries.row].cumsum())
    right = before[:-1] - before[entries.starts][entries.chain]
    return np.log1p([right, entries.opportunity - right])


def _held_out_log_odds(practice: Practice, overall: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Every candidate knows items' difficulties and students' overall records, so only its skills set it apart."""
    right, wrong = _earlier_outcomes(practice)
    shared = np.column_stack([practice.over_skills(right), practice.over_skills(wrong), *overall])
    # Such columns go together, which slows the search. Made orthonormal, they span the same fits.
    centred = shared - shared.mean(axis=0)
    sizes, rotation = np.linalg.eigh(centred.T @ centred / len(centred))
    shared = centred @ rotation[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9])
    blocks = {
        "item": one_hot(practice.item, len(practice.items)),
        "skill": practice.skill_sets[practice.skill_set],
        "shared": csr_array(np.column_stack([shared, np.ones(len(shared))])),
        "skill_right": practice.by_skill(right),
        "skill_wrong": practice.by_skill(wrong),
    }
    sampled = np.isin(practice.student, practice.sample(MAX_TRAINING_ANSWERS).student)
    log_odds = np.zeros(len(practice))
    for fold in folds:
        held_out = practice.fold == fold
        training = ~held_out & sampled if (~held_out & sampled).any() else ~held_out
        weights = fit_sparse_logistic(
            {name: block[training] for name, block in blocks.items()}, practice.correct[training], SPREADS
        )
        log_odds[held_out] = sum(block[held_out] @ weights[name] for name, block in blocks.items())
    return log_odds
