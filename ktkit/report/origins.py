"""What each input says about itself, and what an input that gave nothing would need."""

import json
from typing import NamedTuple

from ktkit.artifacts.provenance import UNKNOWN_ORIGIN
from ktkit.report.context import ReportContext
from ktkit.report.inputs import Artifact
from ktkit.wording import count

HASH_DIGITS = 12
NEEDS = {
    "model": "Add a table of answers with outcomes to run it on, such as the one from `ktkit preprocess`.",
    "state": "Add the model that it was saved with.",
    "scorer": "Add the labelled texts that it scored, from `ktkit score-verbatim`.",
    "checkpoint": "Finish `ktkit train`, and give the model with its data.",
    "predictions": "Calibration needs answers with outcomes, after each student's first.",
    "items": "It needs the columns difficulty and raw_accuracy, as `ktkit estimate-ability --items` writes them.",
    "ability": "It needs the columns ability and raw_accuracy, as `ktkit estimate-ability` writes them.",
}
ONE_A_PAGE = ("data", "mastery", "guidance", "next", "skills", "curves", "stuck")


class Origin(NamedTuple):
    name: str
    noun: str
    standing: str
    is_known: bool
    details: dict[str, str]


def origin_of(artifact: Artifact, is_anonymous: bool) -> Origin:
    """An anonymous page gives no options, which hold the names of the user's files and columns."""
    if (origin := artifact.provenance) is None:
        return Origin(artifact.name, artifact.noun, UNKNOWN_ORIGIN, False, {})
    facts = [f"ktkit {origin.ktkit_version}", *([] if origin.seed is None else [f"seed {origin.seed}"])]
    if origin.fitted_on and "test_fold" in origin.options:
        fold = origin.options["test_fold"]
        facts.append("no fold held out" if fold is None else f"fold {fold} held out")
    if origin.unknown:
        facts.append(f"{UNKNOWN_ORIGIN} for {', '.join(origin.unknown)}")
    options = {} if is_anonymous else origin.options
    details = {key: json.dumps(value, ensure_ascii=False) for key, value in options.items()}
    details |= {f"hash of {key}": digest[:HASH_DIGITS] for key, digest in origin.inputs.items()}
    details["format version"] = str(origin.format_version)
    return Origin(artifact.name, artifact.noun, ", ".join(facts), not origin.unknown, details)


def unmet_needs(context: ReportContext, used: set[Artifact]) -> list[str]:
    digests = {source.hashes.get("model") for source in used if source.kind == "predictions"}
    notes = []
    for artifact in context.artifacts:
        if artifact in used or artifact.is_made:
            continue
        if artifact.model and context.first("data") and artifact.model.digest() in digests:
            continue
        if artifact.kind in ONE_A_PAGE and artifact is not (first := context.of(artifact.kind)[0]):
            need = f"A page takes one, which is {first.name}."
        elif artifact.kind == "state" and context.mastery:
            need = f"The page's mastery is from {context.mastery.sources[0].name}."
        else:
            need = NEEDS.get(artifact.kind, "Upgrade ktkit to show it.")
        notes.append(f"{artifact.name} is {artifact.noun}, and gives no section here. {need}")
    return notes


def unknown_skills(context: ReportContext) -> list[str]:
    """Without this, a skill that is new since training, or the model of another course, would pass unseen."""
    if not (model := context.tracing_model):
        return []
    if not (unseen := context.load(model).model.vocabulary.count_unseen(context.answers)["unseen_skill_answers"]):
        return []
    return [
        f"{model.name} was not trained on a skill of {unseen:,} of the {count(len(context.answers), 'answer')} in "
        f"{context.of('data')[0].name}, and gives no mastery for such skills. `ktkit train` on these answers would."
    ]


def headline(context: ReportContext, questions: int) -> list[str]:
    """The size of the course, from whichever input knows it."""
    sizes = {}
    if data := context.first("data"):
        sizes = {
            "student": data.table["student"].nunique(),
            "answer": len(data.table),
        }
    if context.mastery:
        sizes = {"student": len(context.mastery.grid.students)} | sizes | {"skill": len(context.mastery.grid.skills)}
    return [count(number, noun) for noun, number in (sizes | {"question": questions}).items() if number]
