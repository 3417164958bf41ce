"""The one loop for everything trained by gradient."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ktkit.artifacts.arrays import join_parts, take_part
from ktkit.errors import InputError
from ktkit.nn.turns import take_turns
from ktkit.progress import Advance, track
from ktkit.runtime.checkpoint import Checkpoint
from ktkit.runtime.pruning import report_epoch
from ktkit.runtime.seeding import seeded_globals
from ktkit.settings import Settings

log = logging.getLogger(__name__)


class TrainingSettings(Settings):
    epochs: int = Field(30, ge=1)
    """The most passes over the training answers."""
    patience: int = Field(2, ge=1)
    """Epochs with no gain on validation students before training stops."""
    tolerance: float = Field(0, ge=0)
    """Training stops once `patience` epochs have lowered the validation loss by no more than this."""
    window: int = Field(100, ge=1)
    """Answers in a training window."""
    batch_size: int = Field(32, ge=1)
    """Windows in a batch."""
    learning_rate: float = Field(0.003, gt=0)
    """The size of the optimiser's steps."""
    weight_decay: float = Field(0.01, ge=0)
    """The penalty on the size of the weights, applied as AdamW does."""
    averaging: float = Field(1.0, ge=0)
    """The weights kept are a moving average over about this many epochs."""
    validation_share: float = Field(0.1, gt=0, lt=1)


# A small log is passed over several times in an epoch, or patience would run out after a few updates.
MIN_UPDATES_PER_EPOCH = 20


