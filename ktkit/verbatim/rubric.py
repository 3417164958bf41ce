"""A rubric: levels in order, and the key ideas that a good answer holds."""

import tomllib
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ktkit.artifacts.sources import PathLike, read_source
from ktkit.errors import InputError
from ktkit.ingest.cells import usual_form
from ktkit.settings import Settings

MAX_LEVELS, MAX_IDEAS = 100, 200

Text = Annotated[str, AfterValidator(usual_form), Field(min_length=1, max_length=20_000)]
# A list of words is as often typed in one string, with commas.
Phrases = Annotated[list[Text], BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)]
Wordings = Annotated[list[Text], Field(min_length=1, max_length=MAX_IDEAS)]


class Level(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Text
    description: Text
    keywords: Phrases = Field(default_factory=list)
    synonyms: Phrases = Field(default_factory=list)
    ideas: int | None = Field(None, ge=0)
    """How many key ideas an answer at this level holds."""


class Rubric(Settings):
    language: str | None = None
    prompt: Text | None = None
    """The question as it was put."""
    key_ideas: list[Text | Wordings] = Field(default_factory=list, max_length=MAX_IDEAS)
    """Each is a statement, or a list of statements of which any one will do."""
    levels: list[Level] = Field(min_length=2, max_length=MAX_LEVELS)
    """Lowest first."""

    @property
    def wordings(self) -> list[list[str]]:
        return [[idea] if isinstance(idea, str) else idea for idea in self.key_ideas]

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({level.name.casefold() for level in self.levels}) < len(self.levels):
            raise ValueError("two levels have one name")
        return self


def read_rubric(path: PathLike) -> Rubric:
    """Read a rubric from a TOML file."""
    source = read_source(path)
    try:
        return Rubric.model_validate(tomllib.loads("\n".join(usual_form(source.text()).splitlines())))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{source.name} is not valid TOML: {error}. Put text in plain "quotes".') from None
    except ValidationError as error:
        fault = error.errors()[0]
        where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"]) or "levels"
        raise InputError(
            f"{source.name}, {where}: {fault['msg']}. A rubric has `language`, `prompt` and `key_ideas` at the top, "
            "and then [[levels]], each with `name`, `description`, and optionally `keywords`, `synonyms` and `ideas`."
        ) from None
