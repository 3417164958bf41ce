from typing import Annotated

import typer

from ktkit.cli.options import Data, Device, Jobs, Json, Quiet, output_option
from ktkit.cli.terminal import open_terminal

DEFAULT_OUTPUT = "predictions.parquet"
UNSEEN_COUNTS = {
    "unseen_item_answers": "answers on an item that training did not see",
    "unseen_skill_answers": "answers with a skill that training did not see",
}


def predict(
    data: Data,
    model: Annotated[str, typer.Option(metavar="FILE", help="A model from train.")],
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    mastery: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write each student's mastery of each skill here.")
    ] = None,
    device: Device = "auto",
    jobs: Jobs = 1,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Predict every answer from the ones before it.

    To ask about a next item, add a row with a blank outcome.
    """
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import write_table
    from ktkit.data.preprocessing import read_answers
    from ktkit.models import prediction
    from ktkit.models.trained import load_model

    with open_terminal(as_json, quiet) as terminal:
        terminal.plan("predictions", DEFAULT_OUTPUT, output, [data, model], [mastery])
        answers, trained = read_answers(data), load_model(model, device=device, jobs=jobs)
        tables = (
            prediction.predict_with_mastery(answers, trained) if mastery else [prediction.predict(answers, trained)]
        )
        for table, path in zip(tables, terminal.outputs, strict=True):
            write_table(table, path)
        summary = summary_of(tables[0])
        terminal.say("Predicted {answers:,} answers of {students:,} students.".format(**summary))
        terminal.say_counts(summary, UNSEEN_COUNTS)
        terminal.finish(summary)
