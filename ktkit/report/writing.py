"""From artifacts to a written page and its figures."""

import logging
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ktkit.artifacts.outputs import atomic_write, check_paths
from ktkit.artifacts.sources import PathLike
from ktkit.errors import InputError, UsageError
from ktkit.experts.base import Expert
from ktkit.ingest.cells import usual_form
from ktkit.pipeline.trained_model import TrainedModel
from ktkit.report.context import ReportContext
from ktkit.report.course.assembly import assemble_course
from ktkit.report.course.labels import columns_worth_keeping
from ktkit.report.drawing import UNDATED, plot_style, render
from ktkit.report.elements import Plot
from ktkit.report.fitting import fit_missing
from ktkit.report.inputs import Input, open_artifacts
from ktkit.report.origins import headline, origin_of, unknown_skills, unmet_needs
from ktkit.report.page import Page, render_page
from ktkit.report.paths import check_page, figure_paths
from ktkit.report.sections.ability import ability_sections
from ktkit.report.sections.calibration import calibration_sections
from ktkit.report.sections.comparison import comparison_sections, effect_sections, q_matrix_sections
from ktkit.report.sections.graph import graph_sections
from ktkit.report.sections.learning import learning_sections
from ktkit.report.sections.levels import level_sections
from ktkit.report.sections.skills import weakest_skill_sections
from ktkit.runtime.run import Run
from ktkit.serving.defaults import MASTERED_AT, TOP_SKILLS
from ktkit.serving.guidance import check_limits

log = logging.getLogger(__name__)

FIGURE_DPI = 300
RESEARCH_TOPICS = (
    learning_sections,
    weakest_skill_sections,
    ability_sections,
    comparison_sections,
    effect_sections,
    q_matrix_sections,
    calibration_sections,
    level_sections,
)


class Report(NamedTuple):
    sections: list[str]
    """Their titles."""
    figures: list[Path]
    notes: list[str]
    """What each input that gave no section needs, and whether the model lacks some skills."""
    left_out: list[str]
    """What the page leaves out because the course is large."""
    columns_to_keep: list[str]
    """Those of the log that seem to hold names, classes or texts, and were not kept."""


def write_report(
    artifacts: Input | Sequence[Input],
    path: PathLike,
    *,
    title: str = "Knowledge tracing report",
    student: str | None = None,
    keep: str | Sequence[str] = (),
    names: str | Sequence[str] = (),
    anonymous: bool = False,
    mastered_at: float | None = None,
    top_skills: int = TOP_SKILLS,
    level: str = "level",
    figures: PathLike | None = None,
    figure_format: str = "svg",
    expert: Expert | None = None,
    code: str | None = None,
    device: str = "auto",
    jobs: int | None = None,
) -> Report:
    """Write one self-contained HTML page from any mix of files, tables and trained models.

    Answers alone are enough: the page fits the mastery, the diagnosis and the map that it is not given.

    Args:
        artifacts: Logs, ktkit's files, data frames and trained models.
        path: The page, which should end in `.html`.
        title: Its heading.
        student: The one on whom the page opens, and whose mastery is drawn as a figure.
        keep: Columns of a plain log to show, such as names, classes and questions' texts.
        names: The kept columns that make up a student's name, if their headers do not say so.
        anonymous: Put no student's id or name in the page, so that it can be shared.
        mastered_at: The threshold of mastery. By default it is that of a given table, or else 0.6.
        top_skills: The most skills in each list of a student's guidance.
        level: The column of labels in scored texts.
        figures: A folder that also gets each plot.
        figure_format: `svg`, `png` or `pdf`.
        expert: As for `predict`, if a model needs it. So are `code`, `device` and `jobs`.

    Example:
        ktkit.write_report("log.csv", "report.html", keep=["name", "class"])
    """
    inputs = list(artifacts) if isinstance(artifacts, Sequence) and not isinstance(artifacts, str) else [artifacts]
    if not inputs:
        raise UsageError("A report needs at least one file, table or model.")
    if figure_format not in UNDATED:
        raise UsageError(f"--figure-format {figure_format} is not one of: {', '.join(UNDATED)}.")
    check_limits(MASTERED_AT if mastered_at is None else mastered_at, top_skills)
    files = [given for given in inputs if not isinstance(given, pd.DataFrame | TrainedModel)]
    check_page(path, files)
    check_paths(files, [] if figures is None else [Path(figures, f"graph.{figure_format}")])

    student = None if student is None else usual_form(str(student))
    keep, names = ([columns] if isinstance(columns, str) else list(columns) for columns in (keep, names))
    opened = open_artifacts(inputs, keep, anonymous)
    context = ReportContext(
        *(opened, student, mastered_at, top_skills, level, expert, code, device, jobs),
        name_columns=names,
        is_anonymous=anonymous,
        wants_figures=figures is not None,
    )
    if student is not None:
        _check_student(student, context)
    with Run.resolve({"jobs": jobs}).limit_threads():
        left_out = fit_missing(context)
        course = assemble_course(context)
    left_out = (course.left_out if course else []) + left_out
    with plot_style():
        maps, research = list(graph_sections(context)), [part for topic in RESEARCH_TOPICS for part in topic(context)]
        sections = maps + research
        used = {source for part in (*sections, course) if part for source in part.sources}
        notes = unmet_needs(context, used) + unknown_skills(context) + (course.cautions if course else [])
        origins = [origin_of(artifact, anonymous) for artifact in context.artifacts]
        facts = headline(context, course.questions if course else 0)
        title = context.blanker.blank(title)
        page = render_page(Page(title, facts, course, maps, research, origins, notes, left_out, anonymous))
        plots = [plot for section in sections for plot in section.plots]
        written = [] if figures is None else _write_figures(plots, figures, figure_format, files)
    with atomic_write(path) as stream:
        stream.write(page.encode(errors="replace"))
    for note in notes:
        log.warning("%s", note)
    data = None if anonymous else context.first("data")
    unkept = columns_worth_keeping(data.table) if data else []
    return Report(
        [*(course.views if course else []), *(section.title for section in sections)], written, notes, left_out, unkept
    )


def _check_student(student: str, context: ReportContext) -> None:
    tables = [
        artifact.table["student"] for artifact in context.of("data", "mastery", "guidance", "ability", "stuck", "next")
    ]
    if context.first("state") and context.mastery:
        tables.append(pd.Series(context.mastery.grid.students))
    if not tables:
        raise UsageError("--student needs students to choose from. Add the answers, or a table of mastery.")
    if not any(names.eq(student).any() for names in tables):
        known = tables[0].unique().tolist()
        like = ", ".join(repr(name[:60]) for name in get_close_matches(student, known) or known[:3])
        raise InputError(f"No input has the student {student!r}. Give --student an id such as {like}.")


def _write_figures(plots: list[Plot], folder: PathLike, file_format: str, inputs: list[PathLike]) -> list[Path]:
    paths = figure_paths(plots, folder, file_format)
    check_paths(inputs, paths)
    for plot, path in zip(plots, paths, strict=True):
        content, is_complete = render(plot.figure, file_format, FIGURE_DPI)
        if not is_complete:
            log.warning(
                "No font here has all the characters in %s. Install Noto Sans, or use --figure-format svg.", path
            )
        with atomic_write(path) as stream:
            stream.write(content)
    return paths
