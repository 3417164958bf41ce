"""Names for the columns of a matrix of features, so that no code counts them."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Self

import numpy as np


class FeatureColumns:
    """Named blocks along the last axis. A saved network's weights follow their order."""

    def __init__(self, **widths: int) -> None:
        self.widths, self.width = widths, sum(widths.values())
        self._ends = dict(zip(widths, accumulate(widths.values()), strict=True))

    def __add__(self, other: FeatureColumns) -> Self:
        return type(self)(**self.widths, **other.widths)

    def __getitem__(self, name: str) -> int | slice:
        """An index of the last axis, which a block of one column drops."""
        end, width = self._ends[name], self.widths[name]
        return end - 1 if width == 1 else slice(end - width, end)

    def span(self, part: FeatureColumns) -> slice:
        """The columns of blocks that were added together as `part`."""
        end = self._ends[next(reversed(part.widths))]
        return slice(end - part.width, end)

    def join(self, shape: tuple[int, ...], blocks: Mapping[str, np.ndarray]) -> np.ndarray:
        """The features of steps of this shape. Every block must be given."""
        assert blocks.keys() == self.widths.keys()
        features = np.empty((*shape, self.width), dtype=np.float32)
        for name, block in blocks.items():
            features[..., self[name]] = block
        return features
