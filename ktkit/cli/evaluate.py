from pathlib import Path
from typing import Annotated

import typer

from ktkit.cli.options import Data, Device, Jobs, Json, Quiet, output_option
from ktkit.cli.predict import UNSEEN_COUNTS
from ktkit.cli.terminal import open_terminal, records
from ktkit.errors import UsageError
from ktkit.models.registry import MODELS

DEFAULT_OUTPUT = "scores.parquet"
COUNTS = {"left_out_as_fitted": "answers left out, because a model or its inputs were fitted on them"} | UNSEEN_COUNTS


def evaluate(
    data: Data,
    models: Annotated[list[str], typer.Option("--model", metavar="FILE", help="A model from train. Repeatable.")],
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    test_folds: Annotated[
        list[int] | None, typer.Option("--test-fold", metavar="K", help="Score only this fold. Repeatable.")
    ] = None,
    device: Device = "auto",
    jobs: Jobs = 1,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Score models on the answers that they were not fitted on."""
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import write_table
    from ktkit.data.preprocessing import read_answers
    from ktkit.evaluation import scoring
    from ktkit.models.trained import load_model

    with open_terminal(as_json, quiet) as terminal:
        output = terminal.plan("scores", DEFAULT_OUTPUT, output, [data, *models])
        if names := [name for name in models if name in MODELS and not Path(name).exists()]:
            raise UsageError(f"--model takes a file. Make one with `ktkit train --model {names[0]} --test-fold 0`.")
        answers = read_answers(data)
        loaded = {path: load_model(path, device=device, jobs=jobs) for path in models}
        by_name = {model.name: model for model in loaded.values()}
        # Two files of one kind of model are told apart by their paths.
        scores = scoring.evaluate(
            answers, by_name if len(by_name) == len(loaded) else loaded, test_folds=test_folds or ()
        )
        write_table(scores, output)

        summary = summary_of(scores)
        hidden = ["train_seconds", *(["provenance"] if scores["provenance"].eq("known").all() else [])]
        terminal.show(scores.drop(columns=hidden).rename(columns={"auc_first_attempt": "auc_first"}))
        for name, counts in summary["models"].items():
            if any(counts.values()):
                terminal.say(f"{name}:")
                terminal.say_counts(counts, COUNTS)
        terminal.finish(summary | {"scores": records(scores)})
