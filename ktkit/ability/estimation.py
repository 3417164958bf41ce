"""The ability and items tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from ktkit.ability.backdoor import Adjusted, adjust
from ktkit.ability.trajectories import group_trajectories
from ktkit.artifacts.fitted_on import latest_time, record_fit
from ktkit.artifacts.hashing import hash_table
from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.ability import AbilityProvenance, ItemsProvenance
from ktkit.data.answers import check_answers
from ktkit.data.folds import describe_fit, training_answers
from ktkit.runtime.run import Run
from ktkit.settings import Settings
from ktkit.stats.chains import Chains
from ktkit.stats.hmm import fit_hmm


class AbilitySettings(Settings):
    levels: int = Field(5, ge=1, le=100)
    trajectories: int | None = Field(None, ge=2, le=20)


class Estimates(NamedTuple):
    ability: pd.DataFrame
    items: pd.DataFrame


def estimate_ability(
    answers: pd.DataFrame,
    *,
    test_fold: int | None = None,
    levels: int = 5,
    trajectories: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Estimates:
    """Students' ability and items' difficulty, each adjusted for the other.

    Args:
        answers: An answer table.
        test_fold: A fold of students to leave out.
        levels: The number of groups of equal size in the column `level`.
        trajectories: Also sort students into this many groups, by the shape of their learning curves.

    Example:
        ability, items = ktkit.estimate_ability(answers, trajectories=3)
    """
    settings = AbilitySettings.resolve({"levels": levels, "trajectories": trajectories})
    run = Run.resolve({"seed": seed, "jobs": jobs})
    answers = check_answers(answers)
    training = training_answers(answers, test_fold)
    chains, summary = Chains.of(training), dict(describe_fit(training, test_fold))
    groups = np.zeros(len(chains.histories.students), dtype=int)
    with run.limit_threads():
        fit = fit_hmm(chains)
        students, items = adjust(fit, settings.levels)
        if settings.trajectories:
            groups, described = group_trajectories(fit, settings.trajectories, run.seed)
            summary |= described

    ability = _table(training, "student", chains.histories.students, "ability", students)
    ability["trajectory"] = pd.Series(groups, dtype="Int64").mask(groups == 0)
    difficulty = _table(training, "item", chains.vocabulary.items, "difficulty", items)
    provenance = AbilityProvenance(
        options=settings.model_dump() | {"test_fold": test_fold},
        seed=run.seed,
        inputs={"data": hash_table(answers)},
        summary=summary,
        fitted_on=record_fit(training),
        fitted_until=latest_time(training),
    )
    return Estimates(stamp(ability, provenance), stamp(difficulty, provenance.derive(ItemsProvenance)))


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
