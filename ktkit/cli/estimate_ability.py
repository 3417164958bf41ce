from typing import Annotated

import typer

from ktkit.cli.options import Data, Jobs, Json, Quiet, Seed, TestFold, output_option
from ktkit.cli.terminal import open_terminal

DEFAULT_OUTPUT = "ability.parquet"


def estimate_ability(
    data: Data,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    items: Annotated[str | None, typer.Option(metavar="FILE", help="Also write each item's difficulty here.")] = None,
    trajectories: Annotated[
        int | None, typer.Option(metavar="K", help="Group students by the shape of their learning curves.")
    ] = None,
    levels: Annotated[int, typer.Option(metavar="N", help="How many levels of ability and of difficulty.")] = 5,
    test_fold: TestFold = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Estimate ability and difficulty, adjusted for who answered what."""
    import pandas as pd

    from ktkit.ability import estimation
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import records, write_table
    from ktkit.ingest.preprocessing import read_answers

    with open_terminal(as_json, quiet) as terminal:
        output = terminal.plan("ability", DEFAULT_OUTPUT, output, [data], [items])
        estimates = estimation.estimate_ability(
            read_answers(data), test_fold=test_fold, levels=levels, trajectories=trajectories, seed=seed, jobs=jobs
        )
        write_table(estimates.ability, output)
        if items:
            write_table(estimates.items, items)

        summary = summary_of(estimates.ability)
        terminal.say_fit(summary)
        means = {name: (name, "mean") for name in ("ability", "standard_error", "raw_accuracy")}
        by_level = estimates.ability.groupby("level").agg(students=("student", "size"), **means).reset_index()
        terminal.say("Means by level of ability:")
        terminal.show(by_level)
        if trajectories:
            terminal.say(f"Success on an item of middling difficulty, by {summary['curve_axis']}:")
            terminal.show(pd.DataFrame(summary["trajectories"]).drop(columns="curve"))
            terminal.say_counts(summary, {"ungrouped_students": "students with too few answers for a curve"})
        terminal.finish(summary | {"levels": records(by_level)})
