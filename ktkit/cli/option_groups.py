"""Options that several commands take together, declared once as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ktkit.cli.options import Cluster, Config, Device, Epochs, ExpertFile, Jobs, Seed, Set, read_settings

if TYPE_CHECKING:
    from ktkit.evaluation.held_out import CrossValidationOptions

DEFAULT_CACHE = ".ktkit-folds"


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer a dataclass's fields in place of a parameter of that type, and give the command the instance."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: own.annotation for name, own in parameters.items() if is_dataclass(own.annotation)}
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, own in parameters.items()
        for member in (inspect.signature(groups[name]).parameters.values() if name in groups else [own])
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        given = {name: kind(**{f.name: values.pop(f.name) for f in fields(kind)}) for name, kind in groups.items()}
        command(**values, **given)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {member.name: member.annotation for member in flat}
    return run


@dataclass(frozen=True)
class CrossValidationFlags:
    test_folds: Annotated[
        list[int] | None, typer.Option("--test-fold", metavar="K", help="Score only this fold. Repeatable.")
    ] = None
    expert: ExpertFile = None
    epochs: Epochs = None
    config: Config = None
    assignments: Set = None
    repeats: Annotated[int, typer.Option(metavar="N", help="Fit each fold with this many seeds.")] = 1
    horizon: Annotated[
        int, typer.Option(metavar="K", help="Predict K answers ahead, without the outcomes between.")
    ] = 1
    cache: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help=f"Where to keep finished folds, or ''. Default: {DEFAULT_CACHE} by the output."
        ),
    ] = None
    seed: Seed = 0
    device: Device = "auto"
    jobs: Jobs = None
    cluster: Cluster = None

    @property
    def inputs(self) -> list[str | None]:
        return [self.config, self.expert]

    def for_library(self, output: str) -> CrossValidationOptions:
        from ktkit.experts.reading import read_expert

        return {
            "expert": read_expert(self.expert) if self.expert else None,
            "test_folds": self.test_folds or (),
            "settings": read_settings(self.assignments, self.config, self.epochs),
            "cache": Path(output).parent / DEFAULT_CACHE if self.cache is None else self.cache or None,
            "repeats": self.repeats,
            "horizon": self.horizon,
            "seed": self.seed,
            "device": self.device,
            "jobs": self.jobs,
            "cluster": self.cluster,
        }
