"""No result depends on --jobs. Limits are lowered, so that a small log is shared out as a large one is."""

import re
import threading

import numpy as np
import pandas as pd
import pytest

import ktkit
from ktkit.causality import granger
from ktkit.data import batches
from ktkit.evaluation import cross_validation
from ktkit.ingest.tables import bundles
from ktkit.mastery import estimator
from ktkit.models import rollout
from ktkit.models.item_mean import ItemMean
from ktkit.models.registry import MODELS, model_type
from ktkit.runtime import cores, workers
from ktkit.runtime.run import Run
from ktkit.runtime.workers import Workers, room_for
from ktkit.stats import hmm

COMMANDS = [
    "preprocess logs",
    "mine-causality data.parquet",
    "estimate-ability data.parquet --items OUT/items.csv",
    "diagnose data.parquet --items OUT/items.csv --stuck OUT/stuck.csv --q-matrix q.csv",
    "predict data.parquet --model model.npz --mastery OUT/mastery.csv",
    "recommend data.parquet --model model.npz",
    "evaluate data.parquet --model model.npz",
    "evaluate data.parquet --model bkt --model pfa --cache=",
]


@pytest.fixture(autouse=True)
def pools(monkeypatch):
    """The sizes of the pools of threads that were started."""
    monkeypatch.setattr(granger, "ENTRIES_FOR_THREADS", 0)
    monkeypatch.setattr(hmm, "BLOCK_ENTRIES", 500)
    monkeypatch.setattr(bundles, "BLOCK_CHARACTERS", 5000)
    monkeypatch.setattr(estimator, "CELLS_AT_ONCE", 1000)
    monkeypatch.setattr(cross_validation, "FEW_ANSWERS", 0)
    for module in (batches, rollout):
        monkeypatch.setattr(module, "COHORT", 8)
    started, pool = [], cores.ThreadPoolExecutor
    monkeypatch.setattr(cores, "ThreadPoolExecutor", lambda size: started.append(size) or pool(size))
    return started


@pytest.fixture(scope="module")
def model(answers):
    return ktkit.train(answers, test_fold=0, settings={"epochs": 1, "networks": 2, "state_size": 8, "trees": 20})


@pytest.fixture
def files(run, answers, model, tmp_path):
    ktkit.write_table(answers, "data.parquet")
    model.save("model.npz")
    log = answers.drop(columns=["skills", "position"]).assign(skill=answers["skills"].map("|".join))
    log.drop_duplicates("item")[["item"]].assign(skill=lambda table: np.arange(len(table)) % 3).to_csv(
        "q.csv", index=False
    )
    (tmp_path / "logs").mkdir()
    for student, rows in log.groupby("student"):
        rows.to_csv(f"logs/{student}.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_shares_out_its_work_and_writes_the_same(run, files, pools, command):
    written = []
    for jobs in (1, 3):
        pools.clear()
        run(*command.replace("OUT", str(jobs)).split(), "-o", f"{jobs}/out.csv", "--jobs", jobs)
        assert set(pools) == ({3} if jobs > 1 else set())
        tables = {path.name: pd.read_csv(path, dtype=str) for path in (files / str(jobs)).glob("*.csv")}
        written.append(
            {name: own.drop(columns="train_seconds", errors="ignore").to_csv() for name, own in tables.items()}
        )
    assert written[0]
    assert written[0] == written[1]


def test_the_report_is_the_same(run, files, pools):
    pages = []
    for jobs in (1, 3):
        run("report", "data.parquet", "--jobs", jobs)
        assert bool(pools) == (jobs > 1)
        pages.append(re.findall(r"<script.*?</script>", (files / "report.html").read_text("utf-8"), re.DOTALL))
    assert pages[0]
    assert pages[0] == pages[1]


def test_ablations_are_the_same(answers):
    options = {"test_folds": [0], "settings": {"epochs": 1, "state_size": 8, "networks": 1, "trees": 0}}
    one, two = (ktkit.ablate(answers, "ktnet", jobs=jobs, **options).scores for jobs in (1, 2))
    pd.testing.assert_frame_equal(*(own.drop(columns="train_seconds") for own in (one, two)), check_exact=True)


@pytest.mark.parametrize("name", [name for name in MODELS if not model_type(name).settings_type().needs()])
def test_every_model_predicts_the_same_in_threads(answers, pools, name):
    some = answers[answers["position"] < 12]
    settings = {"epochs": 1} if "epochs" in model_type(name).settings_type.model_fields else {}
    trained = ktkit.train(some, name, settings=settings, with_mastery=False, device="cpu", jobs=1)
    alone, trained.model.run = ktkit.predict(some, trained), Run(jobs=3)
    pd.testing.assert_frame_equal(ktkit.predict(some, trained), alone, check_exact=True)
    assert pools == [3]


def test_a_class_of_ones_own_stays_in_its_thread_unless_jobs_are_asked_for(answers, monkeypatch):
    monkeypatch.setattr(cores, "cpu_count", lambda: 4)
    threads = set()

    class Own(ItemMean):
        lock = threading.Lock()  # which cannot be pickled

        def predict(self, batch, state):
            threads.add(threading.get_ident())
            return super().predict(batch, state)

    ktkit.evaluate(answers, Own, with_mastery=False)
    assert threads == {threading.get_ident()}


def test_memory_limits_the_processes_and_they_share_the_cores(monkeypatch, tmp_path):
    (limit := tmp_path / "memory.max").write_text("3000\n")
    (no_limit := tmp_path / "none").write_text("max\n")
    monkeypatch.setattr(workers, "CONTAINER_MEMORY", (limit, no_limit, tmp_path / "absent"))
    assert [room_for(1400), room_for(5000)] == [2, 1]
    assert dict(Workers(6, most=1).map(lambda _: cores.allowed_cores(), "ab")) == {"a": 6, "b": 6}
