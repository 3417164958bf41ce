"""Scores on kinds of answers, pooled over folds, which show where a model earns its mean."""

import numpy as np
import pandas as pd

from ktkit.data.answers import factorize_skills
from ktkit.evaluation.metrics import f1_scores, measure

EARLY_ANSWERS, RARE_ITEM_ANSWERS = 10, 10


def score_slices(facts: pd.DataFrame, probabilities: pd.DataFrame) -> pd.DataFrame:
    kinds = {
        "first attempts": facts["first_attempt"],
        "retries": ~facts["first_attempt"],
        "first ten answers": facts["number"] < EARLY_ANSWERS,
        "rare items": facts["item_answers"].between(1, RARE_ITEM_ANSWERS - 1),
        "unseen items": facts["item_answers"] == 0,
    }
    slices: list[tuple[str, str | None, np.ndarray]] = [
        (name, None, np.flatnonzero(rows)) for name, rows in kinds.items()
    ]
    sets, codes = factorize_skills(facts["skills"])
    tags = (
        pd.DataFrame({"set": codes})
        .reset_index()
        .merge(pd.Series(sets, name="skill").explode().dropna(), left_on="set", right_index=True)
    )
    slices += [("skill", skill, rows.to_numpy()) for skill, rows in tags.groupby("skill")["index"]]

    correct, table = facts["correct"].to_numpy(), []
    for label, column in probabilities.items():
        probability = column.to_numpy()
        for name, skill, rows in slices:
            if len(own := rows[~np.isnan(probability[rows])]):
                pair = correct[own], probability[own]
                table.append(
                    {"model": label, "slice": name, "skill": skill, "answers": len(own)}
                    | measure(*pair)
                    | f1_scores(*pair)
                )
    return pd.DataFrame(table).astype({"skill": "str"})
