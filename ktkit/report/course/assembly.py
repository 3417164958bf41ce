"""From a report's inputs to the data of the teacher's views."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ktkit.artifacts.schemas.mastery import CAUSES, ESTIMATOR, VERDICTS
from ktkit.data.answers import answered
from ktkit.diagnostics.keys import MIN_STUDENTS
from ktkit.mastery.evidence import RECENT_WORDS
from ktkit.mastery.verdicts import NOT_MASTERED
from ktkit.report.context import LARGE_COURSE, ReportContext, within_budget
from ktkit.report.course.advice import gather_guidance, next_questions
from ktkit.report.course.anonymity import hide_students
from ktkit.report.course.findings import gather_findings
from ktkit.report.course.history import EARLIEST_DATE, first_day
from ktkit.report.course.packing import MISSING, pack, pack_by_student
from ktkit.report.course.tables import BY_STUDENT, page_tables
from ktkit.report.inputs import Artifact
from ktkit.wording import count

# Of a large course, a page holds about this many answers one by one.
HELD_ANSWERS = 500_000


class Course(NamedTuple):
    payload: dict[str, Any]
    views: list[str]
    """The titles of those that have something to show."""
    sources: list[Artifact]
    cautions: list[str]
    left_out: list[str]
    """What the course's size keeps off the page."""
    questions: int


def assemble_course(context: ReportContext) -> Course | None:
    """None if no input knows of a student, a skill's diagnosis or a question's."""
    findings, guidance, data = gather_findings(context), gather_guidance(context), context.first("data")
    labels = context.labels
    if context.students.empty and not findings.tables:
        return None
    urgent = _urgent_first(context, findings.tables.get("stuck"))
    held = context.answers if context.has_outcomes else None
    if held is not None and len(held) > LARGE_COURSE:
        held = within_budget(held, urgent, HELD_ANSWERS)
    upcoming = next_questions(context, held, urgent)
    found = findings.tables | {"guidance": guidance.table, "next": upcoming.table}
    made = page_tables(context, {kind: table for kind, table in found.items() if table is not None}, held, labels)
    if context.is_anonymous:
        hide_students(made, context)

    students, start = context.students, None if held is None or context.is_anonymous else first_day(answered(held))
    holds_every_answer = held is not None and len(held) == len(context.answers)
    reliability = (findings.quiz or {}).get("reliability")
    payload = {
        "tables": {name: pack(table) for name, table in made.items() if name not in BY_STUDENT},
        "byStudent": {name: pack_by_student(made[name], len(students)) for name in BY_STUDENT if name in made},
        "words": {"verdicts": VERDICTS, "causes": CAUSES, "recent": RECENT_WORDS},
        "masteredAt": round(100 * context.mastered_at, 6),
        "meaning": _meaning(context),
        "firstDay": f"{start:%Y-%m-%d}" if start is not None and start.year >= EARLIEST_DATE else None,
        "fewestToJudge": MIN_STUDENTS,
        "holdsEveryAnswer": holds_every_answer,
        "reliability": None if reliability is None else f"{reliability:.2f}",
        "chosen": students.get_loc(context.student) if context.student in students else MISSING,
    }
    left_out = list(findings.left_out)
    if held is not None and not holds_every_answer:
        left_out.append(
            f"Each answer, and how mastery changed with it, is held for {held['student'].nunique():,} of the "
            f"{count(len(students), 'student')}: first those who are stuck, then those with most skills not mastered. "
            "--student adds any other. No question lists who missed it."
        )
    cautions = guidance.cautions + [
        f"The column '{column}' is not shown, as it has neither one value for each student nor one for each question."
        for column in labels.unused
    ]
    sources = [data, *(context.mastery.sources if context.mastery else []), context.first("ability")]
    sources += [*guidance.sources, *upcoming.sources, *findings.sources]
    views = ["What needs attention"] * bool(context.mastery or findings.tables)
    views += [name.capitalize() for name in ("students", "skills", "questions") if len(made[name])]
    used, questions = list(filter(None, sources)), len(made["questions"])
    return Course(payload, views, used, cautions, left_out + upcoming.cautions, questions)


def _urgent_first(context: ReportContext, stuck: pd.DataFrame | None) -> list[str]:
    """The order in which students get a place, where a course is too large for all to have one."""
    urgent = [*filter(None, [context.student]), *([] if stuck is None else stuck["student"])]
    if context.mastery:
        grid = context.mastery.grid
        urgent += grid.students[np.argsort(-(grid.verdict == NOT_MASTERED).sum(axis=1), kind="stable")].tolist()
    return urgent


def _meaning(context: ReportContext) -> str:
    if not context.mastery:
        return ""
    source = context.mastery.sources[0]
    if source.kind != "mastery":
        is_estimated = context.load(context.mastery.sources[-1]).estimator is not None
    elif source.provenance:
        is_estimated = source.options.get("reading") == ESTIMATOR
    else:
        return "Mastery is as the given table has it."
    if not is_estimated:
        return "Mastery is the model's own reading of its state, which has no interval."
    when = f" It is for {at[:10]}, after forgetting." if (at := source.options.get("at")) else ""
    return f"Mastery is the chance of a right first try on the skill later on.{when}"
