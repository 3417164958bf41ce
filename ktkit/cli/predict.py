from pathlib import Path
from typing import Annotated

import typer

from ktkit.cli.options import Code, Data, Device, Jobs, Json, Quiet, output_option
from ktkit.cli.terminal import open_terminal
from ktkit.errors import UsageError

DEFAULT_OUTPUT = "predictions.parquet"
COUNTS = {
    "unseen_item_answers": "answers on an item that training did not see",
    "unseen_skill_answers": "answers with a skill that training did not see",
    "repeated_rows": "rows that the state had taken in already, which count once",
}


def predict(
    data: Data,
    model: Annotated[str, typer.Option(metavar="FILE", help="A model from train.")],
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    mastery: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write each student's mastery of each skill here.")
    ] = None,
    state: Annotated[
        str | None, typer.Option(metavar="FILE", help="Go on from the students' states here, and save the new ones.")
    ] = None,
    expert: Annotated[str | None, typer.Option(metavar="FILE", help="An expert's probability for each answer.")] = None,
    code: Code = None,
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
    from ktkit.experts.reading import read_expert
    from ktkit.models import prediction
    from ktkit.models.trained import load_model
    from ktkit.serving.tracer import Tracer

    with open_terminal(as_json, quiet) as terminal:
        if state == "-":
            raise UsageError("--state is both read and written, so it must be a file.")
        terminal.plan("predictions", DEFAULT_OUTPUT, output, [data, model, expert], [mastery, state])
        answers, trained = read_answers(data), load_model(model, code=code, device=device, jobs=jobs)
        answers = read_expert(expert).attach(answers) if expert else answers
        if state:
            tracer = Tracer.load(state, trained) if Path(state).exists() else Tracer(trained)
            tables = [tracer.feed(answers), *([tracer.mastery()] if mastery else [])]
        elif mastery:
            tables = list(prediction.predict_with_mastery(answers, trained))
        else:
            tables = [prediction.predict(answers, trained)]
        for table, path in zip(tables, terminal.outputs, strict=False):
            write_table(table, path)
        if state:
            tracer.save(state)
        summary = summary_of(tables[0])
        terminal.say("Predicted {answers:,} answers of {students:,} students.".format(**summary))
        terminal.say_counts(summary, COUNTS)
        terminal.finish(summary)
