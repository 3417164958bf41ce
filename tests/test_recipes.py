"""The parts of the recipes that a reduced run does not reach."""

import argparse
import importlib
from pathlib import Path

import pandas as pd
import pytest

from tests.logs import write


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "recipes")
    return importlib.import_module


def test_a_figure_outside_its_tolerance_or_blank_is_caught(recipe, tmp_path):
    write(tmp_path, "model,auc", "near,0.705", "far,0.72", "blank,", name="run/table.csv")
    expected = pd.DataFrame({"row": ["near", "far", "blank"], "run": "run", "table": "table.csv", "column": "auc"})
    strays = recipe("reproduce").strays(expected.assign(value=0.7, tolerance=0.01), tmp_path)
    assert strays["row"].tolist() == ["far", "blank"]


def test_a_part_that_does_nothing_is_caught(recipe, tmp_path):
    table = write(tmp_path, "model,verdict", "whole,", "a,helps", "b,not tested")
    assert recipe("reproduce").idle_parts(table) == ["b"]


def test_raw_assistments_2012_is_filtered_as_in_the_paper(recipe, tmp_path):
    steps = [(student, n) for student, count in ((1, 25), (2, 19)) for n in range(count)]
    rows = [f"{s}{n:02},{s},{n},{'' if n == 3 else 7},Area,1,2012-10-01 09:{n:02}:00" for s, n in steps]
    log = write(tmp_path, "problem_log_id,user_id,problem_id,skill_id,skill,correct,start_time", *rows)
    answers, paper = recipe("tlpkt_pinn").read(argparse.Namespace(data=str(log), time_is=None))
    assert (paper, answers["student"].value_counts().to_dict()) == ("assist2012", {"1": 24})


def test_raw_assistments_2017_is_known_by_its_columns(recipe, real_data, tmp_path):
    (log := tmp_path / "export.csv.gz").symlink_to(real_data / "raw" / "assist2017-rows.csv.gz")
    answers, paper = recipe("tlpkt_pinn").read(argparse.Namespace(data=str(log), time_is=None))
    assert (paper, len(answers)) == ("assist2017", 1000)
