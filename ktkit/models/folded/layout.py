"""Which rows exist at each step of a batch, and how strongly each is read and written.

Histories are aligned at their ends, so students and rows only ever join. In order of joining, those
present at any tick are a prefix, and nothing is computed for padding.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ktkit.data.batches import Batch
from ktkit.data.vocabulary import NO_SKILL


@dataclass(frozen=True)
class Layout:
    """*Steps* are listed by tick and then by student; *cells* by tick and then by row."""

    student: np.ndarray
    """Each step's student in the batch."""
    time: np.ndarray
    """Each step's index within its window."""
    skills: np.ndarray
    steps_at: np.ndarray
    """The number of steps at each tick."""

    row_student: np.ndarray
    row_rank: np.ndarray
    """The place of the row's student among the steps of a tick."""
    row_skill: np.ndarray
    """NO_SKILL for a folded row."""
    row_slot: np.ndarray
    """The row's place in its student's state. Slot 0 is the folded row."""
    row_source: np.ndarray
    """The folded row that a new row is copied from, or -1 for a row that comes in with the state."""
    row_tick: np.ndarray
    rows_at: np.ndarray

    cell_row: np.ndarray
    cell_step: np.ndarray


def lay_out(batch: Batch, met: np.ndarray, skill_codes: int) -> Layout:
    """`met` holds the skill in each of the state's slots after the first, padded with NO_SKILL."""
    by_length = np.argsort(-batch.lengths, kind="stable")
    rank = np.argsort(by_length)
    ticks = np.arange(batch.lengths.max())
    joins = len(ticks) - batch.lengths
    tick, step_rank = np.nonzero(joins[by_length] <= ticks[:, None])
    student = by_length[step_rank]
    time = tick - joins[student]
    skills = batch.skills[student, time]

    slots = np.pad(met, ((0, 0), (1, 0)), constant_values=NO_SKILL)
    old_student, old_slot = np.nonzero((slots != NO_SKILL) | (np.arange(slots.shape[1]) == 0))
    old_skill = slots[old_student, old_slot]
    step, column = np.nonzero(skills != NO_SKILL)
    pairs, first = np.unique(student[step] * skill_codes + skills[step, column], return_index=True)
    is_new = ~np.isin(pairs, (old_student * skill_codes + old_skill)[old_slot > 0])
    new_student, new_skill = np.divmod(pairs[is_new], skill_codes)
    new_slot = np.bincount(old_student)[new_student] + _rank_in_run(new_student)

    row_tick = np.concatenate([joins[old_student], tick[step[first[is_new]]]])
    order = np.argsort(row_tick, kind="stable")
    row_student = np.concatenate([old_student, new_student])[order]
    row_slot = np.concatenate([old_slot, new_slot])[order]
    folded_row = np.empty(len(joins), dtype=np.int64)
    folded_row[row_student[row_slot == 0]] = np.flatnonzero(row_slot == 0)

    steps_at = np.bincount(tick)
    rows_at = np.searchsorted(row_tick[order], ticks, side="right")
    cell_tick = np.repeat(ticks, rows_at)
    cell_row = np.arange(len(cell_tick)) - (np.cumsum(rows_at) - rows_at)[cell_tick]
    return Layout(
        student=student,
        time=time,
        skills=skills,
        steps_at=steps_at,
        row_student=row_student,
        row_rank=rank[row_student],
        row_skill=np.concatenate([old_skill, new_skill])[order],
        row_slot=row_slot,
        row_source=np.where(order < len(old_student), -1, folded_row[row_student]),
        row_tick=row_tick[order],
        rows_at=rows_at,
        cell_row=cell_row,
        cell_step=(np.cumsum(steps_at) - steps_at)[cell_tick] + rank[row_student][cell_row],
    )


def _rank_in_run(sorted_values: np.ndarray) -> np.ndarray:
    return np.arange(len(sorted_values)) - np.searchsorted(sorted_values, sorted_values)


def write_weights(layout: Layout, floor: float) -> np.ndarray:
    """Each cell's entry of q: 1 for the answer's own skills, and `floor` for the rest."""
    skill = layout.row_skill[layout.cell_row]
    own = (layout.skills[layout.cell_step] == skill[:, None]).any(axis=1) & (skill != NO_SKILL)
    return np.where(own, 1, floor)


def q_totals(layout: Layout, floor: float, skill_codes: int) -> np.ndarray:
    """The sum of q at each step."""
    return floor * skill_codes + (1 - floor) * (layout.skills != NO_SKILL).sum(axis=1)


def neighbour_weights(layout: Layout, floor: float, neighbours: csr_array) -> np.ndarray:
    """Each cell's read weight under qA, for the matrix A of `neighbours` (Eq. 12)."""
    skill = layout.row_skill[layout.cell_row]
    asked = layout.skills[layout.cell_step]
    cell, column = np.nonzero(asked != NO_SKILL)
    linked = np.bincount(cell, neighbours[asked[cell, column], skill[cell]], minlength=len(skill))
    from_asked = (neighbours.sum(axis=1)[layout.skills] * (layout.skills != NO_SKILL)).sum(axis=1)
    weights = floor * neighbours.sum(axis=0)[skill] + (1 - floor) * linked
    return fold_weights(layout, weights, floor * neighbours.sum() + (1 - floor) * from_asked)


def fold_weights(layout: Layout, weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Give each folded row the weight of all the skills in it: the step's total, less that of met skills."""
    folded = layout.row_slot[layout.cell_row] == 0
    of_met = np.bincount(layout.cell_step, np.where(folded, 0, weights))
    return np.where(folded, (totals - of_met)[layout.cell_step], weights)
