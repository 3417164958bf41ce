"""Scored texts: how many fall at each level and, where they have labels, how well those agree."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_bytes, hash_texts
from ktkit.artifacts.provenance import UNKNOWN_ORIGIN
from ktkit.errors import InputError
from ktkit.ingest.cells import named_columns
from ktkit.report.context import ReportContext
from ktkit.report.drawing import BLUE, HALF_WIDTH, INK, ORANGE, label, new_plot
from ktkit.report.elements import Plot, Section, Table
from ktkit.report.inputs import Artifact
from ktkit.verbatim.levels import NO_LEVEL, level_numbers
from ktkit.verbatim.rubric import MAX_LEVELS
from ktkit.verbatim.texts import text_keys, texts_of
from ktkit.wording import count

MOST_NUMBERED_LEVELS = 12
HELD_OUT, MAYBE_LEARNED = "held out", "not known to be held out"


def level_sections(context: ReportContext) -> Iterator[Section]:
    for scored in context.of("levels"):
        optional = [context.level, "needs_review"]
        columns = named_columns(scored.table, scored.name, ["predicted_level"], optional)
        levels = _levels(scored)
        predicted = level_numbers(columns["predicted_level"], levels)
        review = (
            columns["needs_review"].flags().to_numpy() if "needs_review" in columns else np.zeros(len(predicted), bool)
        )
        to_read = f", of which {review.sum():,} should be read by a person" if "needs_review" in columns else ""
        lead = f"{count(len(predicted), 'text')}{to_read}."
        section = Section("Texts", [scored], lead, plots=[_counts(levels, predicted, review)])
        if context.level in columns:
            truth = level_numbers(columns[context.level], levels)
            is_new, standing = _new_texts(scored, context, section)
            if (rows := is_new & (truth != NO_LEVEL) & (predicted != NO_LEVEL)).any():
                _add_agreement(section, levels, truth[rows], predicted[rows], standing)
        else:
            section.lead += f" They have no column '{context.level}' of labels to agree with: --level names another."
        yield section


def _levels(scored: Artifact) -> list[str]:
    """Lowest first. In a CSV, that is the order of the columns of probabilities."""
    prefix = "probability_"
    names = [str(name)[len(prefix) :] for name in scored.table if str(name).lower().startswith(prefix)]
    levels = list({name.casefold(): name for name in scored.options.get("levels") or names}.values())
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"{scored.name} needs a column {prefix}LEVEL for each of 2 to {MAX_LEVELS} levels, lowest first, "
            f"and has {len(levels):,}. `ktkit score-verbatim` writes them."
        )
    return levels


def _new_texts(scored: Artifact, context: ReportContext, section: Section) -> tuple[np.ndarray, str]:
    """Which texts to judge the scorer on, and whether it is certain that it did not learn from them."""
    everything = np.ones(len(scored.table), dtype=bool)
    if scored.provenance is None:
        section.cautions.append("This table cannot say whether the scorer learned from these texts.")
        return everything, UNKNOWN_ORIGIN
    learned = scored.hashes.get("labelled")
    if learned is None or "scored_in_fold" in scored.table:
        return everything, HELD_OUT
    scorer = next((scorer for scorer in context.of("scorer") if scorer.hashes.get("labelled") == learned), None)
    if scorer is None or (texts := _scored_texts(scored)) is None:
        section.cautions.append(
            "The scorer may have learned from these texts, which would flatter it. To leave those out, give this "
            "table unchanged with the file from `ktkit score-verbatim --save`, or score with --cross-validate."
        )
        return everything, MAYBE_LEARNED
    section.sources.append(scorer)
    if (is_learned := np.isin(text_keys(texts), scorer.arrays["learned_from"])).any():
        section.lead += f" Agreement leaves out {count(int(is_learned.sum()), 'text')} that the scorer learned from."
    return ~is_learned, HELD_OUT


def _scored_texts(scored: Artifact) -> list[str] | None:
    """The column is found by its hash, as `--text` may have named any, and one called `text` may hold the question."""
    for name in scored.table.select_dtypes(["str", "object"]):
        with suppress(InputError):
            texts = texts_of(scored.table, str(name))
            if hash_bytes(hash_texts(texts).tobytes()) == scored.hashes.get("texts"):
                return texts
    return None


def _counts(levels: list[str], predicted: np.ndarray, review: np.ndarray) -> Plot:
    figure, axes = new_plot(HALF_WIDTH, max(3.9, 0.22 * len(levels)))
    sure, unsure = (
        np.bincount(predicted[rows & (predicted != NO_LEVEL)], minlength=len(levels)) for rows in (~review, review)
    )
    axes.barh(range(len(levels)), sure, 0.62, color=BLUE, label="confident")
    axes.barh(range(len(levels)), unsure, 0.62, left=sure, color=ORANGE, label="to review")
    axes.set_yticks(range(len(levels)), [label(name, 16, lines=2) for name in levels])
    axes.set(xlabel="Texts", ylabel="Predicted level")
    axes.grid(False, axis="y")
    figure.legend(loc="outside upper right", ncols=2)
    return Plot("levels", figure, "How many texts were given each level, and how many of them a person should read.")


def _add_agreement(
    section: Section, levels: list[str], truth: np.ndarray, predicted: np.ndarray, standing: str
) -> None:
    # This brings in scikit-learn, which a report without texts need not wait for.
    from ktkit.verbatim.agreement import agreement

    found, size, codes = agreement(truth, predicted, levels), len(levels), np.arange(len(levels))
    confusion = np.array(found["confusion"])
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(min=1)
    figure, axes = new_plot(HALF_WIDTH, 3.9)
    axes.pcolormesh(codes, codes, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), texts in np.ndenumerate(confusion if size <= MOST_NUMBERED_LEVELS else confusion[:0]):
        axes.text(
            column, row, f"{texts:,}", ha="center", va="center", color="white" if shares[row, column] > 0.55 else INK
        )
    ticks = codes[:: -(-size // MOST_NUMBERED_LEVELS)]
    names = [label(levels[code], 16) for code in ticks]
    is_crowded = len(names) * max(map(len, names)) > 30
    axes.set_xticks(ticks, names, rotation=35 * is_crowded, ha="right" if is_crowded else "center")
    axes.set_yticks(ticks, names)
    axes.set(xlabel="Predicted level", ylabel="Labelled level", title=f"{count(len(truth), 'text')}: {standing}")
    axes.grid(False)
    caption = f"Labels against predictions, shaded by the share of each row. {found['accuracy']:.1%} agree"
    if found["qwk"] is not None:
        caption += f", and the quadratic weighted kappa is {found['qwk']:.3f}"
    section.plots.append(Plot("level-agreement", figure, caption + "."))
    section.tables.append(Table(f"By level ({standing})", pd.DataFrame(found["by_level"]).rename(columns=str.title)))
