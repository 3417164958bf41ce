import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ktkit
from ktkit.cli import app

# Tests already run side by side. Those about several cores ask for them.
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("KTKIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("the real data may not be redistributed: set KTKIT_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def answers():
    """A small course, in which some items have two skills."""
    return ktkit.simulate(students=60, skills=7, runs=9, second_skill=0.3, seed=3).answers


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty folder, and require its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
