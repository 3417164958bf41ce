from pathlib import Path
from typing import Annotated

import typer

from ktkit.cli.mastery_summary import say_signal
from ktkit.cli.options import (
    Cluster,
    Config,
    Data,
    Device,
    Epochs,
    ExpertFile,
    Jobs,
    Json,
    Quiet,
    Seed,
    Set,
    TestFold,
    Tune,
    output_option,
    read_settings,
)
from ktkit.cli.terminal import open_terminal
from ktkit.cli.tuning_summary import describe_tuning
from ktkit.models.registry import DEFAULT_MODEL, model_type

DEFAULT_OUTPUT = "model.npz"


def train(
    data: Data,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="One of `ktkit models`, or FILE.py:Class.")
    ] = DEFAULT_MODEL,
    test_fold: TestFold = None,
    graph: Annotated[str | None, typer.Option(metavar="FILE", help="A graph to use, in place of fitting one.")] = None,
    ability: Annotated[str | None, typer.Option(metavar="FILE", help="Abilities to use, likewise.")] = None,
    expert: ExpertFile = None,
    parameters: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write the parameters of bkt or irt, by skill, here.")
    ] = None,
    epochs: Epochs = None,
    config: Config = None,
    assignments: Set = None,
    tune: Tune = 0,
    cluster: Cluster = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Train a model that predicts the next answer, and the estimator of mastery that is saved with it.

    If a run is cut short, the same command goes on from its last epoch.
    """
    from ktkit.ability.table import read_ability
    from ktkit.artifacts.tables import write_table
    from ktkit.causality.graph import read_graph
    from ktkit.data.folds import training_answers
    from ktkit.experts.reading import read_expert
    from ktkit.ingest.preprocessing import read_answers
    from ktkit.pipeline import training
    from ktkit.pipeline.parameters import model_parameters, require_parameters
    from ktkit.runtime.checkpoint import Checkpoint

    with open_terminal(as_json, quiet) as terminal:
        output = terminal.plan("model", DEFAULT_OUTPUT, output, [data, graph, ability, expert, config], [parameters])
        if parameters:
            require_parameters(model_type(model), model)
        checkpoint = None if output == "-" else Path(output).with_name(f".{Path(output).name}.checkpoint")
        # With no name of its own here, a large table is freed before the fit.
        answers = read_answers(data) if parameters else None
        trained = training.train(
            read_answers(data, compact=True) if answers is None else answers,
            model,
            test_fold=test_fold,
            graph=read_graph(graph) if graph else None,
            ability=read_ability(ability) if ability else None,
            expert=read_expert(expert) if expert else None,
            settings=read_settings(assignments, config, epochs),
            checkpoint=checkpoint,
            seed=seed,
            device=device,
            jobs=jobs,
            tune=tune,
            cluster=cluster,
        )
        trained.save(output)
        if parameters and answers is not None:
            write_table(model_parameters(training_answers(answers, test_fold), trained), parameters)
        if checkpoint:
            Checkpoint(checkpoint).discard()

        summary = trained.provenance.summary
        terminal.say_fit(summary)
        if "tuning" in summary:
            terminal.say(f"Tuned: {describe_tuning(summary['tuning'])}")
        terminal.say(f"Trained {model} in {summary['train_seconds']:.0f} s.")
        times = [name for name in ("timestamp", "duration") if trained.model.may_read(name)]
        if lacking := [name for name in times if name not in trained.inputs]:
            terminal.say(f"The log has no {' and no '.join(lacking)}, so those time inputs are off.")
        for name, value in summary["figures"].items():
            if not isinstance(value, list):
                terminal.say(f"  {name.replace('_', ' ')}: {round(value, 4) if isinstance(value, float) else value}")
        if "mastery" in summary:
            say_signal(terminal, summary["mastery"])
        terminal.finish({"model": model, **summary})
