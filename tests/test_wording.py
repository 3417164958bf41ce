import re
from pathlib import Path

import pytest

import ktkit


def test_one_of_a_thing_is_singular(run):
    Path("log.csv").write_text("student,item,skill,correct\nana,q1,Add,1\nana,q1,Add,0\n")
    assert "1 student, 1 item, 1 skill\n" in run("preprocess", "log.csv").stdout
    assert "2 answers of 1 student." in run("train", "data.parquet", "--model", "irt").stdout
    assert "2 answers of 1 student." in run("predict", "data.parquet", "--model", "model.npz").stdout


@pytest.mark.parametrize(("model", "warned"), [("irt", []), ("das3h", ["timestamp"])])
def test_only_an_input_that_the_model_reads_is_missed(answers, caplog, model, warned):
    ktkit.predict(answers.drop(columns=["timestamp", "duration"]), ktkit.train(answers, model))
    assert re.findall(r"trained with (.*), which these answers lack", caplog.text) == warned
