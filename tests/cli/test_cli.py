import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import ktkit
from tests.support.models import train_small

KTKIT = [sys.executable, "-m", "ktkit"]

RUBRIC = Path(__file__).parents[2] / "recipes/rubrics/asap-6.toml"


@pytest.fixture(scope="module")
def files(answers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    ktkit.write_table(answers, folder / "data.parquet")
    ktkit.write_graph(ktkit.mine_causality(answers), folder / "graph.parquet")
    train_small(answers, "lpkt").save(folder / "model.npz")
    (folder / "empty.csv").touch()
    (folder / "no-outcome.csv").write_text("student,item\na,1\n")
    (folder / "cut.npz").write_bytes((folder / "model.npz").read_bytes()[:2000])
    return folder


def test_the_pipeline_runs_with_default_outputs(run):
    run("simulate", "--students", 80, "--skills", 6, "--set", "runs=8", "-o", "log.csv", "--truth", "truth")
    assert "80 students" in run("preprocess", "log.csv").stdout
    assert "graph.parquet" in run("mine-causality", "data.parquet", "--test-fold", 0).stdout
    run("estimate-ability", "data.parquet", "--test-fold", 0, "--items", "items.parquet")
    Path("small.toml").write_text("state_size = 8\nwindow = 99\n")
    inputs = "--model tlpkt-pinn --graph graph.parquet --ability ability.parquet --config small.toml --set window=20"
    run("train", "data.parquet", "--test-fold", 0, "--epochs", 1, *inputs.split())
    settings = ktkit.load_model("model.npz").provenance.options["settings"]
    assert (settings["state_size"], settings["window"], settings["epochs"]) == (8, 20, 1)
    summary = json.loads(run("evaluate", "data.parquet", "--model", "model.npz", "--json").stdout)
    assert summary["scores"][0]["auc"] == pd.read_parquet("scores.parquet")["auc"][0]
    assert run("predict", "data.parquet", "--model", "model.npz", "--mastery", "mastery.parquet", "-q").output == ""

    promised = {
        "data": "student item skills correct position fold timestamp duration",
        "graph": "source target score strength p_value q_value significant",
        "ability": "student ability level standard_error raw_accuracy answers trajectory",
        "items": "item difficulty level standard_error raw_accuracy answers",
        "predictions": "student item position correct probability",
        "mastery": "student skill mastery low high answers right verdict",
        "scores": "model fold answers auc rmse accuracy log_loss ece auc_first_attempt train_seconds",
    }
    for kind, columns in promised.items():
        assert list(pd.read_parquet(f"{kind}.parquet"))[: len(columns.split())] == columns.split()


def test_a_quiet_training_prints_nothing_even_as_it_ends(answers, tmp_path):
    ktkit.write_table(answers, tmp_path / "data.parquet")
    command = [*KTKIT, "train", "data.parquet", "--model", "dkt", "--epochs", "1", "--set", "state_size=8", "--quiet"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout + done.stderr == ""


def test_a_pipe_of_two_commands(answers, tmp_path):
    ktkit.write_table(answers, tmp_path / "log.csv")
    with subprocess.Popen([*KTKIT, "preprocess", "log.csv", "-o", "-"], cwd=tmp_path, stdout=subprocess.PIPE) as first:
        subprocess.run([*KTKIT, "mine-causality", "-"], cwd=tmp_path, stdin=first.stdout, check=True)
    assert first.returncode == 0
    pd.testing.assert_frame_equal(
        ktkit.read_graph(tmp_path / "graph.parquet"), ktkit.mine_causality(answers), check_dtype=False
    )


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], {"numpy", "pandas", "torch"}),
        (["train", "--help"], {"numpy", "pandas", "torch"}),
        (["mine-causality", "data.parquet", "-o", "-"], {"torch"}),
        (["estimate-ability", "data.parquet", "-o", "-"], {"torch"}),
        (["evaluate", "data.parquet", "--model", "bkt", "--model", "irt", "--cache=", "-o", "-"], {"torch"}),
        (["train", "data.parquet", "--model", "best-lr", "-o", "-"], {"torch"}),
        (["score-verbatim", "data.parquet", "--text=item", "--rubric", RUBRIC, "--encoder=", "-o", "-"], {"torch"}),
    ],
)
def test_a_command_imports_only_what_it_needs(files, arguments, unused):
    command = [sys.executable, "-X", "importtime", "-m", "ktkit", *arguments]
    report = subprocess.run(command, cwd=files, capture_output=True, check=True).stderr.decode()
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & unused


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("preprocess {}/no-outcome.csv", 1, "no 'correct' column"),
        ("preprocess {}/no-outcome.csv --student pupil", 1, "no column 'pupil' for --student"),
        ("preprocess {}/empty.csv", 1, "empty.csv is empty"),
        ("train {}/absent.parquet", 1, "Cannot read"),
        ("train {}/graph.parquet", 1, "is a prerequisite graph, but a table of answers is needed"),
        ("mine-causality {}/model.npz", 1, "is a model, but a table of answers is needed"),
        ("train {}/data.parquet --graph {}/data.parquet", 1, "but a prerequisite graph is needed"),
        ("train {}/data.parquet --ability {}/graph.parquet", 1, "but a table of abilities is needed"),
        ("evaluate {}/data.parquet --model {}/graph.parquet", 1, "but a model is needed"),
        ("predict {}/data.parquet --model {}/cut.npz", 1, "cut short or damaged"),
        ("train {}/data.parquet --graph {}/graph.parquet --test-fold 0", 1, "would leak"),
        ("train {}/data.parquet --test-fold 9", 1, "No student is in fold 9"),
        ("estimate-ability {}/data.parquet --items {}/data.parquet", 1, "is also an input"),
        ("train {}/data.parquet --model nothing", 2, "There is no model 'nothing'"),
        ("train {}/data.parquet --set windw=5", 2, "no setting 'windw'"),
        ("train {}/data.parquet --set window=many", 2, "window='many' cannot be used"),
        ("train {}/data.parquet --device abacus", 2, "no device 'abacus'"),
        ("mine-causality {}/data.parquet --fdr 5", 2, "fdr=5.0 cannot be used"),
        ("mine-causality {}/data.parquet -o graph.xlsx", 2, "does not write .xlsx"),
    ],
)
def test_bad_input_gets_a_clear_error_and_leaves_nothing(run, files, command, status, message):
    result = run(*(word.replace("{}", str(files)) for word in command.split()), status=status)
    assert message in result.stderr
    assert result.stdout == ""
    assert list(Path().iterdir()) == []


def test_a_default_output_replaces_only_its_own_kind(run, files):
    Path("graph.parquet").write_text("mine")
    assert "-o" in run("mine-causality", files / "data.parquet", status=1).stderr
    assert Path("graph.parquet").read_text() == "mine"
    run("mine-causality", files / "data.parquet", "-o", "graph.parquet")
    run("mine-causality", files / "data.parquet")


def test_training_says_when_it_fits_on_everyone_and_without_times(run, answers):
    ktkit.write_table(answers.drop(columns=["timestamp", "duration"]), "data.parquet")
    said = run("train", "data.parquet", "--model", "lpkt", "--epochs", 1, "--set", "state_size=8").stdout
    assert "everyone" in said
    assert "time inputs are off" in said


def test_progress_in_a_log_names_the_device_and_the_time_left(run, files, monkeypatch):
    monkeypatch.setattr("ktkit.cli.progress.SECONDS_TO_FIRST_LINE", 0)
    result = run("train", files / "data.parquet", "--epochs", 1, "--device", "cpu")
    assert any("on cpu, epoch 1" in line and line.endswith("left") for line in result.stderr.splitlines())
