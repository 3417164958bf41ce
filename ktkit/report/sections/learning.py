"""One student's mastery, answer by answer: Figure 3 of the TLPKT-PINN paper."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ktkit.data.batches import Batch, State, afresh, scan
from ktkit.data.histories import Histories
from ktkit.evaluation.scored_rows import unfitted_rows
from ktkit.mastery.estimator import MasteryEstimator
from ktkit.models.base import Model
from ktkit.models.rollout import WINDOW
from ktkit.pipeline.prediction import histories_for
from ktkit.report.context import ReportContext
from ktkit.report.drawing import BLUE, GREEN, MUTED, ORANGE, PALE_BLUE, RULE, label, new_rows
from ktkit.report.elements import Plot, Section
from ktkit.wording import count

SHOWN_SKILLS, MOST_READINGS, TELLING_ANSWERS = 8, 300, 20
# The share of a skill's row that mastery from 0 to 1 spans.
BAND = 0.7


def learning_sections(context: ReportContext) -> Iterator[Section]:
    if not (model := context.tracing_model):
        return
    # A student's own view draws the same, unless the page's mastery is not from this model's estimator.
    if context.path_model and not (context.student or context.wants_figures):
        return
    answers, trained, data = context.answers, context.load(model), context.of("data")[0]
    fitted = ~unfitted_rows(trained.provenance, answers)
    student = context.student or _typical_student(answers, fitted)
    section = Section("Mastery over time", [data, model])
    own, student = answers[answers["student"] == student], context.alias(student)
    histories = histories_for(own, trained) if len(own) else None
    if histories is None or not (practice := practice_by_step(histories, len(trained.model.vocabulary.skills))).any():
        section.lead = f"Student {student} has no answer in {data.name} on a skill that the model knows."
        yield section
        return
    is_fitted = fitted[own.index].any()
    totals = practice.sum(axis=0)
    shown = np.argsort(-totals, kind="stable")[: min(SHOWN_SKILLS, np.count_nonzero(totals))]
    shown = shown[np.argsort(practice[:, shown].argmax(axis=0), kind="stable")]
    section.lead = (
        f"Student {student} gave {count(int(histories.update_mask.sum()), 'answer')} on "
        f"{count(int(np.count_nonzero(totals)), 'skill')}. "
        + ("The model was fitted on answers of this student. " if is_fitted else "")
        + ("" if context.student else "Choose another with --student.")
    )
    names = context.shown(trained.model.vocabulary.skills[code] for code in shown)
    if trained.estimator:
        ends, mastery = estimate_by_step(trained.estimator, histories)
    else:
        ends, mastery = mastery_by_step(trained.model, histories)
    figure = draw_mastery(names, histories, practice[:, shown], ends, mastery[:, shown], context.mastered_at)
    figure.suptitle(f"Student {label(student, 26)}, by {label(trained.name, 20)}", fontsize="medium")
    caption = (
        "Each row follows one of the student's most practised skills, from a mastery of 0 at its foot to 1 at its "
        "top. A line that moves with no mark beside it follows the student's answers on other skills."
    )
    section.plots = [Plot("mastery-over-time", figure, caption)]
    yield section


def _typical_student(answers: pd.DataFrame, fitted: np.ndarray) -> str:
    """The one of median practice, among those with enough to show and, if there are any, held out."""
    rows = pd.DataFrame({"answers": answers["correct"].notna(), "fitted": fitted})
    students = rows.groupby(answers["student"]).sum().sort_values("answers", kind="stable")
    students = students[students["answers"] >= min(TELLING_ANSWERS, students["answers"].max())]
    students = students[students["fitted"] == 0] if students["fitted"].eq(0).any() else students
    return students.index[len(students) // 2]


def practice_by_step(histories: Histories, skills: int) -> np.ndarray:
    """Steps by skills: whether the step taught an answer on the skill."""
    practice = np.zeros((len(histories.row), skills + 1), dtype=bool)
    codes = histories.skill_sets[histories.skill_set].clip(min=0)
    np.put_along_axis(practice, codes, histories.update_mask[:, None], axis=1)
    return practice[:, 1:]


def estimate_by_step(estimator: MasteryEstimator, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
    """How many of a lone student's steps lie before each reading, and the readings of every skill."""
    return _read_by_step(estimator.start, estimator.update, lambda state: estimator.read(state, 1).mastery, histories)


def mastery_by_step(model: Model, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
    """The same for the model's own reading."""
    return _read_by_step(model.start, lambda batch, state: model.predict(batch, state)[1], model.mastery, histories)


def _read_by_step(
    start: Callable[[int], State],
    update: Callable[[Batch, State], State],
    read: Callable[[State], np.ndarray],
    histories: Histories,
) -> tuple[np.ndarray, np.ndarray]:
    stride = min(-(-len(histories.row) // MOST_READINGS), WINDOW)
    ends, readings = [0], [read(start(1))[0]]
    for windows, _, state in scan(histories, lambda w, s: (None, update(w.batch(), s)), afresh(start), stride):
        ends.append(ends[-1] + len(windows))
        readings.append(read(state)[0])
    return np.array(ends), np.array(readings)


def draw_mastery(
    names: list[str], histories: Histories, practice: np.ndarray, ends: np.ndarray, mastery: np.ndarray, level: float
) -> Figure:
    figure, axes = new_rows(names, inches_each=0.58)
    figure.set_figheight(figure.get_figheight() + 0.3)
    answered = np.append(0, histories.update_mask.cumsum())
    x, right = answered[ends], histories.outcome == 1
    for row, (values, practised) in enumerate(zip(mastery.T, practice.T, strict=True)):
        foot = row + BAND / 2
        axes.fill_between(x, foot, foot - BAND, color=RULE, alpha=0.3, linewidth=0)
        axes.fill_between(x, foot, foot - BAND * values, color=PALE_BLUE, linewidth=0)
        handles = [
            *axes.plot(x, foot - BAND * values, color=BLUE, linewidth=1.5),
            *axes.plot(x[[0, -1]], [foot - BAND * level] * 2, color=MUTED, linewidth=0.7, linestyle=":"),
        ]
        for steps, y, colour, marker in ((right, foot - BAND, GREEN, "o"), (~right, foot, ORANGE, "x")):
            at = answered[1:][practised & steps]
            handles += axes.plot(at, np.full(len(at), y), marker, color=colour, markersize=3.4, clip_on=False)
            handles[-1].set_in_layout(False)
        axes.annotate(f"{values[-1]:.2f}", (x[-1], row), (8, 0), textcoords="offset points", va="center")
    axes.set(xlim=(0, x[-1]), xlabel="Answers so far")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.grid(False)
    keys = ["mastery", f"mastered at {level:g}", "right", "wrong"]
    figure.legend(handles, keys, ncols=4, loc="outside lower center", columnspacing=1, handletextpad=0.4)
    return figure
