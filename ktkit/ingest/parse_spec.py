"""Reading a new log as a model's own was read, so that its outcomes, skills and times mean the same."""

import re
from collections.abc import Sequence
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel

from ktkit.artifacts.provenance import provenance_of
from ktkit.artifacts.schemas.base import Provenance
from ktkit.data.answers import OPTIONAL, factorize_skills
from ktkit.errors import InputError
from ktkit.ingest.columns import SYNONYMS, candidates, columns_named, find_column, listed
from ktkit.ingest.formats.answer_table import AnswerTable
from ktkit.ingest.options import DESCRIBES, LogOptions
from ktkit.ingest.outcomes import PERCENT


class LostSpec(BaseModel):
    """What a table still shows of how its log was read, once a merge or a CSV has lost its header."""

    columns: list[str]
    skills: list[str]


class ParseSpec(BaseModel):
    """How a log was read. The names are those of its table's summary."""

    format: str = ""
    given: dict[str, Any] = {}
    """The options that the user set. A format's own conventions come again with the format."""
    columns: dict[str, str] = {}
    columns_unused: list[str] = []
    has_q_matrix: bool = False
    highest_score: float = 1
    lost: LostSpec | None = None

    @classmethod
    def of(cls, answers: pd.DataFrame) -> Self:
        return cls.model_validate(origin.summary if (origin := provenance_of(answers)) else {})

    @classmethod
    def for_model(cls, answers: pd.DataFrame) -> Self:
        """What a model that is trained on these answers must remember."""
        spec = cls.of(answers)
        if provenance_of(answers) and AnswerTable.name not in spec.format.split("+"):
            return spec
        skills = sorted({skill for members in factorize_skills(answers["skills"])[0] for skill in members})
        return spec.model_copy(update={"lost": LostSpec(columns=list(answers.columns), skills=skills)})

    @classmethod
    def from_model(cls, model: Provenance) -> Self:
        return cls.model_validate(model.summary.get("reading", {}))

    def options_for(self, columns: Sequence[str], format_name: str) -> LogOptions:
        """An option holds only for a log that has the column which it was about."""
        if format_name == AnswerTable.name:  # ktkit has judged and split these already
            return LogOptions(time_is=self.given.get("time_is"))
        shared = {role for role, column in self.columns.items() if columns_named(columns, column)}
        if format_name == self.format != "table":
            shared.add("correct")  # which a format may derive from several columns
        kept = {name: value for name, value in self.given.items() if DESCRIBES.get(name, name) in shared}
        kept["keep"] = [column for column in self.given.get("keep", []) if find_column(columns, column)]
        for role in SYNONYMS:
            if self.given.get(role) == "" and set(candidates(role, columns)) <= set(self.columns_unused):
                kept[role] = ""
        if "correct" in shared and self.highest_score == PERCENT:  # which a night's answers may not reach
            kept.setdefault("pass_mark", PERCENT)
        if {"correct", "max_score"} <= shared:
            kept["max_score"] = self.columns["max_score"]
        return LogOptions.resolve(kept)

    def refuse_doubts(self, answers: pd.DataFrame, name: str) -> None:
        """If the options of the model's own log are lost, refuse a plain log that any of them could have changed."""
        if self.lost is None:
            return
        new, had = ParseSpec.of(answers), set(self.lost.columns)
        skills = {skill for members in factorize_skills(answers["skills"])[0] for skill in members}
        known = set(self.lost.skills)
        is_joined = any(set(re.split(r"\s*[,;_/+~]+\s*", skill)) <= known for skill in skills - known)
        doubts = {
            "which scores were right (--pass-mark)": "score" in had or "score" in answers,
            "the unit of durations (--duration-unit)": "duration" in had and "duration" in answers,
            "what times mark (--time-is)": "time_is" in had and "timestamp" in answers and "time_is" not in answers,
            "how skills were written (--skill-separator, --q-matrix)": known and (is_joined or not skills & known),
            f"whether {listed(new.columns_unused, 3)} had a role": new.columns_unused
            and had.intersection(OPTIONAL) - {*answers, "score", "time_is"},
        }
        if doubt := next((doubt for doubt, applies in doubts.items() if applies), None):
            raise InputError(
                f"The model was trained on a table that lost its header, as in a merge or a CSV, so it cannot "
                f"tell {doubt}. Run `ktkit preprocess` on {name} with the options of that table, and give the result."
            )


def shared_origin(models: Sequence[Provenance]) -> Provenance | None:
    """The one to read a log like. Where models disagree on how, none of them decides."""
    specs = [ParseSpec.from_model(model) for model in models]
    if lost := [model for model, spec in zip(models, specs, strict=True) if spec.lost]:
        return lost[0]
    return models[0] if models and all(spec.given == specs[0].given for spec in specs) else None


def check_read_alike(answers: pd.DataFrame, model: Provenance, has_skills: bool) -> None:
    """Refuse answers that were preprocessed without what the model's own needed."""
    own, new = ParseSpec.from_model(model), ParseSpec.of(answers)
    mark, new_mark = own.given.get("pass_mark"), new.given.get("pass_mark")
    is_other_scale = mark == new_mark and own.highest_score <= 1 < new.highest_score and "max_score" not in new.columns
    is_unlike = new_mark is None or is_other_scale
    if mark is not None and "score" in answers and not new.columns:  # the header is lost, but the columns still show
        partial = answers[~answers["score"].isin([0, 1])].dropna(subset=["score", "correct"])
        is_unlike = ((partial["score"].round(9) >= mark) != partial["correct"].astype(bool)).any()
    if mark is not None and "score" in answers and is_unlike:
        raise InputError(
            f"The model takes a score of {mark:g} or more as right, on a scale up to {own.highest_score:g}, and these "
            "were not judged so. Give `ktkit preprocess` a --pass-mark that fits them."
        )
    if not new.columns:
        return
    is_answer_table = new.format == AnswerTable.name or new.columns.get("order") == "position"
    lacks_skills = "skill" not in new.columns and has_skills and not any(factorize_skills(answers["skills"])[0])
    has_others = own.has_q_matrix and "skill" in own.columns and not (new.has_q_matrix or is_answer_table)
    if lacks_skills or has_others:
        raise InputError(
            "These answers lack the skills that the model was trained with. Give `ktkit preprocess` "
            + ("the same --q-matrix." if own.has_q_matrix else "--skill or --q-matrix.")
        )
