from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ktkit.cli.options import Data, Jobs, Json, Quiet, output_option
from ktkit.cli.terminal import Terminal, open_terminal
from ktkit.errors import UsageError
from ktkit.wording import count

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_OUTPUT = "skills.parquet"
SHOWN_OF_A_KIND, LONGEST_NAME = 5, 50
ENOUGH_STUDENTS, LEAST_GROUP = 50, 3
# Moodle's marks for a quiz's reliability.
SATISFACTORY, UNSATISFACTORY = 0.75, 0.64


def also_write(what: str) -> Any:
    return typer.Option(metavar="FILE", help=f"Also write {what} here.")


def diagnose(
    data: Data,
    output: Annotated[str | None, output_option(DEFAULT_OUTPUT)] = None,
    items: Annotated[str | None, also_write("each question's statistics and flag")] = None,
    stuck: Annotated[str | None, also_write("the students who are stuck")] = None,
    curves: Annotated[str | None, also_write("the points of the learning curves")] = None,
    q_matrix: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Compare this table of items' skills. Repeatable.")
    ] = None,
    comparison: Annotated[str | None, also_write("the comparison of Q-matrices")] = None,
    skill_separator: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What separates skills in a Q-matrix's cell. Default: |.")
    ] = None,
    graph: Annotated[
        str | None, typer.Option(metavar="FILE", help="Prerequisites, to explain who is stuck. Default: mined.")
    ] = None,
    fdr: Annotated[
        float, typer.Option(metavar="X", help="The false-discovery rate of flags. Wrong keys get twice it.")
    ] = 0.05,
    jobs: Jobs = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find faulty questions, skills not being learned, and students who are stuck."""
    from ktkit.artifacts.provenance import summary_of
    from ktkit.artifacts.tables import records, write_table
    from ktkit.causality.graph import read_graph
    from ktkit.diagnostics import diagnosis
    from ktkit.ingest.preprocessing import read_answers

    with open_terminal(as_json, quiet) as terminal:
        if comparison and not q_matrix:
            raise UsageError("--comparison has nothing to compare. Give --q-matrix too.")
        others = [items, stuck, curves, comparison]
        output = terminal.plan("skills", DEFAULT_OUTPUT, output, [data, graph, *(q_matrix or [])], others)
        found = diagnosis.diagnose(
            read_answers(data),
            q_matrices=q_matrix or [],
            graph=read_graph(graph) if graph else None,
            fdr=fdr,
            skill_separator=skill_separator,
            jobs=jobs,
        )
        for table, path in zip(found, [output, *others], strict=True):
            if path and table is not None:
                write_table(table, path)

        summary = summary_of(found.skills)
        retries = f" Retries left out: {summary['retries']:,}." if summary["retries"] else ""
        terminal.say(f"Read {count(summary['answers'], 'answer')} of {count(summary['students'], 'student')}.{retries}")
        flagged = _say_questions(terminal, found.items, summary, items)
        _say_skills(terminal, found.skills, summary, output)
        if len(found.skills):
            _say_stuck(terminal, found.stuck, summary, stuck)
        if found.comparison is not None:
            terminal.say("")
            terminal.say("Q-matrices, by how well they predict held-out students. A lower log loss is better.")
            terminal.show(found.comparison.drop(columns="answers"))
        terminal.say("")
        compared = None if found.comparison is None else records(found.comparison)
        terminal.finish(summary | {"flagged": records(flagged), "comparison": compared})


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in counts.items() if number) or "none"


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."


def _list(terminal: Terminal, label: str, rows: pd.DataFrame, total: int, path: str | None, option: str) -> None:
    """Each row as a `label` of its names and then its advice, which a table would wrap into a narrow column."""
    for *names, advice in rows.itertuples(index=False):
        terminal.say(f"  {label.format(*map(_short, names))}: {advice}")
    if total > len(rows):
        terminal.say(f"  And {total - len(rows):,} more, " + (f"in {path}." if path else f"which {option} writes."))


def _say_questions(
    terminal: Terminal, items: pd.DataFrame, summary: Mapping[str, Any], path: str | None
) -> pd.DataFrame:
    terminal.say("")
    unjudged = summary["questions"] - summary["questions_judged"]
    too_few = f", of which {unjudged:,} have too few students to judge" if unjudged else ""
    terminal.say(f"Questions: {summary['questions']:,}{too_few}. Flags: {_counted(summary['flags'])}.")
    if not summary["has_items"]:
        terminal.say("  The log has no items, so each skill stands for a question.")
    flagged = items.dropna(subset="flag")
    shown = flagged.groupby("flag").head(SHOWN_OF_A_KIND)
    _list(terminal, "Question {} ({})", shown[["item", "flag", "advice"]], len(flagged), path, "--items FILE")
    _say_doubts(terminal, items[items["flag"].isna()])
    if (quiz := summary["quiz"]) and (alpha := quiz["reliability"]) is not None:
        verdict = "satisfactory" if alpha > SATISFACTORY else "low" if alpha < UNSATISFACTORY else "borderline"
        terminal.say(
            f"Taken as one quiz, its reliability is {verdict}: Cronbach's alpha is {alpha:.2f} "
            f"({quiz['reliability_low']:.2f} to {quiz['reliability_high']:.2f}) over the {quiz['students']:,} students "
            f"who answered everything. A score's standard error is {100 * quiz['standard_error']:.0f} points in 100."
        )
    return flagged[["item", "flag", "q_value", "suggested_skill", "advice"]]


def _say_doubts(terminal: Terminal, unflagged: pd.DataFrame) -> None:
    """With few students to a question little is sure, and silence would read as a clean bill of health."""
    from ktkit.diagnostics.keys import MIN_STUDENTS

    if (typical := unflagged["answers"].median()) < ENOUGH_STUDENTS:
        terminal.say(f"  Students for a typical question: {typical:.0f}. With so few, many faults go unflagged.")
    judged = unflagged[unflagged["answers"] >= MIN_STUDENTS]
    doubts = {
        "strong students did worse than weak ones": judged.query("discrimination < 0").sort_values(
            "discrimination_high"
        ),
        "nobody earned a mark": judged.query("facility == 0").sort_values("answers", ascending=False),
        "everyone was right": judged.query("facility == 1").sort_values("answers", ascending=False),
    }
    for doubt, rows in doubts.items():
        if len(rows):
            more = f" and {len(rows) - SHOWN_OF_A_KIND:,} more" if len(rows) > SHOWN_OF_A_KIND else ""
            names = ", ".join(map(_short, rows["item"].head(SHOWN_OF_A_KIND)))
            terminal.say(f"  It could be chance, but {doubt} on: {names}{more}.")


def _say_skills(terminal: Terminal, skills: pd.DataFrame, summary: Mapping[str, Any], path: str) -> None:
    terminal.say("")
    if skills.empty:
        terminal.say("The log has no skills. For learning curves and stuck students, give it some with --q-matrix.")
        return
    source = f", from {summary['skills_from']}" if summary["skills_from"] != "the log's skills" else ""
    terminal.say(f"Skills: {len(skills):,}{source}. Learning curves: {_counted(summary['categories'])}.")
    advised = skills.dropna(subset="advice")
    shown = advised.groupby("category").head(SHOWN_OF_A_KIND)
    _list(terminal, "Skill {} ({})", shown[["skill", "category", "advice"]], len(advised), path, "-o FILE")
    if unsure := int((~skills["sure"] & ~skills["category"].isin(["good", "too little data"])).sum()):
        terminal.say(f"  Left out, as chance or the order of questions could explain the curve: {unsure:,}.")


def _say_stuck(terminal: Terminal, stuck: pd.DataFrame, summary: Mapping[str, Any], path: str | None) -> None:
    from ktkit.diagnostics.stuck import has_moved_on

    terminal.say("")
    current = stuck[~has_moved_on(stuck)]
    still = current["student"].nunique()
    earlier = summary["stuck_students"] - still
    moved_on = f" Stuck earlier, and moved on without it: {earlier:,} more." if earlier else ""
    terminal.say(f"Students stuck on a skill that they still practise: {still:,} of {summary['students']:,}.{moved_on}")
    groups = current["skill"].value_counts().head(SHOWN_OF_A_KIND)
    if len(groups := groups[groups >= LEAST_GROUP]):
        listed = ", ".join(f"'{_short(str(skill))}' ({students:,})" for skill, students in groups.items())
        terminal.say(f"  Enough to teach as a group: {listed}.")
    shown = stuck.head(SHOWN_OF_A_KIND)[["student", "skill", "advice"]]
    _list(terminal, "Student {}, skill {}", shown, len(stuck), path, "--stuck FILE")
