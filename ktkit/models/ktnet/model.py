"""Training ktnet's networks, and averaging them.

The first learns without the validation students, who tell it when to stop. The rest learn from everyone, for as
many epochs as were best for the first.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from ktkit.data.batches import Batch, Windows
from ktkit.data.histories import BLANK, Histories
from ktkit.fitting.devices import fast_products, seeded, threads
from ktkit.fitting.loop import MIN_UPDATES_PER_EPOCH, fit_network
from ktkit.models.base import Inputs, State
from ktkit.models.counters import over_histories
from ktkit.models.ktnet.network import KtnetNetwork, KtnetSettings, Steps
from ktkit.models.ktnet.peers import DURATION, OFFSET, TYPICAL_LOG_DURATION, Peers
from ktkit.models.ktnet.record import aftermath, start_record
from ktkit.models.neural import TorchModel, cross_entropy
from ktkit.models.rates import Rates

# An item with fewer answers than this has no vector of its own.
LEAST_ITEM_ANSWERS = 5
SMALLEST_BATCH = 16


class Ktnet(TorchModel[KtnetSettings]):
    settings_type = KtnetSettings
    learns_from_validation = True
    network: nn.ModuleList
    peers: Peers

    def fit(self, training: Histories, validation: Histories, inputs: Inputs) -> dict[str, Any]:
        self.peers, features = Peers.fit(training, self.vocabulary)
        self.network = nn.ModuleList()
        validates = np.isin(training.students, validation.students)
        validation_features = features[validates[training.student]]

        windows = np.ceil(training.lengths / self.settings.window).sum()
        batch_size = min(max(round(windows / self.settings.updates), SMALLEST_BATCH), self.settings.batch_size)
        updates = max(windows / batch_size, MIN_UPDATES_PER_EPOCH)

        def fit_one(number: int, best_epoch: int | None = None) -> dict[str, Any]:
            seed = int(np.random.default_rng([self.run.seed, number]).integers(2**62))
            with seeded(seed, self.device), threads(self.run.jobs):
                self.network.append(network := self._build())

                def loss(windows: Windows) -> Tensor:
                    steps = self._steps(windows.batch(), features[windows.steps])
                    with fast_products(self.device):
                        logits, _ = network(steps, network.recurrent.start(len(windows.student)))
                    return cross_entropy(logits.float().sigmoid(), windows.labels())

                return fit_network(
                    network,
                    loss,
                    None if best_epoch else lambda: self._mean_loss(network, validation, validation_features),
                    training,
                    self.settings.model_copy(
                        update={"epochs": best_epoch or self.settings.epochs, "batch_size": batch_size}
                    ),
                    seed,
                    f"Training network {number + 1}",
                    inputs.checkpoint and inputs.checkpoint.part(number),
                    among=None if best_epoch else ~validates,
                    optimisers=network.optimisers(updates),
                )

        figures = fit_one(0)
        spare_epochs = self.settings.budget / len(features) - figures["epochs"]
        for number in range(1, min(self.settings.networks, 1 + int(spare_epochs // figures["best_epoch"]))):
            fit_one(number, figures["best_epoch"])
        return figures | {"networks": len(self.network)}

    def start(self, students: int) -> State:
        memory = np.zeros((students, len(self.network), 2, self.settings.state_size), dtype=np.float32)
        return start_record(students) | {"memory": memory}

    def predict(self, batch: Batch, state: State) -> tuple[np.ndarray, State]:
        features, after = self.peers.describe(batch, state)
        with self.inferring():
            steps, memories = self._steps(batch, features), self._tensor(state["memory"]).unbind(1)
            results = [network(steps, memory) for network, memory in zip(self.network, memories, strict=True)]
            logits, memory = (torch.stack(parts, dim=1).cpu().numpy() for parts in zip(*results, strict=True))
        return expit(logits).mean(axis=1), after | {"memory": memory}

    def arrays(self) -> dict[str, np.ndarray]:
        peers = vars(self.peers.rates) | {"keys": self.peers.keys, "sums": self.peers.sums}
        return super().arrays() | peers

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        rates = Rates(arrays.pop("item_counts"), arrays.pop("skill_rates"))
        self.peers = Peers(rates, arrays.pop("keys"), arrays.pop("sums"))
        with seeded(0, self.device):
            self.network = nn.ModuleList(self._build() for name in arrays if name.endswith(".skills"))
        super().restore(arrays)

    @cached_property
    def _items(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item's row of the networks' tables, and the weight of that row."""
        answers = self.peers.rates.item_counts[:, 1]
        has_row = answers >= LEAST_ITEM_ANSWERS
        return has_row.cumsum() * has_row, has_row * answers / (answers + self.settings.half_trust)

    def _build(self) -> KtnetNetwork:
        rows = int(self._items[0].max()) + 1
        return KtnetNetwork(self.settings, rows, self.vocabulary.skill_codes).to(self.device).eval()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device, dtype=torch.float32)

    def _steps(self, batch: Batch, features: np.ndarray) -> Steps:
        (rows, trust), described = self._items, self._tensor(features)
        duration, offset = (features[..., column].astype(np.float32) for column in (DURATION, OFFSET))
        after = self._tensor(aftermath(batch, expit(offset), duration + TYPICAL_LOG_DURATION))
        teaches = batch.correct != BLANK
        return Steps(rows[batch.item], batch.skills, teaches, self._tensor(trust[batch.item, None]), described, after)

    def _mean_loss(self, network: KtnetNetwork, histories: Histories, features: np.ndarray) -> float:
        def losses(windows: Windows, state: State) -> tuple[float, State]:
            steps = self._steps(windows.batch(), features[windows.steps])
            logits, memory = network(steps, self._tensor(state["memory"]))
            return float(cross_entropy(logits.sigmoid(), windows.labels())), {"memory": memory.cpu().numpy()}

        def start(students: int) -> State:
            return {"memory": network.recurrent.start(students).cpu().numpy()}

        return sum(loss for *_, loss in over_histories(histories, losses, start)) / int(histories.labelled.sum())
