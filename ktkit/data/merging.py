"""Putting rows in time order, and joining the rows that are one answer."""

import numpy as np
import pandas as pd

from ktkit.data.log import SkillSets
from ktkit.errors import InputError

# Rows with no answer id merge only if this share of the evidence says that answers were split by skill.
CONSISTENT = 0.9
# With no item to go by, fewer agreeing rows than this could be chance.
ENOUGH_PAIRS = 20


def sort_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Each student's rows together, by time and then by the order column. Ties keep the file's order."""
    student = pd.factorize(rows["student"], sort=True)[0]
    keys = [rows["order"].to_numpy()] if "order" in rows else []
    rows = rows.iloc[order := np.lexsort([*keys, student])].reset_index(drop=True)
    if "timestamp" not in rows:
        return rows
    student = student[order]
    times = (rows["timestamp"] - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "us")
    if times.hasnans:
        # A row with no time stays after the row above it, which means something only in a sorted history.
        untimed, times = times.isna(), times.groupby(student).ffill().fillna(-np.inf)
        unsorted = times.groupby(student).diff().lt(0).groupby(student).transform("any")
        if (lost := untimed & unsorted & rows["correct"].notna()).any():
            raise InputError(
                f"An answer of student '{rows['student'][lost.idxmax()]}' has no time, and their rows are not "
                "in time order, so it has no place. Fill it in, or keep the file's order with --timestamp ''."
            )
        times = times.mask(untimed & unsorted, np.inf)
    return rows.iloc[np.lexsort([times.to_numpy(), student])].reset_index(drop=True)


def merge_rows(rows: pd.DataFrame, skill_sets: SkillSets) -> pd.DataFrame:
    """One row per answer, with the skills of all its rows. `rows` must be sorted."""
    answer = _by_answer_id(rows) if "answer_id" in rows else _by_pattern(rows, skill_sets)
    repeats = answer.duplicated()
    if not repeats.any():
        return rows
    sets = skill_sets.as_lists()
    parts = pd.DataFrame({"answer": answer, "skill": rows["skill"]})[answer.duplicated(keep=False)]
    joined: dict[int, list[str]] = {}
    for number, code in zip(parts["answer"].tolist(), parts["skill"].tolist(), strict=True):
        joined.setdefault(number, []).extend(sets[code])
    codes = answer.map({number: skill_sets.code(skills) for number, skills in joined.items()})
    return rows.assign(skill=codes.fillna(rows["skill"]).astype(int))[~repeats].reset_index(drop=True)


def _differs_within(values: pd.Series, groups: pd.Series) -> pd.Series:
    codes = pd.Series(pd.factorize(values)[0])
    return codes != codes.groupby(groups).transform("first")


def _by_answer_id(rows: pd.DataFrame) -> pd.Series:
    answer = rows.groupby(["student", "answer_id"], sort=False).ngroup()
    answer = answer.fillna(pd.Series(-1 - rows.index)).astype(int)
    for column, noun in (("correct", "outcomes"), ("item", "items")):
        if column in rows and (conflict := _differs_within(rows[column], answer)).any():
            row = rows.loc[conflict.idxmax()]
            raise InputError(
                f"Answer '{row['answer_id']}' of student '{row['student']}' is on rows with different {noun}. "
                "Mend them, or use --answer-id '' if that column does not identify an answer."
            )
    return answer


def _by_pattern(rows: pd.DataFrame, skill_sets: SkillSets) -> pd.Series:
    """Find answers written once per skill. A retry repeats a skill, and so stays an answer of its own."""
    separate = pd.Series(rows.index)
    clock = [name for name in ("timestamp", "order") if name in rows][:1]
    keys = ["student", *(["item"] if "item" in rows else []), *clock]
    if len(keys) == 1 or any(len(skills) > 1 for skills in skill_sets.as_lists()):
        return separate
    moment = rows.groupby(keys, sort=False, dropna=False).ngroup()
    if "timestamp" not in rows and "order" in rows:
        # The order column may number the rows rather than the answers.
        moment = moment if moment.duplicated().any() else rows.groupby(keys[:-1], sort=False).ngroup()
    if "timestamp" not in rows:
        moment = moment.diff().ne(0).cumsum()
    if not _differs_within(rows["skill"], moment).any():
        return separate

    turn = rows.groupby([moment, "skill"], sort=False).cumcount()
    answer = turn.groupby([moment, turn], sort=False).ngroup()
    repeats = answer.duplicated()
    disagrees = _differs_within(rows["correct"], answer)
    if 1 - disagrees.sum() / repeats.sum() < CONSISTENT:
        return separate
    if "item" in rows:
        # Is an item that is split once split every time?
        is_split = answer.duplicated(keep=False)[~repeats]
        consistent = is_split[is_split.groupby(rows["item"]).transform("any")].mean() >= CONSISTENT
        # Equal times tie the rows together even where an item's skills vary.
        consistent |= bool(clock) and not disagrees.any() and repeats.sum() >= ENOUGH_PAIRS
    else:
        consistent = repeats.sum() >= ENOUGH_PAIRS and not disagrees.any()
    if not consistent:
        return separate
    return answer.mask(disagrees, -1 - separate)
