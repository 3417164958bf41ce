"""The compiled loops in single precision, which has a sigmoid of its own, and the paths that only prediction takes."""

import numpy as np
import pytest
import torch
from numba import njit
from scipy.special import expit

from ktkit.models.registry import model_type
from ktkit.nn.kernels import sigmoid
from ktkit.runtime.run import Run
from tests.models.test_folding import VOCABULARY, gradients, make_batch

LENGTHS = [3, 57, 1, 26, 10]


def make_network(name):
    kind = model_type(name)
    return kind(kind.settings_type(state_size=19), VOCABULARY, Run(device="cpu")).network


def test_the_sigmoid_is_as_exact_as_float32():
    inputs = np.append(np.linspace(-40, 40, 100_001), [-1e4, 1e4, -np.inf, np.inf, np.nan]).astype(np.float32)
    found = njit(lambda values: np.array([sigmoid(value) for value in values]))(inputs)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expit(inputs.astype(float)), rtol=3e-6, atol=1e-12)
    assert np.abs(found - expit(inputs.astype(float)))[:-1].max() < 2e-7
    assert found[-4] == 1


@pytest.mark.parametrize("name", ["dkt", "qdkt", "dkvmn", "lpkt"])
def test_prediction_gives_what_the_pass_with_gradients_gives_in_double_precision(name):
    network, batch = make_network(name), make_batch(LENGTHS, 3)

    def twice():
        return network(batch, network(batch, network.start(len(LENGTHS)))[1])

    with torch.inference_mode():
        single = twice()
    network.double()
    torch.testing.assert_close(single, twice(), rtol=0, atol=2e-5, check_dtype=False)


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.05)])
@pytest.mark.parametrize("name", ["dkt", "dkvmn", "lpkt"])
def test_gradients_in_lower_precision(name, bfloat16, tolerance):
    network, batch = make_network(name), make_batch(LENGTHS, 3)
    with torch.autocast("cpu", enabled=bfloat16), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        rough = gradients(network, network(batch, network.start(len(LENGTHS)))[0].double())
    exact = gradients(network.double(), network(batch, network.start(len(LENGTHS)))[0])
    for weight in exact:
        assert (rough[weight] - exact[weight]).norm() < tolerance * exact[weight].norm(), weight
