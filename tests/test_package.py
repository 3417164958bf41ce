"""ktkit as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import ktkit

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def as_wheel(source):
    call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("ktkit-*.whl"))


def as_git_url(source):
    identity = ["-c", "user.name=ktkit", "-c", "user.email=ktkit@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init", "--quiet"], ["add", "."], [*identity, "commit", "--quiet", "--message", "Copy"]):
        call("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("pack", [as_wheel, as_git_url])
def test_an_installed_copy_runs_the_main_job(pack, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    shutil.copytree(ROOT / "ktkit", source / "ktkit", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(environment)
    python = environment / "bin" / "python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", pack(source))
    shutil.rmtree(source)
    # Only the dependencies are borrowed from this environment.
    site = next(environment.glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def run(command, **variables):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return call(*command.replace("ktkit", "environment/bin/ktkit", 1).split(), cwd=tmp_path, env=clean | variables)

    assert (site / "ktkit" / "py.typed").exists()
    assert next(site.glob("ktkit-*/licenses/LICENSE")).read_text().startswith("MIT License")
    assert run("ktkit --version") == f"ktkit {ktkit.__version__}\n"
    assert run("ktkit", _KTKIT_COMPLETE="complete_bash", COMP_WORDS="ktkit abl", COMP_CWORD="1").split() == ["ablate"]
    run("ktkit simulate --students 30 --skills 4 --set runs=6 -o log.csv")
    run("ktkit train log.csv --model dkt --test-fold 0 --epochs 1")
    assert "dkt" in run("ktkit evaluate log.csv --model model.npz")
    run("ktkit report scores.parquet")
    assert "Model comparison" in (tmp_path / "report.html").read_text("utf-8")
