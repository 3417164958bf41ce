"""The ways in which a large log is held and fitted, on a small one whose limits are lowered."""

import errno
import tempfile

import numpy as np
import pandas as pd
import pytest

import ktkit
from ktkit.artifacts.hashing import hash_table
from ktkit.data import compact
from ktkit.data.answers import check_answers
from ktkit.data.histories import Histories
from ktkit.data.vocabulary import Vocabulary
from ktkit.errors import InputError
from ktkit.models.ktnet import feature_extractor
from ktkit.models.ktnet.feature_extractor import FeatureExtractor
from ktkit.models.ktnet.feature_file import FeatureFile
from ktkit.models.ktnet.network import KtnetSettings
from ktkit.runtime.run import Run

QUICK = {"epochs": 1, "networks": 1, "state_size": 8, "trees": 20}


@pytest.fixture(scope="module")
def stored(answers, tmp_path_factory):
    """Out of order, with groups, blank outcomes and answers that have no skill."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("large") / "data.parquet"
    is_odd = rng.random((3, len(answers))) < 0.1
    log = answers.drop(columns="skills").assign(
        skill=pd.Series(["|".join(skills) for skills in answers["skills"]]).mask(is_odd[0]),
        correct=answers["correct"].mask(is_odd[1]),
        group=(answers["position"] // 3).astype(str).mask(is_odd[2]),
    )
    ktkit.write_table(ktkit.preprocess(log, group="group").sample(frac=1, random_state=0), path)
    return path


def test_a_compact_table_is_the_same_table(stored):
    plain, small = ktkit.read_answers(stored), ktkit.read_answers(stored, compact=True)
    assert small.memory_usage(deep=True).sum() < plain.memory_usage(deep=True).sum() * 0.7
    assert hash_table(small) == hash_table(plain)
    assert hash_table(small[small["fold"] == 1]) == hash_table(plain[plain["fold"] == 1])
    pd.testing.assert_frame_equal(check_answers(small).drop(columns="skills"), plain.drop(columns="skills"))
    assert check_answers(small)["skills"].tolist() == plain["skills"].tolist()


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_histories_do_not_depend_on_chunks(stored, monkeypatch, horizon, is_sorted):
    table = ktkit.read_answers(stored)
    table = table.sort_values(["student", "position"]) if is_sorted else table
    whole = Histories.of(table, Vocabulary.of(table), horizon=horizon)
    monkeypatch.setattr(compact, "ANSWERS_AT_ONCE", 500)
    assert len(list(compact.student_chunks(table))) > 3
    np.testing.assert_equal(vars(Histories.of(table, Vocabulary.of(table), horizon=horizon)), vars(whole))


@pytest.mark.parametrize("name", ["ktnet", "bkt"])
def test_a_compact_table_in_chunks_gives_the_same_model(stored, monkeypatch, name):
    def outcome(table):
        model = ktkit.train(table, name, test_fold=0, settings=QUICK if name == "ktnet" else None)
        return model.digest(), model.provenance.fitted_on, ktkit.predict(table, model)

    plain = outcome(ktkit.read_answers(stored))
    monkeypatch.setattr(compact, "ANSWERS_AT_ONCE", 500)
    small = outcome(ktkit.read_answers(stored, compact=True))
    assert small[:2] == plain[:2]
    pd.testing.assert_frame_equal(small[2], plain[2], check_exact=True)


@pytest.fixture
def few_peers(monkeypatch):
    monkeypatch.setattr(feature_extractor, "MOST_PEER_STEPS", 1000)
    monkeypatch.setattr(feature_extractor, "STEPS_AT_ONCE", 150)


@pytest.mark.usefixtures("few_peers")
def test_every_step_has_features_though_the_peers_are_a_sample(answers):
    histories = Histories.of(answers, vocabulary := Vocabulary.of(answers))
    options = None, KtnetSettings(), vocabulary, Run(), False
    extractor, features = FeatureExtractor.fit(histories, *options)
    assert isinstance(features, FeatureFile)
    is_peer = histories.sample_students(1000)
    assert 1000 <= is_peer.sum() < len(answers) / 2

    others = extractor.extract_all(histories.select(~is_peer))
    np.testing.assert_allclose(features[np.flatnonzero(~is_peer)], others, atol=0.01)
    of_peers = FeatureExtractor._fit_to_all(histories.select(is_peer), *options)[1]
    np.testing.assert_equal(features[np.flatnonzero(is_peer)], of_peers)


@pytest.mark.usefixtures("few_peers")
def test_a_model_with_a_sample_of_peers_learns(answers):
    model = ktkit.train(answers, test_fold=0, settings=QUICK | {"networks": 2})
    assert ktkit.evaluate(answers, model).scores.query("model != 'item-mean'")["auc"].item() > 0.65


def test_a_feature_file_is_indexed_like_an_array():
    array, rows = np.arange(60, dtype=np.float16).reshape(20, 3), np.array([[4, 5, 6, -1], [17, 0, 5, -1]])
    np.testing.assert_equal(FeatureFile(array.shape, lambda: np.split(array, 4))[rows], array[rows])


def test_a_full_disk_is_named(monkeypatch):
    class Full:
        seek = close = staticmethod(lambda *_: None)

        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    with pytest.raises(InputError, match=r"No space left on device\. Set TMPDIR"):
        FeatureFile((1, 1), lambda: [np.zeros((1, 1), np.float16)])[np.zeros(1, int)]
