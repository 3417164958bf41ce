"""Predicted against real success, kept apart from the answers that a model was fitted on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ktkit.artifacts.provenance import UNKNOWN_ORIGIN
from ktkit.artifacts.schemas.scores import METRIC_TITLES
from ktkit.evaluation.metrics import BIN_EDGES, calibration_bins, measure
from ktkit.evaluation.scored_rows import unfitted_rows
from ktkit.evaluation.splits import scorable_rows
from ktkit.report.context import ReportContext
from ktkit.report.drawing import BLUE, HALF_WIDTH, MUTED, ORANGE, RULE, label, new_plot
from ktkit.report.elements import Plot, Section, Table
from ktkit.report.inputs import Artifact
from ktkit.wording import count

HELD_OUT, FITTED = "held out", "fitted, not held out"
# A share of fewer answers than this is mostly noise.
TELLING_ANSWERS = 10


def calibration_sections(context: ReportContext) -> Iterator[Section]:
    section, measured = Section("Calibration", []), []
    for predictions, sources in context.predictions():
        rows, standing, left_out = _rows_to_score(predictions)
        if rows.empty:
            continue
        name = predictions.name + (f" ({predictions.options['model']})" if "model" in predictions.options else "")
        correct, probability = rows["correct"].to_numpy(float), rows["probability"].to_numpy(float)
        section.sources += [source for source in sources if source not in section.sources]
        section.plots.append(_plot(name, standing, left_out, correct, probability))
        measured.append(
            {"Predictions": name, "Standing": standing, "Answers": len(rows)} | measure(correct, probability)
        )
        if predictions.is_sample:
            section.lead = "As the course is large, a model is run on a sample of the students."
        if standing == FITTED:
            section.cautions.append(
                f"{name}: the model was fitted on all these answers, or on others of the same students, so its figures "
                "may flatter it. Hold some out with `ktkit train --test-fold 0`."
            )
        elif standing == UNKNOWN_ORIGIN:
            section.cautions.append(
                f"{name}: {UNKNOWN_ORIGIN}. The model or one of its inputs may have been fitted on these answers."
            )
    if measured:
        section.tables = [
            Table("Measures on the plotted answers", pd.DataFrame(measured).rename(columns=METRIC_TITLES), digits=4)
        ]
        yield section


def _rows_to_score(predictions: Artifact) -> tuple[pd.DataFrame, str, int]:
    """The rows that `evaluate` would score, if any; how they stand to the fit; and how many were fitted on."""
    table, origin = predictions.table, predictions.provenance
    scorable = scorable_rows(table) & table["probability"].notna().to_numpy()
    if origin is None or not origin.fitted_on:
        return table[scorable], UNKNOWN_ORIGIN, 0
    new = scorable & unfitted_rows(origin, table)
    if not new.any():
        return table[scorable], FITTED, 0
    return table[new], UNKNOWN_ORIGIN if origin.unknown else HELD_OUT, int((scorable & ~new).sum())


def _plot(name: str, standing: str, left_out: int, correct: np.ndarray, probability: np.ndarray) -> Plot:
    answers, predicted, right = calibration_bins(correct, probability)
    shown = answers >= min(TELLING_ANSWERS, answers.max())
    figure, axes = new_plot(HALF_WIDTH, 4.2)
    axes.bar(BIN_EDGES[:-1], answers / len(correct), np.diff(BIN_EDGES), align="edge", color=RULE, edgecolor="white")
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
    colour = BLUE if standing == HELD_OUT else ORANGE
    axes.plot(predicted[shown] / answers[shown], right[shown] / answers[shown], "o-", color=colour, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Predicted chance", ylabel="Share of right answers")
    # The standing is in the figure itself, which may be shown without the page.
    axes.set_title(f"{label(name, 44)}\n{count(len(correct), 'answer')}: {standing}")
    caption = (
        "Answers are grouped by their predicted chance. On the dashed line, a group is right as often as predicted. "
        "Grey bars are each group's share of the answers."
    )
    return Plot(
        "calibration", figure, caption + f" Left out as fitted on: {count(left_out, 'answer')}." * (left_out > 0)
    )
