import shlex
from pathlib import Path
from typing import Annotated

import typer

from ktkit.cli.options import AnswerExpert, Code, Device, Jobs, Json, MasteredAt, Quiet, TopSkills, output_option
from ktkit.cli.terminal import open_terminal
from ktkit.errors import InputError, UsageError
from ktkit.serving.defaults import TOP_SKILLS

DEFAULT_OUTPUT = "report.html"


def report(
    artifacts: Annotated[
        list[str], typer.Argument(metavar="ARTIFACT...", help="A log, and any files that ktkit wrote.")
    ],
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The page's heading.")] = "Knowledge tracing report",
    student: Annotated[
        str | None, typer.Option(metavar="ID", help="Open on this student, and draw their mastery as a figure.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Show a plain log's names, classes or texts. Repeatable.")
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="The kept column that names students. Repeatable.")
    ] = None,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="Leave out every student's id and name.")] = False,
    mastered_at: MasteredAt = None,
    top_skills: TopSkills = TOP_SKILLS,
    level: Annotated[str, typer.Option(metavar="COL", help="The column of labels in scored texts.")] = "level",
    figures: Annotated[str | None, typer.Option(metavar="DIR", help="Also write each plot here.")] = None,
    figure_format: Annotated[
        str | None, typer.Option(metavar="svg|png|pdf", help="The format of --figures. Default: svg.")
    ] = None,
    expert: AnswerExpert = None,
    code: Code = None,
    device: Device = "auto",
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Make one offline page in which a teacher finds any student, skill or question.

    A log is enough. Models, graphs and scores are used if they are given.
    """
    from ktkit.experts.reading import read_expert
    from ktkit.report.paths import check_page, is_report
    from ktkit.report.writing import write_report

    with open_terminal(as_json, quiet) as terminal:
        if figure_format and figures is None:
            raise UsageError("--figure-format is the format of the plots that --figures DIR writes. Add that.")
        if output is None and Path(DEFAULT_OUTPUT).exists() and not is_report(Path(DEFAULT_OUTPUT)):
            raise InputError(f"{DEFAULT_OUTPUT} exists, and this command did not write it. Name the output with -o.")
        terminal.outputs = [output := DEFAULT_OUTPUT if output is None else output]
        check_page(output, [expert] if expert else [])
        if output == "-":
            terminal.summary = terminal.errors
        written = write_report(
            artifacts,
            output,
            title=title,
            student=student,
            keep=keep or (),
            names=names or (),
            anonymous=anonymous,
            mastered_at=mastered_at,
            top_skills=top_skills,
            level=level,
            figures=figures,
            figure_format=(figure_format or "svg").lower(),
            expert=read_expert(expert) if expert else None,
            code=code,
            device=device,
            jobs=jobs,
        )
        terminal.say(f"Sections: {', '.join([*written.sections, 'Provenance'])}.")
        for sentence in written.left_out:
            terminal.say(sentence)
        if written.columns_to_keep:
            options = " ".join(f"--keep {shlex.quote(column)}" for column in written.columns_to_keep)
            terminal.say(f"To show more of the log's columns, read it with {options}.")
        if figures is not None:
            terminal.say(f"Figures in {figures}: {len(written.figures)}.")
        terminal.finish(written._asdict() | {"figures": list(map(str, written.figures))})
