"""The artifacts of a report, and what can be worked out from several of them together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ktkit.artifacts.hashing import hash_texts
from ktkit.artifacts.schemas.mastery import ESTIMATOR
from ktkit.experts.base import Expert
from ktkit.pipeline import prediction
from ktkit.pipeline.mastery import MasteryReader
from ktkit.pipeline.trained_model import TrainedModel, load_model
from ktkit.report.blanking import Blanker, secrets_of
from ktkit.report.course.labels import Labels, read_labels
from ktkit.report.inputs import Artifact
from ktkit.serving.defaults import MASTERED_AT
from ktkit.serving.grid import MasteryGrid
from ktkit.serving.tracer import Tracer

# With more answers than this, a page shows some things for a part of the students, and says so.
LARGE_COURSE = 1_000_000
# The answers that a model is then run on. A neural network takes far longer for each.
SAMPLE, NETWORK_SAMPLE = 600_000, 20_000
NO_ANSWERS = pd.DataFrame({"student": [], "item": [], "position": []}, dtype="str")


@dataclass(frozen=True)
class Mastery:
    grid: MasteryGrid
    sources: list[Artifact]


@dataclass
class ReportContext:
    artifacts: list[Artifact]
    student: str | None
    chosen_threshold: float | None
    top_skills: int
    level: str
    expert: Expert | None
    code: str | None
    device: str
    jobs: int | None
    name_columns: Sequence[str]
    is_anonymous: bool
    wants_figures: bool
    _probabilities: dict[Artifact, np.ndarray] = field(default_factory=dict)

    def of(self, *kinds: str) -> list[Artifact]:
        return [artifact for artifact in self.artifacts if artifact.kind in kinds]

    def first(self, kind: str) -> Artifact | None:
        return next(iter(self.of(kind)), None)

    @property
    def mastered_at(self) -> float:
        """Unless the user chooses, the plots agree with a file of guidance, or else with one of mastery."""
        recorded = (given.options.get("mastered_at") for given in (*self.of("guidance"), *self.of("mastery")))
        return self.chosen_threshold or next(filter(None, recorded), MASTERED_AT)

    @cached_property
    def answers(self) -> pd.DataFrame:
        table = self.of("data")[0].table
        return self.expert.attach(table) if self.expert else table

    @cached_property
    def has_outcomes(self) -> bool:
        return bool(self.first("data") and self.answers["correct"].notna().any())

    @cached_property
    def students(self) -> pd.Index:
        """Everyone that an input names. For an anonymous page they are shuffled, as their order would tell too."""
        kinds = ("data", "guidance", "ability", "stuck", "next")
        names = [given.table["student"].drop_duplicates() for given in filter(None, map(self.first, kinds))]
        names.append(pd.Series(self.mastery.grid.students if self.mastery else [], dtype="str"))
        students = pd.Index(pd.concat(names).unique(), dtype="str").sort_values()
        return students[np.random.default_rng().permutation(len(students))] if self.is_anonymous else students

    def alias(self, student: str) -> str:
        """What the page calls a student."""
        return str(self.students.get_loc(student) + 1) if self.is_anonymous else student

    @cached_property
    def labels(self) -> Labels:
        return read_labels(self.answers if self.first("data") else NO_ANSWERS, self.name_columns)

    @cached_property
    def blanker(self) -> Blanker:
        """It blanks nothing unless the page is anonymous."""
        unkept = [name for data in self.of("data") for name in data.unkept_names]
        return Blanker([*self.students, *secrets_of(self.labels), *unkept] if self.is_anonymous else [])

    def shown(self, names: Iterable[str]) -> list[str]:
        """What the page calls these skills, models or Q-matrices."""
        return list(map(self.blanker.alias, names) if self.is_anonymous else names)

    def load(self, model: Artifact) -> TrainedModel:
        model.model = model.model or load_model(model.path, code=self.code, device=self.device, jobs=self.jobs)
        return model.model

    @cached_property
    def tracing_model(self) -> Artifact | None:
        """The first model that has skills, if there are answers to run it on."""
        models = self.of("model") if self.first("data") else []
        return next((model for model in models if self.load(model).model.vocabulary.skills), None)

    @cached_property
    def mastery(self) -> Mastery | None:
        """From a table if there is one, or else from a state, or else by running a model."""
        if given := self.first("mastery"):
            return Mastery(MasteryGrid.of(given.table).judged_at(self.mastered_at), [given])
        for state in self.of("state"):
            for model in self.of("model"):
                trained = self.load(model)
                if trained.digest() == state.hashes["model"] and trained.model.vocabulary.skills:
                    table = Tracer.load(state.path, trained).mastery(mastered_at=self.mastered_at)
                    return Mastery(MasteryGrid.of(table), [state, model]) if len(table) else None
        if not (tracing := self.tracing_model):
            return None
        return Mastery(self._trace(tracing), [self.of("data")[0], tracing])

    @cached_property
    def path_model(self) -> TrainedModel | None:
        """The model whose estimator gave the page's mastery, and so can tell how that came about."""
        if not (self.tracing_model and self.mastery and (trained := self.load(self.tracing_model)).estimator):
            return None
        source = self.mastery.sources[0]
        is_its_own = source.hashes.get("model") == trained.digest() and source.options.get("reading") == ESTIMATOR
        return trained if source.kind == "data" or (is_its_own and not source.options.get("at")) else None

    def _trace(self, model: Artifact) -> MasteryGrid:
        trained = self.load(model)
        students, found, probabilities = MasteryReader.of(trained, self.mastered_at).trace(self.answers)
        if probabilities is not None:
            self._probabilities[model] = probabilities
        return MasteryGrid.named(found, students, trained.model.vocabulary.skills, trained.provenance)

    def predictions(self) -> list[tuple[Artifact, list[Artifact]]]:
        """Each table of predictions with its sources. A model is run only if its own are not among the inputs."""
        found = [(given, [given]) for given in self.of("predictions")]
        known = {given.hashes.get("model") for given in self.of("predictions")}
        for model in self.of("model") if self.first("data") else []:
            if not model.is_made and (trained := self.load(model)).digest() not in known:
                answers, probabilities = self.answers, self._probabilities.get(model)
                if probabilities is None:
                    if len(answers) > LARGE_COURSE:
                        held_out = answers[answers["fold"] == model.options.get("test_fold")]
                        budget = NETWORK_SAMPLE if is_network(trained) else SAMPLE
                        answers = within_budget(held_out if len(held_out) else answers, [], budget)
                    probabilities = prediction.probabilities_for(answers, trained)
                made = Artifact(
                    model.name, "predictions", trained.provenance, answers.assign(probability=probabilities)
                )
                made.is_sample = len(answers) < len(self.answers)
                found.append((made, [self.of("data")[0], model]))
        return found


def is_network(model: TrainedModel) -> bool:
    return "epochs" in model.provenance.options["settings"]


def within_budget(answers: pd.DataFrame, preferred: Sequence[str], budget: int) -> pd.DataFrame:
    """The answers of whole students, about `budget` in all: the `preferred` in their order, and then any others."""
    sizes = answers["student"].value_counts(sort=False)
    others = sizes.index[np.argsort(hash_texts(sizes.index.tolist(), "report"))]
    sizes = sizes.reindex(pd.Index(preferred, dtype="str").append(others).unique(), fill_value=0)
    return answers[answers["student"].isin(sizes.index[sizes.cumsum() - sizes < budget])].reset_index(drop=True)
