"""Element-wise formulas that run both on tensors and, number by number, inside compiled loops.

On a CPU, a step loop in torch spends most of its time carrying each intermediate result to memory and back. A loop
that numba compiles does the same formula in one pass. A GPU gives that formula whole tensors.
"""

import math
from typing import Any

import numpy as np
import torch
from numba import float32, njit
from numba.extending import overload, register_jitable
from torch import Tensor

# Sums may be reordered, so that they fill the processor's vectors. The order is the same in every run.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
formula = register_jitable(inline="always", **_OPTIONS)

# Beyond this a sigmoid is within 1e-13 of 0 or 1.
_FLAT = np.float32(30)
_LOG2_E = np.float32(math.log2(math.e))
# The series of 2^x, from the highest power down. Within a half of zero, it is as exact as float32.
_SERIES = tuple(np.float32(math.log(2) ** power / math.factorial(power)) for power in range(6, -1, -1))


def as_array(tensor: Tensor) -> np.ndarray:
    """For a kernel to read. It shares the memory of a contiguous tensor, so a kernel can also write to one."""
    return tensor.detach().contiguous().numpy()


def sigmoid(x: Any) -> Any:
    return x.sigmoid()


def multiply_add(total: Any, one: Any, other: Any) -> Any:
    return torch.addcmul(total, one, other)


@overload(multiply_add, inline="always")
def _multiply_add(total, one, other):  # type: ignore[no-untyped-def]
    return lambda total, one, other: total + one * other


@overload(sigmoid, jit_options={"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True})
def _sigmoid(x):  # type: ignore[no-untyped-def]
    def in_vectors(x):  # type: ignore[no-untyped-def]
        """The C library's `exp` takes one number at a time, which would keep the loop around it from vectorising."""
        power = (_FLAT if x < -_FLAT else -_FLAT if x > _FLAT else -x) * _LOG2_E
        whole = np.rint(power)
        rest, series = power - whole, np.float32(0)
        for coefficient in _SERIES:
            series = series * rest + coefficient
        two_to_whole = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
        return np.float32(1) / (np.float32(1) + series * two_to_whole)

    return in_vectors if x == float32 else lambda x: 1 / (1 + math.exp(-x))
