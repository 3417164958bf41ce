"""What `train` and `evaluate` say of a search."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ktkit.wording import count


def describe_tuning(tuning: Mapping[str, Any]) -> str:
    from ktkit.evaluation.rendering import settings_as_text

    trials, states = tuning["trials"], Counter(trial["state"] for trial in tuning["trials"])
    chosen = settings_as_text(tuning["chosen"])
    ended = "".join(
        f", {states[key]} {word}" for key, word in (("pruned", "pruned"), ("fail", "failed")) if states[key]
    )
    if not tuning["best_trial"]:
        return f"the defaults were the best of {count(len(trials), 'trial')}{ended}."
    return (
        f"{chosen} was the best of {count(len(trials), 'trial')}{ended}. Its validation log loss is "
        f"{trials[tuning['best_trial']]['log_loss']:.4f}, and that of the defaults {trials[0]['log_loss']:.4f}."
    )
