from typing import Annotated

import typer

from ktkit.cli.option_groups import CrossValidationFlags, with_option_groups
from ktkit.cli.options import Data, Json, Quiet, output_option
from ktkit.cli.terminal import open_terminal
from ktkit.models.registry import ABLATED_MODEL
from ktkit.wording import count

DEFAULT_OUTPUT = "ablation.parquet"


@with_option_groups
def ablate(
    data: Data,
    model: Annotated[str, typer.Option(metavar="NAME", help="tlpkt-pinn, ktnet, dkt-bn or your own.")] = ABLATED_MODEL,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    effects: Annotated[str | None, typer.Option(metavar="FILE", help="Also write each part's effect.")] = None,
    graph: Annotated[
        str | None, typer.Option(metavar="FILE", help="A map to use, in place of mining each fold's.")
    ] = None,
    *,
    flags: CrossValidationFlags,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Take away each part of a model in turn, and say whether it helps."""
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import records, write_table
    from ktkit.causality.graph import read_graph
    from ktkit.evaluation import ablation
    from ktkit.ingest.preprocessing import read_answers

    with open_terminal(as_json, quiet) as terminal:
        output = terminal.plan("scores", DEFAULT_OUTPUT, output, [data, graph, *flags.inputs], [effects])
        options = flags.for_library(output)
        options["graph"] = read_graph(graph) if graph else None
        result = ablation.ablate(read_answers(data), model, **options)
        for table, path in zip(result, terminal.outputs, strict=False):
            write_table(table, path)
        summary, folds = summary_of(result.scores), result.scores["fold"].nunique()
        terminal.say(f"Scored {count(summary['answers'], 'answer')}.")
        terminal.show(result.scores.groupby("model", sort=False)[["auc", "rmse"]].mean().reset_index())
        for effect in result.effects.itertuples():
            terminal.say(ablation.in_words(effect))
        if folds == 1:
            terminal.say(
                "With one fold, the intervals leave out the luck of training. Score more before you cite them."
            )
        terminal.finish(summary | {"scores": records(result.scores)})
