"""The one loop for everything trained by gradient."""

import copy
import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ktkit.data.batches import Windows, shuffled_windows
from ktkit.data.histories import Histories
from ktkit.errors import InputError
from ktkit.progress import track
from ktkit.settings import Settings

log = logging.getLogger(__name__)


class TrainingSettings(Settings):
    epochs: int = Field(30, ge=1)
    patience: int = Field(2, ge=1)
    """Epochs with no better validation loss before training stops."""
    window: int = Field(100, ge=1)
    batch_size: int = Field(32, ge=1)
    learning_rate: float = Field(0.003, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    """The penalty of Eq. 20, applied as AdamW does."""
    averaging: float = Field(1.0, ge=0)
    """The weights kept are a moving average over about this many epochs."""
    validation_share: float = Field(0.1, gt=0, lt=1)


# A small log is passed over several times in an epoch, or patience would run out after a few updates.
MIN_UPDATES_PER_EPOCH = 20


def fit_network(
    network: nn.Module,
    loss: Callable[[Windows], Tensor],
    validation_loss: Callable[[], float],
    histories: Histories,
    settings: TrainingSettings,
    seed: int,
    name: str,
) -> dict[str, Any]:
    """Train `network`, and leave it with the weights that had the lowest validation loss.

    `loss` is a sum over a batch's steps, so that every answer weighs the same whatever its batch.
    """
    rng = np.random.default_rng(seed)
    weights = list(network.parameters())
    device = weights[0].device
    optimiser = torch.optim.AdamW(weights, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    average = [weight.detach().clone() for weight in weights]
    losses: list[float] = []
    best, updates = None, 0

    for epoch in range(1, settings.epochs + 1):
        batches: list[Windows] = []
        while len(batches) < MIN_UPDATES_PER_EPOCH:
            batches += shuffled_windows(histories, settings.window, settings.batch_size, rng)
        steps = sum(int(windows.lengths.sum()) for windows in batches)
        network.train()
        with track(f"{name} on {device.type}, epoch {epoch} of at most {settings.epochs}", steps) as advance:
            for windows in batches:
                optimiser.zero_grad()
                (loss(windows) * (len(batches) / steps)).backward()
                optimiser.step()
                updates += 1
                # The span starts short, so that the first weights are soon forgotten.
                span = max(min(settings.averaging * len(batches), updates / 4), 1)
                with torch.no_grad():
                    for mean, weight in zip(average, weights, strict=True):
                        mean.lerp_(weight, 1 / span)
                advance(int(windows.lengths.sum()))

        network.eval()
        _swap(weights, average)
        with torch.no_grad():
            losses.append(validation_loss())
        if not math.isfinite(losses[-1]) or not all(weight.isfinite().all() for weight in weights):
            raise InputError(
                f"Training {name} diverged in epoch {epoch}: the loss is not a number. "
                f"Lower --set learning_rate={settings.learning_rate}."
            )
        log.info("%s, epoch %d: validation loss %.4f", name, epoch, losses[-1])
        best_epoch = int(np.argmin(losses)) + 1
        if best_epoch == epoch:
            best = copy.deepcopy(network.state_dict())
        _swap(weights, average)
        if epoch - best_epoch >= settings.patience:
            break

    assert best is not None
    network.load_state_dict(best)
    return {
        "device": device.type,
        "epochs": len(losses),
        "best_epoch": best_epoch,
        "validation_losses": losses,
    }


def _swap(first: list[nn.Parameter], second: list[Tensor]) -> None:
    for one, other in zip(first, second, strict=True):
        one.data, other.data = other.data, one.data
