from typing import Annotated, Any

import typer

from ktkit.cli.options import Json, Quiet, Seed, output_option
from ktkit.cli.terminal import open_terminal

DEFAULT_OUTPUT = "data.parquet"
COUNTS = {
    "rows_merged": "rows merged into an answer that they repeat or add a skill to",
    "rows_dropped": "rows dropped by --min-answers",
    "blank_outcomes": "blank outcomes, to be predicted but never learned from or scored",
    "scores_judged": "scores judged right or wrong by full marks or --pass-mark",
    "answers_without_skill": "answers with no skill",
    "negative_durations": "negative durations, now blank",
}


def _column(holds: str) -> Any:
    return typer.Option(metavar="COL", help=f"The column of {holds}.")


def preprocess(
    context: typer.Context,
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="Delimited text or Parquet, or - for stdin.")],
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    student: Annotated[str | None, _column("students")] = None,
    item: Annotated[str | None, _column("items")] = None,
    skill: Annotated[str | None, _column("skills")] = None,
    correct: Annotated[str | None, _column("outcomes or scores")] = None,
    timestamp: Annotated[str | None, _column("times")] = None,
    duration: Annotated[str | None, _column("seconds spent")] = None,
    order: Annotated[str | None, _column("numbers that order a student's answers")] = None,
    answer_id: Annotated[str | None, _column("ids shared by the rows of one answer")] = None,
    group: Annotated[str | None, _column("ids shared by answers submitted together")] = None,
    fold: Annotated[str | None, _column("folds")] = None,
    hints: Annotated[str | None, _column("hints used")] = None,
    attempts: Annotated[str | None, _column("attempts made")] = None,
    time_is: Annotated[str, typer.Option(metavar="answered|shown", help="What a timestamp marks.")] = "answered",
    time_format: Annotated[str | None, typer.Option(help="s, ms, us, ns, excel, or a pattern: '%d/%m/%Y'.")] = None,
    pass_mark: Annotated[float | None, typer.Option(metavar="X", help="The lowest score that is right.")] = None,
    skill_separator: Annotated[str, typer.Option(help="What separates skills in a cell.")] = "|",
    min_answers: Annotated[int, typer.Option(metavar="N", help="Drop students with fewer answers.")] = 1,
    folds: Annotated[int, typer.Option(metavar="N", help="How many folds to make, if the log has none.")] = 5,
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Turn logs into the table of answers that other commands read.

    Columns are found by their usual names. Give an option '' to ignore its column.
    """
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import write_table
    from ktkit.data import preprocessing
    from ktkit.data.log import LogOptions

    with open_terminal(as_json, quiet) as terminal:
        output = terminal.plan("data", DEFAULT_OUTPUT, output, logs)
        answers = preprocessing.preprocess(logs, **{name: context.params[name] for name in LogOptions.model_fields})
        write_table(answers, output)
        summary = summary_of(answers)
        terminal.say("Columns: " + ", ".join(f"{role} = {name}" for role, name in summary["columns"].items()))
        terminal.say(
            "Read {rows_read:,} rows: {answers:,} answers of {students:,} students, "
            "on {items:,} items and {skills:,} skills.".format(**summary)
        )
        terminal.say_counts(summary, COUNTS)
        terminal.finish(summary)
