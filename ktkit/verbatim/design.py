"""All that decides a scorer but its labelled texts, and the defaults for what the user leaves open."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any, Self

import pandas as pd
from pydantic import Field

from ktkit.errors import UsageError, import_extra
from ktkit.ingest.cells import Column, usual_form
from ktkit.runtime.run import Run
from ktkit.settings import Settings
from ktkit.verbatim.base import ScoringTask, System
from ktkit.verbatim.encoder import Encoder
from ktkit.verbatim.levels import NO_LEVEL, find_levels, level_numbers
from ktkit.verbatim.registry import BY_MEANING, BY_WORDS, ENGLISH, MULTILINGUAL, SYSTEMS, WITH_MANY_LABELS
from ktkit.verbatim.rubric import Rubric
from ktkit.verbatim.texts import Answers, Columns, has_column
from ktkit.verbatim.words import Language, guess_language, language_code

log = logging.getLogger(__name__)

# With this many labels for one question, tuning the encoder does better than reading by entailment.
MANY_LABELS = 300
WRONG_OR_RIGHT = ["0", "1"]


class Design(Settings):
    model: str
    levels: list[str] = Field(min_length=2)
    language: str
    rubric: Rubric | None
    encoder: str
    entailment: str = ""
    settings: dict[str, Any]

    @classmethod
    def choose(
        cls,
        labelled: pd.DataFrame | None,
        columns: Columns,
        *,
        texts: pd.DataFrame | None = None,
        rubric: Rubric | None = None,
        model: str | None = None,
        levels: Sequence[str] | None = None,
        language: str | None = None,
        encoder: str | None = None,
        entailment: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """The arguments are those of `train_scorer`."""
        table = texts if labelled is None else labelled
        answers = None if table is None else Answers.read(table, columns)
        labels = None
        if labelled is not None and answers:
            column = columns.labels(labelled)
            labels = Column(column.source, column.cells[answers.texts != ""])
        has_ideas = bool((rubric and rubric.key_ideas) or (answers and any(answers.reference)))
        model = model or _default_model(rubric, has_ideas, answers, labels, encoder)
        if model not in SYSTEMS:
            raise UsageError(f"There is no scorer '{model}'. The scorers are: {', '.join(SYSTEMS)}, or a saved file.")
        entry, kind = SYSTEMS[model], resolve_name(SYSTEMS[model].system)
        if entry.needs_rubric and rubric is None:
            raise UsageError(f"{model} needs --rubric. Other scorers learn from --train, or --model names a saved one.")
        if kind.least_labels and labels is None:
            raise UsageError(f"{model} learns from labelled texts. Name them with --train.")
        if kind.finds_ideas and not has_ideas:
            raise UsageError(f"{model} needs a --rubric with `key_ideas`, or a column of --reference answers.")
        if kind.finds_ideas and "" in (encoder, entailment):
            raise UsageError(f"{model} cannot do without its --encoder and its --entailment model.")
        if rubric:
            levels, language = [level.name for level in rubric.levels], language or rubric.language
        if not (levels or labels) and texts is not None:
            _refuse_other_marks(texts, columns)
        levels = [usual_form(str(name)) for name in levels or (find_levels(labels) if labels else WRONG_OR_RIGHT)]
        if len({name.casefold() for name in levels} - {""}) < len(levels):
            raise UsageError("--levels needs names that differ, lowest first.")
        language = language_code(language or _guess_language(rubric, answers))
        usual = ENGLISH if language in ("en", "english") else MULTILINGUAL
        if not (kind.tunes_encoder or kind.finds_ideas or entry.needs_rubric):
            encoder = ""
        elif encoder is None and not kind.finds_ideas and find_spec("transformers") is None:
            log.warning("The 'text' extra is not installed, so this scorer uses n-grams and no encoder.")
            encoder = ""
        models = {
            "encoder": usual.encoder if encoder is None else encoder,
            "entailment": (entailment or usual.entailment) if kind.finds_ideas else "",
        }
        resolved = kind.settings_type.resolve({**(settings or {}), **entry.settings}).model_dump()
        parts = {"model": model, "levels": levels, "language": language, "rubric": rubric, "settings": resolved}
        return cls.resolve(parts | models)

    def task(self, run: Run) -> ScoringTask:
        entailment = None
        if self.entailment:
            from ktkit.verbatim.entailment import EntailmentModel  # brings in torch

            entailment = EntailmentModel(self.entailment, run)
        encoder = Encoder(self.encoder) if self.encoder else None
        return ScoringTask(self.levels, Language(self.language), self.rubric, encoder, entailment, run)

    def system(self, task: ScoringTask) -> System:
        kind = resolve_name(SYSTEMS[self.model].system)
        return kind(task, kind.settings_type.model_validate(self.settings))


def split_options(options: Mapping[str, Any]) -> tuple[Columns, Run, dict[str, Any]]:
    """The keywords of `train_scorer`, as the columns, how to run, and those of `Design.choose`."""
    rest = dict(options)
    columns = Columns(**{field.name: rest.pop(field.name) for field in fields(Columns) if field.name in rest})
    return columns, Run.resolve({name: rest.pop(name) for name in Run.model_fields if name in rest}), rest


def _refuse_other_marks(texts: pd.DataFrame, columns: Columns) -> None:
    """A few marks do not tell their scale, and on the scale of 0 and 1 a person's 1 out of 2 would be full marks."""
    if columns.level != "" and has_column(texts, columns.level or "level"):
        marks = columns.labels(texts)
        is_other = marks.words().notna() & (level_numbers(marks, WRONG_OR_RIGHT, warn=False) == NO_LEVEL)
        marks.refuse(is_other, "is a mark that is not 0 or 1. Give --levels LOWEST,...,HIGHEST, or --level ''.")


def _default_model(
    rubric: Rubric | None, has_ideas: bool, answers: Answers | None, labels: Column | None, encoder: str | None
) -> str:
    if labels and answers:
        is_many = labels.words().notna().sum() >= MANY_LABELS and len(set(answers.question)) == 1
        can_read = encoder != "" and (find_spec("transformers") is not None or len(set(answers.reference)) > 1)
        return BY_MEANING if has_ideas and can_read and not is_many else WITH_MANY_LABELS
    if not (rubric or has_ideas):
        raise UsageError(
            "Scoring needs --rubric, a column of --reference answers, labelled texts in --train, or a saved --model."
        )
    if encoder != "":
        import_extra("transformers", "text", "Scoring with no labels")
    if has_ideas and (encoder != "" or not rubric):
        return BY_MEANING
    cause = "With no encoder" if has_ideas else "With no `key_ideas` in the rubric and no reference answers"
    log.warning("%s, texts are matched to the rubric by their words alone, which often gives poor marks.", cause)
    return BY_WORDS


def _guess_language(rubric: Rubric | None, answers: Answers | None) -> str:
    samples = [level.description for level in rubric.levels] if rubric else []
    samples += [wording for idea in rubric.wordings for wording in idea] if rubric else []
    samples += [*sorted({*answers.prompt, *answers.reference}), *answers.texts] if answers else []
    return guess_language(samples)
