"""Why a model's scores cannot be taken at face value. Every table shows that beside its name."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ktkit.artifacts.provenance import UNKNOWN_ORIGIN, provenance_of
from ktkit.artifacts.times import epoch_seconds
from ktkit.evaluation.cross_validation import CrossValidation
from ktkit.evaluation.entries import Entries
from ktkit.experts.tables import AnswerChances

log = logging.getLogger(__name__)

LEAKS, REFITTED = "leaks", "fitted on this period"


def unknown_origins(entries: Entries, validation: CrossValidation, graph: pd.DataFrame | None) -> dict[str, str]:
    """The models that rest on something which cannot say what it was fitted on. `graph` is as it was given."""
    origins = entries.origins
    unknown = dict.fromkeys(entries.predictions.keys() - origins.keys(), UNKNOWN_ORIGIN)
    unknown |= {label: _doubt(origin.unknown) for label, origin in origins.items() if origin.unknown}
    if expert := validation.expert:
        takers = list(filter(validation.takes_expert, validation.variants))
        if not (takers or entries.trained):
            log.warning("None of these models takes an expert, so --expert is unused.")
        unknown |= dict.fromkeys(takers, _doubt([expert.title]))
    if graph is not None:
        if not (takers := list(filter(validation.takes_graph, validation.variants))):
            log.warning("None of these models takes a graph, so --graph is unused.")
        elif (origin := provenance_of(graph)) is None or origin.unknown:
            log.warning("The graph is of unknown provenance: it may have been fitted on test students.")
            unknown |= dict.fromkeys(takers, UNKNOWN_ORIGIN)
    return unknown


def _doubt(unknown_inputs: list[str]) -> str:
    return "expert cannot be audited" if AnswerChances.title in unknown_inputs else UNKNOWN_ORIGIN


def leaks(labels: Iterable[str]) -> dict[str, str]:
    marks = dict.fromkeys(labels, LEAKS)
    for label in marks:
        log.warning(
            "%s leaks: its predictions move with the answer that it predicts, or with later ones, so its scores mean "
            "nothing. ktkit.testing.check_model says more.",
            label,
        )
    return marks


def follows_the_fits(entries: Entries, answers: pd.DataFrame, scored: np.ndarray) -> bool:
    """Whether there are trained models, and all the `scored` answers came after the last that they were fitted on."""
    times = [model.provenance.fitted_until for model in entries.trained.values()]
    known = [time for time in times if time is not None]
    if not known or known != times or "timestamp" not in answers:
        return False
    return bool((epoch_seconds(answers["timestamp"])[scored] > max(known)).all())


def refitted(entries: Entries, labels: Iterable[str]) -> dict[str, str]:
    """Folds of a later export show a model the items and the season that a model from before could not know."""
    if marks := dict.fromkeys(labels, REFITTED):
        log.info(
            "%s knows only earlier answers, while %s learned from other students in this period. To fit all on the "
            "same past, give the whole log and --test-after.",
            ", ".join(entries.trained),
            ", ".join(marks),
        )
    return marks
