"""Parity of CUDA with the CPU. `recipes/gpu.sh` runs these, and prints each gap."""

import numpy as np
import pandas as pd
import pytest
import torch

import ktkit
from ktkit.causality.point_process import IntensitySettings, PointProcess
from ktkit.data.batches import shuffled_windows
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.fitting import loop, replay
from ktkit.fitting.run import Run
from ktkit.models.base import Inputs
from ktkit.models.registry import model_type
from tests.models import NEURAL, course_network, probabilities, train_small
from tests.texts import marked_texts, tiny_encoder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ("cpu", "cuda")


def assert_gap(name, one, other, tolerance):
    gap = float(np.abs(np.asarray(one) - np.asarray(other)).max())
    print(f"\n{name}: largest gap {gap:.1e}", end=" ")
    assert gap < tolerance


def gradients_in_turn(network, loss, histories):
    """Of many batches with the weights moved in between, so that graphs are recorded and then given new values."""
    found = []
    for windows in shuffled_windows(histories, 60, 8, np.random.default_rng(0)) * 2:
        network.zero_grad()
        (loss(windows) / len(windows)).backward()
        for weight in (weight for weight in network.parameters() if weight.grad is not None):
            found.append(weight.grad.flatten().cpu())
            weight.data.sub_(weight.grad, alpha=0.1)
    return torch.cat(found)


@pytest.mark.parametrize("name", [name for name in NEURAL if name != "ktnet"])
def test_gradients(answers, name, monkeypatch):
    monkeypatch.setattr(torch, "rand_like", lambda like: torch.full_like(like, 0.3))
    vocabulary, kind, found = Vocabulary.of(answers), model_type(name), []
    histories, skills = Histories.of(answers, vocabulary), vocabulary.skills
    graph = pd.DataFrame({"source": skills[:2], "target": skills[2:4], "strength": 1.0, "significant": True})
    inputs = Inputs(graph, pd.DataFrame({"student": histories.students, "ability": 0.6}), course_network())
    plain = {"dropout": 0, "item_dropout": 0, "bfloat16": False}
    settings = kind.settings_type(**{key: plain[key] for key in plain if key in kind.settings_type.model_fields})
    for device in DEVICES:
        model = kind(settings, vocabulary, Run(device=device))
        found.append(gradients_in_turn(model.network.double().train(), model.total_loss(histories, inputs), histories))
    assert_gap(f"{name} gradients", *found, 1e-8)


def test_gradients_of_the_point_process(answers):
    vocabulary, found = Vocabulary.of(answers), []
    for device in DEVICES:
        torch.manual_seed(0)
        process = PointProcess(vocabulary.skill_codes, IntensitySettings()).double().to(device)
        histories = Histories.of(answers, vocabulary)
        found.append(gradients_in_turn(process, lambda w, process=process: process(w.batch()).loss(), histories))
    assert_gap("point process gradients", *found, 1e-8)


@pytest.mark.parametrize("name", NEURAL)
def test_a_model_trains_on_the_gpu_without_waiting_and_predicts_alike(answers, name, tmp_path, monkeypatch):
    update = loop.Training.update

    def watched(training, loss, updates_per_epoch):
        """From the middle of the second epoch to its end, any wait for the GPU is an error."""
        update(training, loss, updates_per_epoch)
        watching = len(training.losses) == 1 and updates_per_epoch * 1.5 < training.updates < updates_per_epoch * 1.9
        torch.cuda.set_sync_debug_mode("error" if watching else "default")

    monkeypatch.setattr(loop.Training, "update", watched)
    try:
        model = train_small(answers, name)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert model.provenance.summary["figures"]["device"] == "cuda"
    assert ktkit.evaluate(answers, model).scores["auc"].iloc[0] > 0.56
    model.save(tmp_path / "model.npz")
    loaded = [ktkit.load_model(tmp_path / "model.npz", device=device) for device in DEVICES]
    assert_gap(f"{name} predictions", *(probabilities(answers, one) for one in loaded), 2e-5)
    assert_gap(f"{name} mastery", *(ktkit.predict_with_mastery(answers, one)[1]["mastery"] for one in loaded), 2e-5)


def test_stretches_are_replayed(answers, monkeypatch):
    replays, replay_graph = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(1) or replay_graph(graph))
    replay._seen.cache_clear()
    train_small(answers, "lpkt")
    assert len(replays) > 2 * loop.MIN_UPDATES_PER_EPOCH


def test_intensity_graphs(answers):
    graphs = [ktkit.mine_causality(answers, method="intensity", min_students=10, device=device) for device in DEVICES]
    assert ktkit.provenance_of(graphs[1]).summary["figures"]["device"] == "cuda"
    assert_gap("intensity strengths", *(graph.sort_values(["source", "target"])["strength"] for graph in graphs), 0.2)


@pytest.mark.parametrize("model", ["hybrid", "cnn-only", "lstm-only"])
def test_text_scorers(model, tmp_path):
    texts, encoder = marked_texts(), tiny_encoder(tmp_path / "encoder")
    ktkit.train_scorer(texts, model=model, encoder=encoder, device="cuda").save(tmp_path / "scorer.npz")
    scored = [ktkit.load_scorer(tmp_path / "scorer.npz", device=device).score(texts[["text"]]) for device in DEVICES]
    assert (scored[1]["predicted_level"].astype(int) == texts["level"]).mean() > 0.9
    # A CPU with bfloat16 encodes in it.
    assert_gap(f"{model} confidence", *(table["confidence"] for table in scored), 0.02)
