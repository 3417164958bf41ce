"""The options that several commands share."""

import tomllib
from typing import Annotated, Any

import typer

from ktkit.errors import InputError, UsageError
from ktkit.serving.defaults import MASTERED_AT

Data = Annotated[str, typer.Argument(metavar="DATA", help="The table from preprocess, a plain log, or - for stdin.")]
DataOrState = Annotated[
    str | None,
    typer.Argument(metavar="DATA", help="The table from preprocess, a plain log, or -. Optional with --state."),
]
TestFold = Annotated[int | None, typer.Option(metavar="K", help="Fit on every fold but this one.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Seed for everything random.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="Where neural networks run.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="The cores to use. Default: all.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")]
Config = Annotated[str | None, typer.Option(metavar="FILE.toml", help="Settings, which --set overrides.")]
Code = Annotated[str | None, typer.Option(metavar="FILE.py:Class", help="The class of a saved model of your own.")]
ExpertFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="A Bayesian network, or a table of probabilities.")
]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="Train for at most this many epochs.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")]
Tune = Annotated[int, typer.Option(metavar="N", help="Try this many settings on the training students first.")]
MasteredAt = Annotated[
    float | None, typer.Option(metavar="X", help=f"The mastery at which a skill is mastered. Default: {MASTERED_AT}.")
]
TopSkills = Annotated[int, typer.Option(metavar="N", help="The most skills in each list of guidance.")]
AnswerExpert = Annotated[str | None, typer.Option(metavar="FILE", help="An expert's probability for each answer.")]
State = Annotated[
    str | None, typer.Option(metavar="FILE", help="Go on from the students' states here, and save the new ones.")
]
Overlaps = Annotated[
    bool | None, typer.Option(help="Whether DATA repeats answers that the state has. Needed where no id or time tells.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only warnings and errors.")]


def output_option(default: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=f"Where to write, or - for stdout. Default: {default}.")


def check_state_options(state: str | None, overlaps: bool | None) -> None:
    if state == "-":
        raise UsageError("--state is both read and written, so it must be a file.")
    if overlaps is not None and not state:
        raise UsageError("--overlaps is about a saved state. Add --state FILE.")


def read_settings(
    assignments: list[str] | None, config: str | None = None, epochs: int | None = None
) -> dict[str, Any]:
    """The keys of a TOML file, and then those of --set. Values get their types from the settings' class."""
    from ktkit.artifacts.sources import read_source

    try:
        settings = tomllib.loads(read_source(config).text()) if config else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{config} is not valid TOML: {error}.") from None
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {assignment} has no value. Write --set KEY=VALUE.")
        settings[key.strip()] = value.strip()
    return settings | ({} if epochs is None else {"epochs": epochs})
