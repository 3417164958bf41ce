"""Scoring trained models, named models and other tools' predictions, all on the same answers."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Unpack

import pandas as pd

from ktkit.artifacts.provenance import stamp
from ktkit.artifacts.schemas.scores import ComparisonProvenance, ScoresProvenance, SlicesProvenance
from ktkit.artifacts.sources import PathLike
from ktkit.artifacts.tables import records
from ktkit.data.answers import check_answers
from ktkit.errors import UsageError
from ktkit.evaluation.comparison import compare
from ktkit.evaluation.entries import Entries, ModelSpecs
from ktkit.evaluation.groups import groups_of, score_groups
from ktkit.evaluation.held_out import CrossValidationOptions, HeldOut, SavedState, predict_held_out
from ktkit.evaluation.mastery import score_mastery
from ktkit.evaluation.slices import score_slices
from ktkit.models.registry import BASELINE_MODEL
from ktkit.runtime.run import Run


class Evaluation(NamedTuple):
    scores: pd.DataFrame
    """One row for each model and fold."""
    comparison: pd.DataFrame
    """One row for each model, best first."""
    slices: pd.DataFrame


def evaluate(
    answers: pd.DataFrame,
    models: ModelSpecs = (),
    *,
    predictions: Mapping[str, pd.DataFrame] | None = None,
    test_after: str | datetime | None = None,
    against: str | None = None,
    by: str | None = None,
    state: PathLike | None = None,
    overlaps: bool | None = None,
    with_mastery: bool = True,
    **options: Unpack[CrossValidationOptions],
) -> Evaluation:
    """Score each held-out answer but a student's first, with `item-mean` beside the rest.

    Args:
        answers: An answer table.
        models: A name or a class is trained on each fold. Trained models are scored on the folds that hold answers
            new to them, which then are everyone's folds.
        predictions: Other tools' tables, by name.
        test_after: Fit on the answers before this date, and score the rest.
        against: The model from which differences are taken, with intervals corrected for their number.
        by: A kept column, whose groups are added to the slices.
        state: A saved state of the one trained model, from which to go on. `overlaps` is as for `Tracer.feed`.
        with_mastery: Say, in the summary of the scores, how well mastery foretells later first attempts.
        options: `test_folds`, `settings`, `graph`, `expert`, `tune`, `repeats`, `horizon`, `cache`, `seed`, `device`,
            `jobs` and `cluster`.

    Example:
        scores, comparison, slices = ktkit.evaluate(answers, ["ktnet", "dkt"], against="dkt", repeats=3)
    """
    entries, answers = Entries.of(models, predictions), check_answers(answers)
    _require_label(against, list(dict.fromkeys([*entries.labels, BASELINE_MODEL])))
    if overlaps is not None and state is None:
        raise UsageError("--overlaps is about a saved state. Add --state FILE.")
    groups = None if by is None else groups_of(answers, by)
    saved = None if state is None else SavedState(state, overlaps)
    held_out = predict_held_out(answers, entries, test_after, saved, **options)
    _require_label(against, list(held_out.probabilities))
    figures = {}
    # Mastery is scored within these answers, and so would not go on from the state.
    if with_mastery and state is None:
        with Run.resolve({"jobs": options.get("jobs")}).limit_threads():
            mastery = score_mastery(answers, held_out, entries.trained, may_fit=bool(entries.variants))
        figures["mastery"] = records(mastery)
    return tabulate(held_out, figures, against, groups)


def _require_label(against: str | None, labels: list[str]) -> None:
    if against is not None and against not in labels:
        raise UsageError(f"--against {against} is not among those compared: {', '.join(labels)}.")


def tabulate(
    held_out: HeldOut,
    figures: Mapping[str, Any] | None = None,
    against: str | None = None,
    groups: pd.Series | None = None,
) -> Evaluation:
    """The scores carry the comparison and any other `figures`, so that their file alone makes a report."""
    comparison = compare(held_out, against, corrected=against is not None)
    slices, options = score_slices(held_out.facts, held_out.by_seed), held_out.provenance.options.copy()
    if against is not None:
        options["against"] = against
    if groups is not None:
        slices, options["by"] = pd.concat([slices, score_groups(held_out, groups)], ignore_index=True), str(groups.name)
    derive = partial(held_out.provenance.derive, options=options)
    summary = {**held_out.provenance.summary, "comparison": records(comparison), **(figures or {})}
    return Evaluation(
        stamp(held_out.scores, derive(ScoresProvenance, summary=summary)),
        stamp(comparison, derive(ComparisonProvenance)),
        stamp(slices, derive(SlicesProvenance)),
    )
