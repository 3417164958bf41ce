"""An ordinal regression on a few measures of a text, corrected by attention on the rubric's opinion."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ktkit.experts.attention import ExpertAttention

# Prior spreads, in log-odds. With few labels the head stays near the mean of the readers' scores.
READER_SPREAD, MEASURE_SPREAD, ATTENTION_SPREAD, GAP_SPREAD = 0.7, 0.3, 0.5, 2.0
READER_SLOPE = 2.5
LEAST_PROBABILITY = 1e-9


class OrdinalHead(nn.Module):
    def __init__(self, readers: int, measures: int, levels: int) -> None:
        super().__init__()
        self.readers, self.measures = nn.Parameter(torch.zeros(readers)), nn.Parameter(torch.zeros(measures))
        self.first_cut, self.gaps = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(levels - 2))
        self.attention, self.dense = ExpertAttention(levels), nn.Parameter(torch.zeros(3 * levels))
        self.centre, self.spread = nn.Buffer(torch.zeros(measures)), nn.Buffer(torch.ones(measures))
        self.double()

    def forward(self, scores: Tensor, measures: Tensor, expert: Tensor) -> Tensor:
        """`expert` has no columns if there is no rubric."""
        latent = scores @ (self.readers + READER_SLOPE / len(self.readers))
        latent = latent + (measures - self.centre) / self.spread @ self.measures
        if expert.shape[1]:
            latent = latent + self.attention(expert, self._cut(latent)) @ self.dense
        return self._cut(latent)

    def _cut(self, latent: Tensor) -> Tensor:
        cuts = torch.cat([self.first_cut, 2 * functional.softplus(self.gaps)]).cumsum(0)
        below = functional.pad(functional.pad((cuts - latent[:, None]).sigmoid(), (1, 0)), (0, 1), value=1)
        return below.diff()

    def fit(self, inputs: list[Tensor], level: np.ndarray) -> None:
        self.centre.copy_(inputs[1].mean(dim=0))
        self.spread.copy_(inputs[1].std(dim=0).clamp(min=0.1))
        spreads = {"readers": READER_SPREAD, "measures": MEASURE_SPREAD, "gaps": GAP_SPREAD, "first_cut": 10}
        optimiser = torch.optim.LBFGS(self.parameters(), max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = -(self(*inputs)[np.arange(len(level)), level] + LEAST_PROBABILITY).log().sum()
            for name, weight in self.named_parameters():
                total = total + (weight / spreads.get(name, ATTENTION_SPREAD)).square().sum() / 2
            total.backward()
            return total

        optimiser.step(loss)
