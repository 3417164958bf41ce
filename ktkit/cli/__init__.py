"""The command line. A command imports the library inside its function, so that `--help` starts fast."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from ktkit import __version__
from ktkit.cli.ablate import ablate
from ktkit.cli.audit import audit
from ktkit.cli.diagnose import diagnose
from ktkit.cli.estimate_ability import estimate_ability
from ktkit.cli.evaluate import evaluate
from ktkit.cli.mine_causality import mine_causality
from ktkit.cli.models import models
from ktkit.cli.predict import predict
from ktkit.cli.preprocess import preprocess
from ktkit.cli.recommend import recommend
from ktkit.cli.report import report
from ktkit.cli.score_verbatim import score_verbatim
from ktkit.cli.simulate import simulate
from ktkit.cli.train import train

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    preprocess,
    simulate,
    mine_causality,
    estimate_ability,
    models,
    train,
    evaluate,
    ablate,
    predict,
    recommend,
    diagnose,
    audit,
    score_verbatim,
    report,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ktkit {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Knowledge tracing: from a log of answers to predictions, mastery, ability and prerequisites."""
    atexit.register(_skip_last_collections)


def _skip_last_collections() -> None:
    """On its way out, Python would search all that the libraries made for cycles, which is a quarter of a small run."""
    # Triton, which torch's optimisers import, would print all that was not collected as leaks.
    if "triton" not in sys.modules:
        gc.freeze()
