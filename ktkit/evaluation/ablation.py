"""What each part of a model adds: the model against each variant that it declares, on the same folds and seeds."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.scores import EFFECTS, HELPS, HURTS, UNCLEAR, UNTESTED, EffectsProvenance
from ktkit.artifacts.tables import records
from ktkit.errors import UsageError
from ktkit.evaluation.comparison import compare
from ktkit.evaluation.cross_validation import Variant, share_settings
from ktkit.evaluation.held_out import CrossValidationOptions, HeldOut, predict_held_out
from ktkit.evaluation.scoring import tabulate
from ktkit.models.base import Ablation
from ktkit.models.registry import ABLATED_MODEL, ModelKind, model_label, model_type


class Ablations(NamedTuple):
    scores: pd.DataFrame
    """One row for each variant and fold."""
    effects: pd.DataFrame
    """One row for each part that was taken away."""


def ablate(
    answers: pd.DataFrame,
    model: ModelKind = ABLATED_MODEL,
    **options: Unpack[CrossValidationOptions],
) -> Ablations:
    """Cross-validate a model with each of its parts taken away, and say whether each helps.

    Args:
        answers: An answer table.
        model: A name or a class that declares `ablations`.
        options: Those of `evaluate`.

    Example:
        scores, effects = ktkit.ablate(answers, "tlpkt-pinn", test_folds=[0])
    """
    if options.get("tune"):
        raise UsageError(
            "An ablation keeps all else equal. Tune the whole model with `train --tune`, and --set the result."
        )
    variants, options["settings"] = variants_of(model, options.get("settings") or {}), None
    held_out = predict_held_out(answers, variants, **options)
    effects = effects_of(held_out, model_label(model), model_type(model).ablations)
    return Ablations(tabulate(held_out, {"effects": records(effects)}).scores, effects)


def variants_of(model: ModelKind, settings: Mapping[str, Any]) -> dict[str, Variant]:
    """The whole model, and each ablation that changes it. Another model takes the settings that the two share."""
    called = model_label(model)
    if not (ablations := model_type(model).ablations):
        raise UsageError(f"{called} declares no parts to take away. Use --model {ABLATED_MODEL}, ktnet or dkt-bn.")
    whole = Variant(model, share_settings({called: Variant(model)}, settings)[called].resolve().model_dump())
    variants = {called: whole}
    for label, ablation in ablations.items():
        name = ablation.model or model
        known = model_type(name).settings_type.model_fields
        variant = Variant(name, {k: v for k, v in whole.settings.items() if k in known} | dict(ablation.changes))
        if name != model or variant.resolve() != whole.resolve():
            variants[label] = variant
    return variants


def effects_of(held_out: HeldOut, model: str, ablations: Mapping[str, Ablation]) -> pd.DataFrame:
    """The whole model's AUC less each variant's.

    Resampling students leaves out the luck of training. The spread of the folds' differences holds both, but rests
    on few values, so the interval is the wider of the two.
    """
    paired = compare(held_out, model)
    by_fold = held_out.scores.pivot(index="fold", columns="model", values="auc")
    rows = []
    for label, row in paired.set_index("model").reindex([name for name in ablations if name in by_fold]).iterrows():
        gaps = (by_fold[model] - by_fold[label]).dropna()
        effect, reach = gaps.mean(), stdtrit(len(gaps) - 1, 0.975) * gaps.sem()
        low, high = np.fmin(-row["difference_high"], effect - reach), np.fmax(-row["difference_low"], effect + reach)
        is_same = held_out.probabilities[model].equals(held_out.probabilities[label])
        verdict = UNTESTED if is_same else HELPS if low > 0 else HURTS if high < 0 else UNCLEAR
        rows.append((model, label, ablations[label].part, row["auc"], effect, low + 0, high + 0, verdict))
    return stamp(pd.DataFrame(rows, columns=list(EFFECTS.columns)), held_out.provenance.derive(EffectsProvenance))


def in_words(effect: Any) -> str:
    """A sentence for a row of the effects."""
    part, interval = effect.part[0].upper() + effect.part[1:], f"{effect.effect_low:+.4f} to {effect.effect_high:+.4f}"
    if effect.verdict == UNTESTED:
        cause = ", as when there is no edge to change" if "graph" in effect.part else ""
        return f"{part} is not tested here: {effect.variant} predicts exactly as {effect.model} does{cause}."
    if pd.isna(effect.effect_low):
        return f"{part} cannot be judged: there are too few test students, or all their answers are alike."
    verdict = f"has {UNCLEAR}" if effect.verdict == UNCLEAR else effect.verdict
    return f"{part} {verdict}: {effect.effect:+.4f} AUC against {effect.variant} (95% interval {interval})."
