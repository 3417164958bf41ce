"""Finding rows that copy an answer. They make the next row trivial to predict, and so inflate any score."""

import numpy as np
import pandas as pd

from ktkit.artifacts.fitted_on import TELLING_SURPRISE, surprise
from ktkit.artifacts.hashing import hash_column, scramble
from ktkit.data.answers import factorize_skills

# Real retries often differ from the try before. Rows of a kind are copies if they almost never do.
AGREEMENT, LEAST_PAIRS, LEAST_OF_EACH_OUTCOME = 0.95, 20, 3
# Quick guesses take equal times by chance.
TELLING_SECONDS = 10
TELLING_ANSWERS = 20


def copied_rows(answers: pd.DataFrame) -> str | None:
    """A description of the largest kind of row that repeats the outcome before it, if there is one."""
    rows = answers[answers["correct"].notna()].sort_values(["student", "position"], ignore_index=True)
    rows["skills"] = factorize_skills(rows["skills"])[1]

    def same(name: str) -> pd.Series:
        return rows[name].eq(rows[name].shift()).fillna(False) if name in rows else pd.Series(False, rows.index)

    same_long_duration = same("duration") & (rows.get("duration", 0) >= TELLING_SECONDS)
    kinds = {
        "the item": same("item"),
        "the item, with other skills,": same("item") & ~same("skills"),
        "the item and time": same("item") & same("timestamp"),
        "the item and duration": same("item") & same_long_duration,
        "the time": same("timestamp"),
        "the time and duration": same("timestamp") & same_long_duration,
    }
    found = []
    for kind, alike in kinds.items():
        pairs = alike & same("student")
        repeated = rows["correct"][pairs & same("correct")]
        rarer_outcome = min(repeated.sum(), len(repeated) - repeated.sum())
        if len(repeated) >= max(AGREEMENT * pairs.sum(), LEAST_PAIRS) and rarer_outcome >= LEAST_OF_EACH_OUTCOME:
            example = rows.loc[repeated.index[0]]
            description = (
                f"{pairs.sum():,} rows repeat {kind} of the row before, and {len(repeated):,} of them its outcome too, "
                f"as at position {example['position']} of student {example['student']!r}. "
                "Remove the copies, or merge them with `ktkit preprocess --answer-id`."
            )
            found.append((len(repeated), description))
    return max(found)[1] if found else None


def copied_students(answers: pd.DataFrame) -> str | None:
    """A description of the histories that stand under two ids, if there are any."""
    rows = answers[answers["correct"].notna()]
    correct, nats = rows["correct"].to_numpy(np.uint64), surprise(rows)
    terms = hash_column(rows["item"]) + scramble(2 * rows["position"].to_numpy(np.uint64) + correct)
    if "timestamp" in rows:
        terms = scramble(terms) + pd.util.hash_pandas_object(rows["timestamp"], index=False).to_numpy()
        # A class may share its days, but not its seconds.
        nats += rows["timestamp"].dt.second.gt(0) & ~rows.duplicated(["student", "timestamp"])
    parts = pd.DataFrame({"digest": scramble(terms), "surprise": nats.to_numpy(), "right": correct, "answers": 1})
    students = parts.groupby(rows["student"].to_numpy()).sum()
    is_mixed = students["right"].between(1, students["answers"] - 1)
    telling = students[is_mixed & (students["surprise"] >= TELLING_SURPRISE) & (students["answers"] >= TELLING_ANSWERS)]
    if not (is_copy := telling["digest"].duplicated()).any():
        return None
    one, other = telling.index[telling["digest"] == telling["digest"][is_copy].iloc[0]][:2]
    return f"{is_copy.sum():,} histories repeat another student's, as {other!r} does {one!r}. Remove the copies."
