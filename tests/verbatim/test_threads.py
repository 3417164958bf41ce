"""The work is cut up for speed, which must change no number."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch

import ktkit
from ktkit.runtime.run import Run
from ktkit.verbatim import tuned
from ktkit.verbatim.encoder import Encoder
from ktkit.verbatim.entailment import EntailmentModel
from ktkit.verbatim.hybrid import HybridSettings
from tests.support.texts import WORDS, marked_texts, tiny_encoder, tiny_entailment

transformers = pytest.importorskip("transformers", reason="an encoder needs the 'text' extra")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def entailment(tmp_path_factory):
    return tiny_entailment(tmp_path_factory.mktemp("entailment"))


@pytest.mark.parametrize("model", ["hybrid", "entailment"])
def test_scores_do_not_depend_on_jobs(encoder, entailment, model):
    texts = marked_texts().assign(reference="water moves through the membrane")
    options = {"model": model, "encoder": encoder, "entailment": entailment}
    options["settings"] = {"epochs": 1, "budget": 0} if model == "hybrid" else {}
    one, three = (ktkit.train_scorer(texts, jobs=jobs, **options).score(texts) for jobs in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)


def test_a_batch_in_pieces_has_the_gradient_of_the_whole(encoder, monkeypatch):
    texts, model = marked_texts(16), Encoder(encoder)
    tokens, targets = model.tokens(texts["text"].tolist()), texts["level"].to_numpy(float)
    network = tuned.TunedEncoder(model, torch.device("cpu"))
    whole = copy.deepcopy(network)
    (((whole(tokens) - torch.tensor(targets)) ** 2).sum() / 16).backward()
    monkeypatch.setattr(tuned, "TOKENS_IN_TWO_PIECES", 80)
    monkeypatch.setattr("ktkit.nn.devices.has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr(tuned, "fit_network", lambda _, loss, *rest: (loss(np.arange(16)) / 16).backward())
    network.tune(tokens, targets, HybridSettings(), 0, 2)
    for found, expected in zip(network.parameters(), whole.parameters(), strict=True):
        torch.testing.assert_close(found.grad, expected.grad)


@pytest.mark.parametrize("words", [1, 4, 30])
def test_deberta_reads_alike_from_near_positions_only(entailment, words):
    pair = " ".join((WORDS * 3)[:words]), "salt"
    model = EntailmentModel(entailment, Run(device="cpu"))
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(entailment)
    expected = plain(**model.tokenizer([pair], return_tensors="pt")).logits.log_softmax(dim=-1).detach().numpy()
    assert "disentangled_attention_bias" in vars(model.model.deberta.encoder.layer[0].attention.self)
    assert model.read([pair]).verdicts == pytest.approx(expected, abs=1e-4)
