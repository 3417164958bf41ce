"""Attention on an expert's opinion (Eq. 2-3 of the expert-attention paper), for both tracing and text."""

import torch
from torch import Tensor, nn


class ExpertAttention(nn.Module):
    """The softmax is over the classes (skills, or levels). Over time, it would let later answers in."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.score, self.combine = nn.Linear(classes, classes), nn.Linear(2 * classes, classes)

    def forward(self, expert: Tensor, output: Tensor) -> Tensor:
        """[a; e; y], three times as wide as either input, for a dense layer to read."""
        context = self.score(expert * output).softmax(dim=-1) * expert
        attended = self.combine(torch.cat([context, output], dim=-1)).tanh()
        return torch.cat([attended, expert, output], dim=-1)
