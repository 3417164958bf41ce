from pathlib import Path


def test_one_of_a_thing_is_singular(run):
    Path("log.csv").write_text("student,item,skill,correct\nana,q1,Add,1\nana,q1,Add,0\n")
    assert "1 student, 1 item, 1 skill\n" in run("preprocess", "log.csv").stdout
    assert "2 answers of 1 student." in run("train", "data.parquet", "--model", "irt").stdout
    assert "2 answers of 1 student." in run("predict", "data.parquet", "--model", "model.npz").stdout
