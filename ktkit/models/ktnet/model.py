"""Training ktnet's networks and trees, and blending their corrections to its linear model.

The first network and the trees learn without the validation students, who tell when to stop and how far to trust
each. The other networks learn from everyone, beside the first and for as many epochs.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
import torch
from scipy.special import expit, log_expit
from torch import Tensor, nn

from ktkit.artifacts.arrays import take_part
from ktkit.data.batches import Batch, State, Windows, afresh, scan, shuffled_windows
from ktkit.data.histories import BLANK, Histories
from ktkit.models.base import Ablation, Inputs
from ktkit.models.features.rates import Rates
from ktkit.models.ktnet.feature_extractor import FeatureExtractor, Features
from ktkit.models.ktnet.history_features import response_features
from ktkit.models.ktnet.linear_model import needs_irt
from ktkit.models.ktnet.network import KtnetNetwork, KtnetSettings, Steps
from ktkit.models.ktnet.regression import fit_weights
from ktkit.models.ktnet.target_encoder import TYPICAL_LOG_DURATION, labelled_sample
from ktkit.models.ktnet.trees import Trees, fit_trees
from ktkit.models.neural import TorchModel, cross_entropy
from ktkit.models.search_space import Range, SearchSpace
from ktkit.nn.devices import autocast, seeded, threads, to_device
from ktkit.nn.training_loop import MIN_UPDATES_PER_EPOCH, Learner, fit_learners
from ktkit.runtime.checkpoint import Checkpoint
from ktkit.runtime.cores import map_in_threads

# An item with fewer answers than this has no vector of its own.
LEAST_ITEM_ANSWERS = 5
# In answers.
SMALLEST_BATCH = 800
# The budget is shared out before training shows how many epochs it takes.
USUAL_EPOCHS = 10
# The trees and the blend are fitted on a sample of a larger log.
MOST_BLENDED = 400_000
# The shares of the networks' and the trees' corrections where validation students say nothing, and that prior's
# precision. In a small class they are few, so the linear model keeps most of the say.
PRIOR_SHARES, SHARE_PRECISION, LEAST_SHARE = (0.3, 0.2), 20, 0.05


class Described(NamedTuple):
    """Histories, and the features of their steps."""

    histories: Histories
    features: Features


@dataclass(frozen=True)
class Lesson:
    """A training batch, and the generator of its dropout."""

    windows: Windows
    rng: np.random.Generator

    def __len__(self) -> int:
        return len(self.windows)


class Ktnet(TorchModel[KtnetSettings]):
    paper = "ktkit's own, and the default"
    reads = ("items", "skills", "timestamps", "durations", "hints", "attempts")
    settings_type = KtnetSettings
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(0.002, 0.015, log=True),
        "weight_decay": Range(0.03, 1.0, log=True),
        "dropout": Range(0.0, 0.4),
        "item_fade": Range(0.2, 5.0, log=True),
        "half_trust": Range(10.0, 400.0, log=True),
        "state_size": (64, 96, 160),
        "item_size": (32, 64),
    }
    ablations: ClassVar[dict[str, Ablation]] = {
        "no-peers": Ablation("the peers' success on the item", {"use_peers": False}),
        "no-record": Ablation("the student's record", {"use_record": False}),
        "no-items": Ablation("the items' own vector", {"use_items": False}),
        "no-trees": Ablation("the boosted trees' correction", {"trees": 0}),
        "one-network": Ablation("averaging several networks", {"networks": 1}),
    }
    learns_from_validation = True
    network: nn.ModuleList
    extractor: FeatureExtractor
    trees: Trees | None = None
    shares: np.ndarray | None = None
    """Of the networks' and the trees' corrections. A model of format 1 has none: it is its networks alone."""

    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        settings, self._items = self.settings, self._item_rows(Rates.of(training, self.vocabulary))
        count = min(max(math.ceil(settings.budget / len(training.row) / USUAL_EPOCHS), 1), settings.networks)
        fit_extractor = partial(
            FeatureExtractor.fit,
            expert=inputs.expert,
            settings=settings,
            vocabulary=self.vocabulary,
            run=self.run,
            with_irt=needs_irt(training),
        )
        # The first features know nothing of the validation students. Were they among the peers, a network could
        # learn an item's total from the others, and read their outcomes off the difference.
        students = [training.select(~np.isin(training.students, validation.students)[training.student])]
        students += [training] * (count > 1)
        extractors, features = zip(*map_in_threads(fit_extractor, students), strict=True)
        taught, *everyone = map(Described, students, features, strict=True)
        self.extractor = extractors[0]
        held_out = Described(validation, self.extractor.extract_all(validation))

        figures = self._fit_networks([taught, *everyone * (count - 1)], held_out, inputs.checkpoint)
        figures |= self._fit_trees_and_shares(taught, held_out)
        # A log too large for two networks has no room for both sets of features either.
        del students, features, taught, held_out
        self.extractor = extractors[1] if everyone else fit_extractor(training)[0]
        return figures | {"networks": count}

    def _fit_networks(
        self, taught: list[Described], held_out: Described, checkpoint: Checkpoint | None
    ) -> dict[str, Any]:
        """One network for each of `taught`."""
        labelled = held_out.histories.labelled
        sign = 2.0 * held_out.histories.outcome[labelled] - 1

        def validation_loss() -> float:
            return float(-log_expit(sign * self._first_log_odds(held_out)[labelled]).mean())

        with seeded(self.run.seed, self.device), threads(1):
            self.network = nn.ModuleList(self._build() for _ in taught)
            learners = [self._learner(number, own) for number, own in enumerate(taught)]
            return fit_learners(learners, validation_loss, self.settings, self.run.seed, "Training", checkpoint)

    def _learner(self, number: int, taught: Described) -> Learner[Lesson]:
        network, settings, (histories, features) = cast(KtnetNetwork, self.network[number]), self.settings, taught
        count = np.ceil(histories.lengths / settings.window).sum()
        updates = min(settings.updates, len(features) / SMALLEST_BATCH)
        batch_size = min(math.ceil(count / updates), settings.batch_size)
        on_regression = self.extractor.rests_on_regression(number)

        def shuffle(rng: np.random.Generator) -> list[Lesson]:
            return [Lesson(windows, rng) for windows in shuffled_windows(histories, settings.window, batch_size, rng)]

        def loss(lesson: Lesson) -> Tensor:
            windows = lesson.windows
            steps = self._steps(windows.batch(), features[windows.steps], on_regression)
            with autocast(self.device, settings.bfloat16):
                logits, _ = network(steps, network.recurrent.start(len(windows.student)), lesson.rng)
            return cross_entropy(logits.float().sigmoid(), windows.labels())

        return Learner(network, loss, shuffle, network.optimisers(max(count / batch_size, MIN_UPDATES_PER_EPOCH)))

    def _fit_trees_and_shares(self, taught: Described, held_out: Described) -> dict[str, Any]:
        rows, column = labelled_sample(held_out.histories, MOST_BLENDED), self.extractor.columns["linear_logit"]
        linear, correct = held_out.features[rows][:, column].astype(float), held_out.histories.outcome[rows]
        corrections = np.zeros((len(rows), 2))
        corrections[:, 0] = self._first_log_odds(held_out)[rows] - linear
        if self.settings.trees:
            others = labelled_sample(taught.histories, MOST_BLENDED)
            features = np.concatenate([held_out.features[rows], taught.features[others]])
            outcomes = np.concatenate([correct, taught.histories.outcome[others]])
            self.trees, corrections[:, 1] = fit_trees(
                features, outcomes, features[:, column], len(rows), self.settings.trees, self.run.seed
            )
        prior = np.array(PRIOR_SHARES)
        change = fit_weights(corrections, correct, linear + corrections @ prior, SHARE_PRECISION, np.zeros(2))
        self.shares = shares = (prior + change).clip(LEAST_SHARE, 1)
        trees = {"trees": len(self.trees.leaves), "share_of_trees": float(shares[1])} if self.trees else {}
        return trees | {"share_of_networks": float(shares[0])}

    def start(self, students: int) -> State:
        memory = np.zeros((students, len(self.network), 2, self.settings.state_size), dtype=np.float32)
        return self.extractor.start(students) | {"memory": memory}

    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        features, after = self.extractor.extract(batch, state)
        with self.inferring():
            kinds = [self.extractor.rests_on_regression(number) for number in range(len(self.network))]
            steps = {kind: self._steps(batch, features, kind) for kind in set(kinds)}
            members = zip(self.network, kinds, self._tensor(state["memory"]).unbind(1), strict=True)
            results = [network(steps[kind], memory) for network, kind, memory in members]
            logits, memory = (torch.stack(parts, dim=1).cpu().numpy() for parts in zip(*results, strict=True))
        after["memory"] = memory
        if self.shares is None:
            return expit(logits).mean(axis=1), after
        linear = features[..., self.extractor.columns["linear_logit"]]
        of_trees = self.trees.log_odds(features) if self.trees else 0
        return expit(linear + self.shares[0] * (logits.mean(axis=1) - linear) + self.shares[1] * of_trees), after

    def state_dict(self) -> dict[str, np.ndarray]:
        trees = {f"trees.{name}": array for name, array in self.trees._asdict().items()} if self.trees else {}
        shares = {} if self.shares is None else {"shares": self.shares}
        return super().state_dict() | self.extractor.state_dict() | trees | shares

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        self.extractor = FeatureExtractor.from_state_dict(arrays, self.settings, self.vocabulary, self.run)
        self._items = self._item_rows(self.extractor.target_encoder.rates)
        self.shares = arrays.pop("shares") if self.extractor.linear_model else None
        if trees := take_part(arrays, "trees"):
            self.trees = Trees(**trees).checked(self.extractor.columns.width)
        with seeded(0, self.device):
            self.network = nn.ModuleList(self._build() for name in arrays if name.endswith(".skills"))
        super().load_state_dict(arrays)

    def _item_rows(self, rates: Rates) -> tuple[np.ndarray, np.ndarray]:
        """Each item's row of the networks' tables, and the weight of that row."""
        answers = rates.item_counts[:, 1]
        has_row = (answers >= LEAST_ITEM_ANSWERS) & self.settings.use_items
        return has_row.cumsum() * has_row, has_row * answers / (answers + self.settings.half_trust)

    def _build(self) -> KtnetNetwork:
        rows = int(self._items[0].max()) + 1
        network = KtnetNetwork(self.settings, rows, self.vocabulary.skill_codes, self.extractor.columns.width)
        return network.to(self.device).eval()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.device, torch.float32)

    def _steps(self, batch: Batch, features: np.ndarray, on_regression: bool) -> Steps:
        (rows, trust), (features, offset) = self._items, self.extractor.for_network(features, on_regression)
        duration = features[..., self.extractor.columns["usual_duration"]].astype(np.float32)
        after = response_features(batch, expit(offset.astype(np.float32)), duration + TYPICAL_LOG_DURATION)
        tensors = map(self._tensor, (trust[batch.item, None], features, offset, after))
        return Steps(rows[batch.item], batch.skills, batch.correct != BLANK, *tensors)

    def _first_log_odds(self, described: Described) -> np.ndarray:
        """The first network's, for each step."""
        histories, features = described
        log_odds = np.empty(len(features))

        def predict(windows: Windows, state: State) -> tuple[np.ndarray, State]:
            steps = self._steps(windows.batch(), features[windows.steps], self.extractor.rests_on_regression(0))
            logits, memory = self.network[0](steps, self._tensor(state["memory"]))
            return logits.cpu().numpy(), {"memory": memory.cpu().numpy()}

        def start(students: int) -> State:
            return {"memory": np.zeros((students, 2, self.settings.state_size), dtype=np.float32)}

        with self.inferring():
            for windows, logits, _ in scan(histories, predict, afresh(start)):
                log_odds[windows.steps[windows.real]] = logits[windows.real]
        return log_odds
