from datetime import datetime
from typing import Annotated, Any

import typer

from ktkit.cli.options import Jobs, Json, Quiet, Seed, output_option
from ktkit.cli.terminal import Terminal, open_terminal
from ktkit.errors import UsageError
from ktkit.wording import count

DEFAULT_OUTPUT = "data.parquet"
COUNTS = {
    "outcomes_in_words": "outcomes written as words",
    "blank_outcomes": "blank outcomes, to be predicted but never learned from or scored",
    "scores_judged": "scores judged right or wrong by full marks or --pass-mark",
    "negative_scores": "scores below 0",
    "mixed_outcomes": "answers whose rows differ in outcome, right only if all are",
    "answers_without_skill": "answers with no skill",
    "answers_outside_q_matrix": "answers whose item is not in the Q-matrix",
    "negative_durations": "negative durations, now blank",
}


def _column(holds: str) -> Any:
    return typer.Option(metavar="COL", help=f"The column of {holds}.")


def _several(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{meaning} Repeatable.")


def preprocess(
    context: typer.Context,
    logs: Annotated[
        list[str] | None,
        typer.Argument(metavar="LOG...", help="Text, JSON, workbooks, Parquet, archives or folders, or - for stdin."),
    ] = None,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help="The format, if its header does not tell.")] = None,
    download: Annotated[str | None, typer.Option(metavar="NAME", help="Fetch a public data set and read it.")] = None,
    q_matrix: Annotated[str | None, typer.Option(metavar="FILE", help="A table of each item's skills.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1251, if detection errs.")] = None,
    no_header: Annotated[bool, typer.Option("--no-header", help="Columns have no names: call them 1, 2, ...")] = False,
    student: Annotated[str | None, _column("students")] = None,
    item: Annotated[str | None, _column("items")] = None,
    skill: Annotated[str | None, _column("skills")] = None,
    skill_name: Annotated[str | None, _column("names to show skills by")] = None,
    correct: Annotated[str | None, _column("outcomes or scores")] = None,
    max_score: Annotated[str | None, _column("full marks for each score")] = None,
    timestamp: Annotated[str | None, _column("times")] = None,
    duration: Annotated[str | None, _column("time spent")] = None,
    order: Annotated[str | None, _column("numbers that order a student's answers")] = None,
    answer_id: Annotated[str | None, _column("ids shared by the rows of one answer")] = None,
    group: Annotated[str | None, _column("ids shared by answers submitted together")] = None,
    fold: Annotated[str | None, _column("folds")] = None,
    hints: Annotated[str | None, _column("hints used")] = None,
    attempts: Annotated[str | None, _column("attempts made")] = None,
    keep: Annotated[list[str] | None, _several("COL", "Carry a column into the table.")] = None,
    time_is: Annotated[str | None, typer.Option(metavar="answered|shown", help="What a timestamp marks.")] = None,
    time_format: Annotated[
        str | None, typer.Option(help="s, ms, us, ns, min, h, days, excel, '%d/%m/%Y' or a language.")
    ] = None,
    duration_unit: Annotated[str | None, typer.Option(metavar="ms|s|min", help="The unit of durations.")] = None,
    pass_mark: Annotated[float | None, typer.Option(metavar="X", help="The lowest score that is right.")] = None,
    full_marks: Annotated[list[str] | None, _several("[ITEM=]X", "Full marks, of every item or of one.")] = None,
    extra_credit: Annotated[bool | None, typer.Option("--extra-credit", help="Allow scores above full marks.")] = None,
    no_answer: Annotated[list[str] | None, _several("VALUE", "Drop rows with this outcome, such as -1.")] = None,
    row_per_skill: Annotated[
        bool | None,
        typer.Option("--row-per-skill/--row-per-answer", help="Whether an answer has a row for each skill."),
    ] = None,
    copies: Annotated[bool | None, typer.Option("--copies/--retries", help="What rows that are alike are.")] = None,
    overlaps: Annotated[bool | None, typer.Option(help="Whether the logs repeat each other's answers.")] = None,
    questions: Annotated[list[str] | None, _several("COL", "A gradebook's questions: Q1, 'Q*' or Q1:Q9.")] = None,
    full_marks_row: Annotated[
        str | None, typer.Option(metavar="LABEL", help="A gradebook's row of full marks.")
    ] = None,
    not_student: Annotated[list[str] | None, _several("LABEL", "A row that is no student's, such as Total.")] = None,
    skill_separator: Annotated[str | None, typer.Option(help="What separates skills in a cell. Default: |")] = None,
    require_skill: Annotated[bool, typer.Option("--require-skill", help="Drop answers with no skill.")] = False,
    min_answers: Annotated[int, typer.Option(metavar="N", help="Drop students with fewer answers.")] = 1,
    folds: Annotated[int, typer.Option(metavar="N", help="How many folds to make, if the log has none.")] = 5,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Turn logs into the table of answers that other commands read.

    Known formats are recognised, and other logs' columns are found by their usual names.
    Give an option '' to ignore its column, or A+B to join two.
    """
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import write_table
    from ktkit.ingest import downloads
    from ktkit.ingest.discovery import discover
    from ktkit.ingest.options import LogOptions
    from ktkit.ingest.preprocessing import build_answers

    with open_terminal(as_json, quiet) as terminal:
        if not logs and not download:
            raise UsageError("Name a log, or a public data set with --download.")
        options = LogOptions.resolve({name: context.params[name] for name in LogOptions.model_fields})
        output = terminal.plan("data", DEFAULT_OUTPUT, output, [*(logs or []), q_matrix])
        discovered = discover([*([downloads.download(download)] if download else []), *(logs or [])], options, q_matrix)
        answers = build_answers(discovered, options, jobs)
        write_table(answers, output)
        summary = summary_of(answers)
        _give_account(terminal, summary)
        terminal.finish(summary)


def _give_account(terminal: Terminal, summary: dict[str, Any]) -> None:
    from ktkit.ingest.columns import listed

    terminal.say(f"Format: {summary['format']}.")
    for name in summary["code_pages"]:
        terminal.say(f"Text was read as {name}. If names look wrong, give --encoding.")
    terminal.say("Columns: " + ", ".join(f"{role} = {name}" for role, name in summary["columns"].items()))
    if summary["columns_also_read"]:
        terminal.say(f"Also read: {listed(summary['columns_also_read'], 12)}")
    for reason, columns in summary["columns_left_out"].items():
        terminal.say(f"Not used ({reason}): {listed(columns, 12)}")
    for name in summary["files_skipped"]:
        terminal.say(f"Not read: {name}")
    if summary["passed_over"]:
        terminal.say("Passed over: " + ", ".join(f"{kind}: {rows:,}" for kind, rows in summary["passed_over"].items()))
    for note in summary["notes"]:
        terminal.say(note)
    unit = "cells of questions" if summary["is_gradebook"] else "rows"
    sizes = ", ".join(count(summary[f"{noun}s"], noun) for noun in ("student", "item", "skill"))
    account = [
        (summary["rows_read"], f"{unit} read" + (f" from {summary['logs']:,} logs" if summary["logs"] > 1 else "")),
        *((-rows, f"merged: they {reason}") for reason, rows in summary["merged"].items()),
        *((-rows, f"dropped: {reason}") for reason, rows in summary["dropped"].items()),
        (summary["answers"], f"answers kept: {sizes}"),
    ]
    for rows, meaning in account:
        if rows:
            terminal.say(f"{rows:>12,} {meaning}")
    terminal.say_counts(summary, COUNTS)
    if summary["share_right"] is not None:
        terminal.say(f"Right: {summary['share_right']:.1%}.")
    terminal.say(_describe_times(summary))
    if summary["commonest_skills"]:
        terminal.say(f"Commonest skills: {listed(summary['commonest_skills'])}.")
    if joined := summary["skills_that_look_joined"]:
        terminal.say(f"{listed(joined[:1])} is read as one skill. If it is several, give --skill-separator.")


def _describe_times(summary: dict[str, Any]) -> str:
    if "first_time" not in summary:
        by = (
            f"go by {summary['columns']['order']}"
            if "order" in summary["columns"]
            else "are taken to run from the oldest to the newest"
        )
        return f"With no times, each student's rows {by}."
    first, last = (datetime.fromisoformat(summary[key]) for key in ("first_time", "last_time"))
    span = f"from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"
    if first.year < 1980:  # counted from a start of the log's own
        span = f"over {(last - first).total_seconds() / 86_400:,.2f} days, with no dates"
    return f"Times are when an item was {summary['time_is']}, {span}."
