"""The ability and items tables."""

from typing import NamedTuple

import pandas as pd
from pydantic import Field

from ktkit.ability.backdoor import Adjusted, adjust
from ktkit.data.answers import check_answers
from ktkit.data.folds import training_answers
from ktkit.fitting.chains import Chains
from ktkit.fitting.two_state import fit_two_state
from ktkit.settings import Settings


class AbilitySettings(Settings):
    levels: int = Field(5, ge=1, le=100)


class Estimates(NamedTuple):
    ability: pd.DataFrame
    items: pd.DataFrame


def estimate_ability(answers: pd.DataFrame, *, test_fold: int | None = None, levels: int = 5) -> Estimates:
    settings = AbilitySettings.resolve({"levels": levels})
    answers = check_answers(answers)
    training = training_answers(answers, test_fold)
    chains = Chains.of(training)
    students, items = adjust(fit_two_state(chains), settings.levels)
    return Estimates(
        _table(training, "student", chains.histories.students, "ability", students),
        _table(training, "item", chains.vocabulary.items, "difficulty", items),
    )


def _table(answers: pd.DataFrame, key: str, names: list[str], measure: str, adjusted: Adjusted) -> pd.DataFrame:
    raw = answers.groupby(key)["correct"].agg(["mean", "size"]).loc[names]
    return pd.DataFrame(
        {
            key: names,
            measure: adjusted.value,
            "level": adjusted.level,
            "standard_error": adjusted.standard_error,
            "raw_accuracy": raw["mean"].to_numpy(float),
            "answers": raw["size"].to_numpy(int),
        }
    )
