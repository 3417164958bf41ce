"""Typed settings, and the one way to build them from a user's keys and values."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ktkit.errors import UsageError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def resolve(cls, values: Mapping[str, Any] | None = None) -> Self:
        try:
            return cls.model_validate(dict(values or {}))
        except ValidationError as error:
            fault = error.errors()[0]
            key = fault["loc"][0]
            if fault["type"] == "extra_forbidden":
                known = ", ".join(sorted(cls.model_fields)) or "none, with these options"
                raise UsageError(f"There is no setting '{key}'. The settings are: {known}.") from None
            raise UsageError(f"{key}={fault['input']!r} cannot be used. {fault['msg']}.") from None
