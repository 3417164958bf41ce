"""A copy of a pretrained encoder that is fine-tuned to tell levels."""

import copy
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ktkit.nn.devices import autocast, has_fast_bfloat16, threads, to_device
from ktkit.nn.training_loop import TrainingSettings, fit_network
from ktkit.progress import track
from ktkit.verbatim.encoder import Encoder
from ktkit.verbatim.threads import side_by_side

TUNED_LAYERS = 6
# Each piece of a batch costs a copy of the gradient, which should be little beside its products.
TOKENS_IN_TWO_PIECES = 800


class TunedEncoder(nn.Module):
    """Gives a text's level as a number with mean 0 and spread 1."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        super().__init__()
        self.model, self.device = copy.deepcopy(encoder.model), device
        layers = {
            name: int(found[1]) for name, _ in self.named_parameters() if (found := re.search(r"layers?\.(\d+)", name))
        }
        for name, weight in self.named_parameters():
            weight.requires_grad = name in layers and layers[name] > max(layers.values()) - TUNED_LAYERS
        for part in self.model.modules():
            if isinstance(part, nn.Dropout):
                part.p = 0  # On a CPU, drawing the masks would take a third of the time.
        self.head = nn.Linear(self.model.config.hidden_size, 1)
        self.to(device).eval()

    def forward(self, tokens: Sequence[list[int]]) -> Tensor:
        padded = nn.utils.rnn.pad_sequence(list(map(torch.tensor, tokens)), True, -1)
        padded = to_device(padded.numpy(), self.device)
        present = padded >= 0
        states = self.model(input_ids=padded.clamp(min=0), attention_mask=present).last_hidden_state.float()
        pooled = (states * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)
        return (pooled * self.head.weight.float()).sum(dim=-1) + self.head.bias

    def tune(
        self, tokens: list[list[int]], targets: np.ndarray, settings: TrainingSettings, seed: int, jobs: int
    ) -> None:
        """A CPU takes each batch in pieces, side by side. They depend on the texts alone, and not on `jobs`."""
        lengths = np.array(list(map(len, tokens)))
        weights = [weight for weight in self.parameters() if weight.requires_grad]

        def gradient(rows: np.ndarray) -> tuple[Tensor, ...]:
            with autocast(self.device):
                scores = self([tokens[row] for row in rows])
            errors = scores - to_device(targets[rows], self.device, torch.float32)
            return torch.autograd.grad(errors @ errors, weights, materialize_grads=True)

        def loss(rows: np.ndarray) -> Tensor:
            pieces = _pieces(rows, lengths) if self.device.type == "cpu" else [rows]
            total, *others = side_by_side(gradient, pieces, jobs, self.device)
            for other in others:
                torch._foreach_add_(total, other)
            return _KnownGradient.apply(total, *weights)

        shuffle = partial(shuffled_texts, lengths, settings.batch_size)
        with threads(1):
            fit_network(self, loss, None, shuffle, settings, seed, "Tuning the encoder")

    def scores(self, tokens: list[list[int]], jobs: int) -> np.ndarray:
        """One text at a time, so that no rounding depends on the others."""
        network = copy.deepcopy(self).to(torch.bfloat16) if has_fast_bfloat16(self.device) else self

        def score(own: list[int]) -> float:
            with torch.inference_mode():
                advance(1)
                return network([own]).item()

        with track("Encoding", len(tokens)) as advance:
            return np.array(side_by_side(score, tokens, jobs, self.device))

    def to_arrays(self) -> dict[str, Any]:
        """The tuned weights alone, in half precision."""
        return {
            name: weight.detach().cpu().half().numpy()
            for name, weight in self.named_parameters()
            if weight.requires_grad
        }

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                weight.data.copy_(torch.as_tensor(arrays[name]))


class _KnownGradient(torch.autograd.Function):
    """Stands for a loss whose gradient has been taken already."""

    @staticmethod
    def forward(context: Any, gradient: Sequence[Tensor], *weights: Tensor) -> Tensor:
        context.gradient = gradient
        return weights[0].new_zeros(())

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradient = vars(context).pop("gradient")  # autograd copies one that is still held
        torch._foreach_mul_(gradient, scale)
        return None, *gradient


def _pieces(rows: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """An even number where it can be, each with about as many tokens, and of like length so that little is padding."""
    rows = rows[np.argsort(-lengths[rows], kind="stable")]
    ends = lengths[rows].cumsum()
    count = 2 * max(round(ends[-1] / TOKENS_IN_TWO_PIECES), 1)
    number = (ends - lengths[rows] / 2) * count // ends[-1]
    return np.split(rows, np.flatnonzero(np.diff(number)) + 1)


def shuffled_texts(lengths: np.ndarray, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One pass, in batches of texts of roughly like length."""
    order = np.argsort(lengths * rng.uniform(0.75, 1.33, len(lengths)))
    batches = np.array_split(order, -(-len(order) // batch_size))
    return [batches[number] for number in rng.permutation(len(batches))]
