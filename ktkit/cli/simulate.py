from pathlib import Path
from typing import Annotated

import typer

from ktkit.cli.options import Json, Quiet, Seed, Set, output_option, read_settings
from ktkit.cli.terminal import open_terminal
from ktkit.wording import count

# Not data.parquet, which may hold a user's real answers.
DEFAULT_OUTPUT = "simulated.parquet"
TRUTH_TABLES = ("edges", "students", "items")


def simulate(
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="DIR", help="Also write edges.csv, students.csv and items.csv here.")
    ] = None,
    students: Annotated[int, typer.Option(metavar="N", help="How many students.")] = 600,
    skills: Annotated[int, typer.Option(metavar="N", help="How many skills.")] = 24,
    assignments: Set = None,
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Make the answers of a course whose prerequisites and abilities are known."""
    from ktkit.artifacts.tables import write_table
    from ktkit.simulation import world

    with open_terminal(as_json, quiet) as terminal:
        paths = {name: str(Path(truth, f"{name}.csv")) for name in TRUTH_TABLES} if truth else {}
        output = terminal.plan("data", DEFAULT_OUTPUT, output, [], list(paths.values()))
        settings = {"students": students, "skills": skills, "seed": seed} | read_settings(assignments)
        simulation = world.simulate(**settings)
        write_table(simulation.answers, output)
        for name, path in paths.items():
            write_table(getattr(simulation, name), path)
        summary = {name: len(getattr(simulation, name)) for name in ("answers", *TRUTH_TABLES)}
        terminal.say(
            f"Simulated {count(summary['answers'], 'answer')} of {count(summary['students'], 'student')}, "
            f"on {count(summary['items'], 'item')} and with {count(summary['edges'], 'prerequisite edge')}."
        )
        terminal.finish(summary)
