"""What a training log shows of its course: each item's skills, and the order in which skills are taken up."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ktkit.data.histories import Histories
from ktkit.data.vocabulary import NO_SKILL, UNKNOWN, Vocabulary

MOST_FOLLOWERS = 32
# A skill that few students met says little about what comes after it.
PRIOR_STUDENTS = 5
# In a larger log, the order of skills is read from a sample of the students.
MOST_STEPS = 8_000_000


@dataclass(frozen=True)
class Curriculum:
    item_skills: np.ndarray
    """A padded row of skill codes for each item code: the set that most of its answers had."""
    followers: np.ndarray
    """A row for each skill code: the codes of the new skills that students most often met next. Row 0 is the start."""
    shares: np.ndarray
    """The share of the skill's students who met each follower next."""

    @classmethod
    def of(cls, histories: Histories, vocabulary: Vocabulary) -> Self:
        uses = pd.DataFrame({"item": histories.item, "set": histories.skill_set})[histories.predict_mask]
        usual = uses.value_counts().reset_index().drop_duplicates("item")
        item_skills = np.full((vocabulary.item_codes, histories.skill_sets.shape[1]), NO_SKILL, np.int32)
        item_skills[usual["item"]] = histories.skill_sets[usual["set"]]

        if len(histories.row) > MOST_STEPS:
            histories = histories.select(histories.sample_students(MOST_STEPS))
        sets = pd.DataFrame({"student": histories.student, "set": histories.skill_set}).drop_duplicates()
        codes = histories.skill_sets[sets["set"]]
        row, column = np.nonzero(codes > UNKNOWN)
        met = pd.DataFrame({"student": sets["student"].to_numpy()[row], "skill": codes[row, column]}).drop_duplicates()
        met["before"] = met.groupby("student")["skill"].shift(fill_value=UNKNOWN)
        students = np.bincount(met["skill"], minlength=vocabulary.skill_codes)
        students[UNKNOWN] = len(histories.students)
        pairs = met[["before", "skill"]].value_counts().groupby("before").head(MOST_FOLLOWERS).reset_index()
        places = pairs["before"], pairs.groupby("before").cumcount()
        shape = vocabulary.skill_codes, MOST_FOLLOWERS
        followers, shares = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        followers[places] = pairs["skill"]
        shares[places] = pairs["count"] / (students[pairs["before"]] + PRIOR_STUDENTS)
        return cls(item_skills, followers, shares)

    @classmethod
    def from_state_dict(cls, arrays: dict[str, np.ndarray], vocabulary: Vocabulary) -> Self:
        """Raises TypeError or ValueError if the arrays do not fit the vocabulary."""
        loaded, skills = cls(**arrays), vocabulary.skill_codes
        sizes = len(loaded.item_skills), len(loaded.followers), loaded.shares.shape
        has_stranger = max(loaded.item_skills.max(), loaded.followers.max()) >= skills
        if has_stranger or sizes != (vocabulary.item_codes, skills, loaded.followers.shape):
            raise ValueError("The curriculum does not fit the vocabulary.")
        return loaded
