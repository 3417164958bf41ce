"""Training ktnet's networks and trees, and blending their corrections to its linear model.

The first network and the trees learn without the validation students, who tell when to stop and how far to trust
each. The other networks learn from everyone, for as many epochs as were best for the first, or as the budget has left.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from scipy.special import expit, log_expit
from torch import Tensor, nn

from ktkit.data.batches import Batch, State, Windows, afresh, scan, shuffled_windows
from ktkit.data.histories import BLANK, Histories
from ktkit.models.base import Ablation, Inputs
from ktkit.models.features.rates import Rates
from ktkit.models.ktnet.feature_extractor import FeatureExtractor
from ktkit.models.ktnet.history_features import response_features
from ktkit.models.ktnet.linear_model import needs_irt, take_part
from ktkit.models.ktnet.network import KtnetNetwork, KtnetSettings, Steps
from ktkit.models.ktnet.regression import fit_weights
from ktkit.models.ktnet.target_encoder import TYPICAL_LOG_DURATION, labelled_sample
from ktkit.models.ktnet.trees import Trees, fit_trees
from ktkit.models.neural import TorchModel, cross_entropy
from ktkit.models.search_space import Range, SearchSpace
from ktkit.nn.devices import autocast, seeded, threads, to_device
from ktkit.nn.training_loop import MIN_UPDATES_PER_EPOCH, fit_network
from ktkit.runtime.checkpoint import Checkpoint

# An item with fewer answers than this has no vector of its own.
LEAST_ITEM_ANSWERS = 5
SMALLEST_BATCH = 16
# A network that the budget would cut shorter than this is not worth averaging.
LEAST_SHARE_OF_EPOCHS = 0.6
# The trees and the blend are fitted on a sample of a larger log.
MOST_BLENDED = 400_000
# The shares of the networks' and the trees' corrections where validation students say nothing, and that prior's
# precision. In a small class they are few, so the linear model keeps most of the say.
PRIOR_SHARES, SHARE_PRECISION, LEAST_SHARE = (0.3, 0.2), 20, 0.05


class Described(NamedTuple):
    """Histories, and the features of their steps."""

    histories: Histories
    features: np.ndarray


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
        self.network, self._items = nn.ModuleList(), self._item_rows(Rates.of(training, self.vocabulary))
        fit_extractor = partial(
            FeatureExtractor.fit,
            expert=inputs.expert,
            settings=self.settings,
            vocabulary=self.vocabulary,
            run=self.run,
            with_irt=needs_irt(training),
        )
        # The first features know nothing of the validation students. Were they among the peers, a network could
        # learn an item's total from the others, and read their outcomes off the difference.
        taught = training.select(~np.isin(training.students, validation.students)[training.student])
        self.extractor, features = fit_extractor(taught)
        figures = self._fit_and_validate(Described(taught, features), validation, inputs.checkpoint)
        del taught, features

        self.extractor, features = fit_extractor(training)
        best, spare = figures["best_epoch"], int(self.settings.budget / len(features)) - figures["epochs"]
        while len(self.network) < self.settings.networks and spare >= best * LEAST_SHARE_OF_EPOCHS:
            spare -= self._add_network(Described(training, features), inputs.checkpoint, min(best, spare))["epochs"]
        return figures | {"networks": len(self.network)}

    def _fit_and_validate(
        self, taught: Described, validation: Histories, checkpoint: Checkpoint | None
    ) -> dict[str, Any]:
        """The first network, the trees, and the share of each one's correction."""
        held_out = Described(validation, self.extractor.extract_all(validation))
        labelled, column = validation.labelled, self.extractor.columns["linear_logit"]
        sign = 2.0 * validation.outcome[labelled] - 1

        def validation_loss() -> float:
            return float(-log_expit(sign * self._log_odds(self.network[0], held_out)[labelled]).mean())

        figures = self._add_network(taught, checkpoint, self.settings.epochs, validation_loss)
        rows = labelled_sample(validation, MOST_BLENDED)
        linear, correct = held_out.features[rows, column].astype(float), validation.outcome[rows]
        corrections = np.zeros((len(rows), 2))
        corrections[:, 0] = self._log_odds(self.network[0], held_out)[rows] - linear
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
        return figures | trees | {"share_of_networks": float(shares[0])}

    def _add_network(
        self,
        taught: Described,
        checkpoint: Checkpoint | None,
        epochs: int,
        validation_loss: Callable[[], float] | None = None,
    ) -> dict[str, Any]:
        number, settings = len(self.network), self.settings
        count = np.ceil(taught.histories.lengths / settings.window).sum()
        batch_size = min(max(round(count / settings.updates), SMALLEST_BATCH), settings.batch_size)
        seed = int(np.random.default_rng([self.run.seed, number]).integers(2**62))
        with seeded(seed, self.device), threads(1):
            self.network.append(network := self._build())

            def loss(windows: Windows) -> Tensor:
                steps = self._steps(windows.batch(), taught.features[windows.steps])
                with autocast(self.device, settings.bfloat16):
                    logits, _ = network(steps, network.recurrent.start(len(windows.student)))
                return cross_entropy(logits.float().sigmoid(), windows.labels())

            return fit_network(
                network,
                loss,
                validation_loss,
                partial(shuffled_windows, taught.histories, settings.window, batch_size),
                settings.model_copy(update={"epochs": epochs}),
                seed,
                f"Training network {number + 1}",
                checkpoint and checkpoint.part(number),
                optimisers=network.optimisers(max(count / batch_size, MIN_UPDATES_PER_EPOCH)),
            )

    def start(self, students: int) -> State:
        memory = np.zeros((students, len(self.network), 2, self.settings.state_size), dtype=np.float32)
        return self.extractor.start(students) | {"memory": memory}

    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        features, after = self.extractor.extract(batch, state)
        with self.inferring():
            steps, memories = self._steps(batch, features), self._tensor(state["memory"]).unbind(1)
            results = [network(steps, memory) for network, memory in zip(self.network, memories, strict=True)]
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

    def _steps(self, batch: Batch, features: np.ndarray) -> Steps:
        (rows, trust), (features, offset) = self._items, self.extractor.for_networks(features)
        duration = features[..., self.extractor.columns["usual_duration"]].astype(np.float32)
        after = response_features(batch, expit(offset.astype(np.float32)), duration + TYPICAL_LOG_DURATION)
        tensors = map(self._tensor, (trust[batch.item, None], features, offset, after))
        return Steps(rows[batch.item], batch.skills, batch.correct != BLANK, *tensors)

    def _log_odds(self, network: nn.Module, described: Described) -> np.ndarray:
        """One network's, for each step."""
        histories, features = described
        log_odds = np.empty(len(features))

        def predict(windows: Windows, state: State) -> tuple[np.ndarray, State]:
            steps = self._steps(windows.batch(), features[windows.steps])
            logits, memory = network(steps, self._tensor(state["memory"]))
            return logits.cpu().numpy(), {"memory": memory.cpu().numpy()}

        def start(students: int) -> State:
            return {"memory": np.zeros((students, 2, self.settings.state_size), dtype=np.float32)}

        with self.inferring():
            for windows, logits, _ in scan(histories, predict, afresh(start)):
                log_odds[windows.steps[windows.real]] = logits[windows.real]
        return log_odds
