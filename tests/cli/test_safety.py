"""Nothing is lost when a run is cut short, and a file that cannot be trusted is refused."""

import errno
import io
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ktkit
from ktkit.artifacts.arrays import pack_text
from ktkit.runtime.checkpoint import Checkpoint
from tests.support.models import train_small

KTKIT = [sys.executable, "-m", "ktkit"]
SIMULATE = "simulate", "--students", 20, "--skills", 3, "-o"


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 1), (KeyboardInterrupt(), 130)]
)
def test_a_write_that_fails_leaves_the_old_file(run, monkeypatch, fault, status):
    def write_half(table, stream, **options):
        stream.write(b"PAR1")
        raise fault

    Path("data.parquet").write_text("old")
    monkeypatch.setattr("pyarrow.parquet.write_table", write_half)
    assert ("No space left" in run(*SIMULATE, "data.parquet", status=status).stderr) == (status == 1)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("data.parquet", "old")]


def test_a_kill_during_a_write_leaves_the_old_file(tmp_path):
    (tmp_path / "data.csv").write_text("old")
    script = (
        "from ktkit.artifacts.outputs import atomic_write\n"
        "with atomic_write('data.csv') as stream:\n"
        "    stream.write(b'new'); stream.flush(); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdin=-1, stdout=-1) as writer:
        assert writer.stdout.readline()
        writer.kill()
    assert (tmp_path / "data.csv").read_text() == "old"


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen([*KTKIT, "simulate", "-o", "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_output_that_is_an_input_under_another_name_is_refused(run, link):
    run(*SIMULATE, "log.csv")
    link("log.csv", "other.csv")
    assert "also an input" in run("preprocess", "log.csv", "-o", "other.csv", status=1).stderr


@pytest.mark.parametrize("command", ["preprocess", "estimate-ability", "mine-causality", "diagnose", "train"])
def test_an_output_that_is_read_from_a_folder_is_refused(run, command):
    Path("logs").mkdir()
    run(*SIMULATE, "logs/week1.parquet")
    before = Path("logs/week1.parquet").read_bytes()
    assert "also an input" in run(command, "logs", "-o", "logs/week1.parquet", status=1).stderr
    assert Path("logs/week1.parquet").read_bytes() == before


@pytest.mark.parametrize(("name", "epochs_done"), [("dkt", 2), ("tlpkt-pinn", 1), ("ktnet", 1), ("ktnet", 3)])
def test_training_resumes_to_the_result_of_an_unbroken_run(run, answers, monkeypatch, name, epochs_done):
    ktkit.write_table(answers, "data.parquet")
    command = "train", "data.parquet", "--model", name, "--epochs", 3, "--set", "state_size=8"
    run(*command, "-o", "unbroken.npz")
    save, saves = Checkpoint.save, []

    def save_and_stop(checkpoint, arrays):
        saves.append(save(checkpoint, arrays))
        if len(saves) == epochs_done:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    run(*command, status=130)
    assert not Path("model.npz").exists()
    assert "Resuming after epoch" in run(*command).stderr
    assert ktkit.load_model("model.npz").digest() == ktkit.load_model("unbroken.npz").digest()
    assert sorted(path.name for path in Path().iterdir()) == ["data.parquet", "model.npz", "unbroken.npz"]


def test_a_checkpoint_of_other_data_is_not_resumed(answers, tmp_path):
    train_small(answers, "dkt", test_fold=1, checkpoint=tmp_path / "kept")
    assert train_small(answers, "dkt", checkpoint=tmp_path / "kept").digest() == train_small(answers, "dkt").digest()


@pytest.fixture(scope="module")
def saved(answers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    ktkit.write_table(answers, folder / "data.parquet")
    ktkit.train(answers, "bkt").save(folder / "model.npz")
    return folder


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_file_is_refused_and_a_changed_model_is_never_misread(saved, tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "file"
    for name, read in (("data.parquet", ktkit.read_answers), ("model.npz", ktkit.load_model)):
        content = bytearray((saved / name).read_bytes())
        path.write_bytes(content[: rng.integers(4, len(content))])
        with pytest.raises(ktkit.InputError, match="cut short or damaged"):
            read(path)
    content[rng.integers(4, len(content))] ^= 1 << rng.integers(8)
    path.write_bytes(content)
    try:
        assert ktkit.load_model(path).digest() == ktkit.load_model(saved / "model.npz").digest()
    except ktkit.InputError as error:
        assert "damaged" in str(error)


def with_header(path, target, arrays=None, **changes):
    with np.load(path) as archive:
        header = json.loads(archive["ktkit"].tobytes()) | changes
        np.savez(target, **{**archive, **(arrays or {}), "ktkit": pack_text(json.dumps(header))})
    return target


def test_a_newer_format_is_refused(answers, saved, tmp_path):
    with pytest.raises(ktkit.InputError, match=r"format version 99.*Upgrade"):
        ktkit.load_model(with_header(saved / "model.npz", tmp_path / "newer.npz", format_version=99))
    newer = answers.copy()
    newer.attrs["ktkit"] = json.dumps({"kind": "data", "format_version": 99})
    ktkit.write_table(newer, tmp_path / "newer.parquet")
    with pytest.raises(ktkit.InputError, match=r"format version 99.*Upgrade"):
        ktkit.read_answers(tmp_path / "newer.parquet")


def test_a_model_that_says_it_was_trained_on_a_gpu_loads_on_a_cpu(answers, tmp_path):
    model = train_small(answers, "dkt")
    model.save(tmp_path / "model.npz")
    summary = model.provenance.summary | {"figures": {"device": "cuda"}}
    moved = ktkit.load_model(with_header(tmp_path / "model.npz", tmp_path / "gpu.npz", summary=summary), device="cpu")
    assert ktkit.predict(answers, moved).equals(ktkit.predict(answers, model))


class Trap:
    def __reduce__(self):
        return io.open, ("sprung", "w")


def test_loading_a_model_runs_no_code(run, saved):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    Path("pickled.npz").write_bytes(pickle.dumps(Trap()))
    with_header(saved / "model.npz", "object.npz", {"learn": np.array([Trap()])})
    with_header(saved / "model.npz", "own.npz", options={"model": "trap.py:Trap", "settings": {}})
    for name in ("pickled.npz", "object.npz", "own.npz"):
        run("predict", saved / "data.parquet", "--model", name, status=1)
    assert not Path("sprung").exists()