class TrainingState:
    """All that changes from one epoch to the next."""

    def __init__(self, network: nn.Module, settings: TrainingSettings, optimisers: Sequence[Optimizer] = ()) -> None:
        self.settings = settings
        self.weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimisers = optimisers or [
            AdamW(self.weights, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
        ]
        self.average, self.best = ([weight.detach().clone() for weight in self.weights] for _ in range(2))
        # Such as a batch norm's statistics. They are not averaged, but are kept with the weights of their epoch.
        self.network, self.best_buffers = network, [buffer.clone() for buffer in network.buffers()]
        self.losses: list[float] = []
        self.updates = 0

    @property
    def best_epoch(self) -> int:
        return int(np.argmin(self.losses)) + 1

    @property
    def is_over(self) -> bool:
        earlier = min(self.losses[: -self.settings.patience], default=math.inf)
        has_stalled = earlier - min(self.losses, default=0) <= self.settings.tolerance
        return has_stalled or len(self.losses) >= self.settings.epochs

    @property
    def is_finite(self) -> bool:
        return all(mean.isfinite().all() for mean in self.average)

    def update(self, loss: Tensor, updates_per_epoch: int) -> None:
        loss.backward()
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        self.updates += 1
        # The span starts short, so that the first weights are soon forgotten.
        span = max(min(self.settings.averaging * updates_per_epoch, self.updates / 4), 1)
        with torch.no_grad():
            torch._foreach_lerp_(self.average, self.weights, 1 / span)

    def swap(self, others: list[Tensor]) -> None:
        """By value, as cuDNN wants an LSTM's weights to stay in their one flat buffer."""
        for weight, other in zip(self.weights, others, strict=True):
            held = weight.data.clone()
            weight.data.copy_(other)
            other.copy_(held)

    def keep_best(self) -> None:
        self.best = [mean.clone() for mean in self.average]
        self.best_buffers = [buffer.clone() for buffer in self.network.buffers()]

    def restore_best(self) -> None:
        self.swap(self.best)
        for buffer, best in zip(self.network.buffers(), self.best_buffers, strict=True):
            buffer.data = best

    def _copies(self) -> dict[str, Tensor]:
        kinds: dict[str, Any] = {"weight": self.weights, "average": self.average, "best": self.best}
        kinds |= {"buffer": self.network.buffers(), "best buffer": self.best_buffers}
        return {f"{kind} {n}": tensor for kind, tensors in kinds.items() for n, tensor in enumerate(tensors)}

    def state_dict(self) -> dict[str, np.ndarray]:
        tensors = self._copies() | {
            f"optimiser {which} {number} {key}": moment
            for which, optimiser in enumerate(self.optimisers)
            for number, moments in optimiser.state_dict()["state"].items()
            for key, moment in moments.items()
        }
        counts = {"losses": np.array(self.losses), "updates": np.array(self.updates)}
        return counts | {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        self.losses, self.updates = arrays["losses"].tolist(), int(arrays["updates"])
        for name, tensor in self._copies().items():
            tensor.data.copy_(torch.as_tensor(arrays[name]))
        for which, optimiser in enumerate(self.optimisers):
            state = optimiser.state_dict()
            for name in (name for name in arrays if name.startswith(f"optimiser {which} ")):
                *_, number, key = name.split()
                state["state"].setdefault(int(number), {})[key] = torch.as_tensor(arrays[name])
            optimiser.load_state_dict(state)


@dataclass(frozen=True)
class Learner[B: Sized]:
    """A network, and what it learns from."""

    network: nn.Module
    loss: Callable[[B], Tensor]
    """A sum over a batch, so that every answer weighs the same."""
    shuffle: Callable[[np.random.Generator], Sequence[B]]
    """Gives the batches of one pass."""
    optimisers: Sequence[Optimizer] = ()

    def epoch(self, rng: np.random.Generator) -> list[B]:
        batches: list[B] = []
        while len(batches) < MIN_UPDATES_PER_EPOCH:
            batches += self.shuffle(rng)
        return batches


def fit_network[B: Sized](
    network: nn.Module,
    loss: Callable[[B], Tensor],
    validation_loss: Callable[[], float] | None,
    shuffle: Callable[[np.random.Generator], Sequence[B]],
    settings: TrainingSettings,
    seed: int,
    name: str,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Train `network`, and leave it with the weights that had the lowest validation loss, or else the last."""
    return fit_learners([Learner(network, loss, shuffle)], validation_loss, settings, seed, name, checkpoint)


def fit_learners[B: Sized](
    learners: Sequence[Learner[B]],
    validation_loss: Callable[[], float] | None,
    settings: TrainingSettings,
    seed: int,
    name: str,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Train networks in step, side by side. The first is validated, and all keep the weights of its best epoch.

    Threads share torch's random state, so where there are several networks, none may draw from it.
    """
    states = [TrainingState(learner.network, settings, learner.optimisers) for learner in learners]
    first, device = states[0], states[0].weights[0].device.type
    if checkpoint and (saved := checkpoint.load()):
        for number, state in enumerate(states):
            state.load_state_dict(take_part(saved, str(number)))
        log.info("Resuming after epoch %d.", len(first.losses))

    while not first.is_over:
        epoch = len(first.losses) + 1
        # Each epoch has a seed of its own, so a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(rng.integers(2**62))
        rngs = [rng, *rng.spawn(len(learners) - 1)]
        epochs = [learner.epoch(own) for learner, own in zip(learners, rngs, strict=True)]
        title = f"{name} on {device}, epoch {epoch} of at most {settings.epochs}"
        with track(title, sum(map(len, chain(*epochs)))) as advance, seeded_globals(seed, 1 + epoch):
            passes = [
                _pass(state, learner.loss, batches, advance, validation_loss if state is first else None)
                for state, learner, batches in zip(states, learners, epochs, strict=True)
            ]
            take_turns(passes)
        # With nothing to validate on, each epoch counts as better than the one before.
        losses = first.losses if validation_loss else [*first.losses, -epoch]
        if not math.isfinite(losses[-1]) or not all(state.is_finite for state in states):
            raise InputError(
                f"{name} diverged in epoch {epoch}: the loss is not a number. "
                f"Lower --set learning_rate={settings.learning_rate}."
            )
        if validation_loss:
            log.info("%s, epoch %d: validation loss %.4f", name, epoch, losses[-1])
            report_epoch(epoch, losses[-1])
        for state in states:
            state.losses = losses
            if state.best_epoch == epoch:
                state.keep_best()
        if checkpoint:
            checkpoint.save(join_parts({str(number): state.state_dict() for number, state in enumerate(states)}))

    for state in states:
        state.network.eval()
        state.restore_best()
    losses = first.losses
    return {"device": device, "epochs": len(losses), "best_epoch": first.best_epoch, "validation_losses": losses}


def _pass[B: Sized](
    state: TrainingState,
    loss: Callable[[B], Tensor],
    batches: list[B],
    advance: Advance,
    validation_loss: Callable[[], float] | None,
) -> Iterator[None]:
    """One epoch, which pauses after each update."""
    steps = sum(map(len, batches))
    state.network.train()
    for batch in batches:
        state.update(loss(batch) * (len(batches) / steps), len(batches))
        advance(len(batch))
        yield
    state.network.eval()
    if validation_loss:
        state.swap(state.average)
        with torch.no_grad():
            state.losses.append(validation_loss())
        state.swap(state.average)
