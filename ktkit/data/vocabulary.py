"""The items and skills that a fit has seen, and their codes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ktkit.data.answers import factorize_skills

UNKNOWN = 0
"""The code of an item or skill outside the vocabulary, and the skill of an answer that has none."""
NO_SKILL = -1
"""Pads a row of skill codes."""


@dataclass(frozen=True)
class Vocabulary:
    """Sorted names. The code of a name is its index plus one."""

    items: list[str]
    skills: list[str]

    @classmethod
    def of(cls, answers: pd.DataFrame) -> Self:
        sets, _ = factorize_skills(answers["skills"])
        return cls(sorted(answers["item"].unique().tolist()), sorted({name for names in sets for name in names}))

    @property
    def item_codes(self) -> int:
        return len(self.items) + 1

    @property
    def skill_codes(self) -> int:
        return len(self.skills) + 1

    def encode_items(self, items: pd.Series) -> np.ndarray:
        codes, names = pd.factorize(items)
        return (pd.Index(self.items, dtype="str").get_indexer(names) + 1).astype(np.int32)[codes]

    def encode_skills(self, skills: pd.Series) -> np.ndarray:
        return pd.Index(self.skills, dtype="str").get_indexer(skills) + 1

    def encode_skill_sets(self, skills: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """A padded row of codes for each distinct set of skills, and each answer's index into those rows."""
        sets, index = factorize_skills(skills)
        code = {name: number for number, name in enumerate(self.skills, start=1)}
        encoded = [sorted({code[name] for name in names if name in code}) or [UNKNOWN] for names in sets]
        table = np.full((len(sets), max(map(len, encoded))), NO_SKILL, dtype=np.int32)
        for row, codes in zip(table, encoded, strict=True):
            row[: len(codes)] = codes
        return table, index.astype(np.int32)

    def count_unseen(self, answers: pd.DataFrame) -> dict[str, int]:
        """How many answers have an item, or a skill, outside the vocabulary."""
        sets, index = factorize_skills(answers["skills"])
        known = set(self.skills)
        return {
            "unseen_item_answers": int((self.encode_items(answers["item"]) == UNKNOWN).sum()),
            "unseen_skill_answers": int(np.array([not known.issuperset(names) for names in sets])[index].sum()),
        }
