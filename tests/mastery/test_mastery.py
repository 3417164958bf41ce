import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import ktkit
from ktkit.artifacts.provenance import summary_of
from ktkit.evaluation import mastery as scoring
from ktkit.evaluation.metrics import auc
from ktkit.mastery import estimator, fitting, weights
from ktkit.pipeline.prediction import histories_for

V1 = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.fixture(scope="module")
def model(answers):
    return ktkit.train(answers, "item-mean", test_fold=0)


def class_log(students=8, rounds=40, particular=0.0, seed=0, ease=(1.5, -1.5, 0.5, 0)):
    """Students who neither learn nor forget, and the true chance of each on each skill."""
    rng, skills = np.random.default_rng(seed), len(ease)
    truth = expit(ease + rng.normal(size=(students, 1)) + particular * rng.normal(size=(students, skills)))
    student, turn = np.divmod(np.arange(students * rounds), rounds)
    skill = rng.integers(skills, size=len(turn))
    log = pd.DataFrame({"student": [f"s{number:03}" for number in student], "skill": [f"k{code}" for code in skill]})
    return ktkit.preprocess(log.assign(correct=rng.random(len(turn)) < truth[student, skill])), truth


def record(model, outcomes, skill, items=None):
    tracer = ktkit.Tracer(model)
    for number, outcome in enumerate(outcomes):
        tracer.step("ana", items[number] if items else f"item {number}", skill, int(outcome))
    return tracer.mastery("ana").set_index("skill").loc[skill]


def test_mastery_is_the_same_whichever_model_predicts_and_survives_its_file(answers, model, tmp_path):
    ktkit.train(answers, "bkt", test_fold=0).save(tmp_path / "bkt.npz")
    loaded, expected = ktkit.load_model(tmp_path / "bkt.npz"), ktkit.estimate_mastery(answers, model)
    pd.testing.assert_frame_equal(ktkit.predict_with_mastery(answers, loaded)[1], expected)
    own = ktkit.estimate_mastery(answers, loaded, own_mastery=True)
    assert own["low"].isna().all() and (own["mastery"] - expected["mastery"]).abs().max() > 0.2


def test_held_out_outcomes_do_not_reach_the_estimator(answers, model):
    flipped = answers.assign(correct=answers["correct"].mask(answers["fold"] == 0, 1 - answers["correct"]))
    assert ktkit.train(flipped, "item-mean", test_fold=0).digest() == model.digest()


def test_the_result_does_not_depend_on_how_students_are_chunked(answers, model, monkeypatch):
    histories = histories_for(answers, model)
    whole, paths = ktkit.estimate_mastery(answers, model), model.estimator.paths(histories)
    monkeypatch.setattr(estimator, "CELLS_AT_ONCE", 300)
    pd.testing.assert_frame_equal(ktkit.estimate_mastery(answers, model), whole)
    np.testing.assert_allclose(model.estimator.paths(histories), paths)
    final = whole["mastery"].to_numpy().reshape(len(histories.students), -1)
    is_last = np.isin(paths.step + 1, histories.bounds)
    np.testing.assert_allclose(paths.mastery[is_last], final[histories.student[paths.step], paths.skill][is_last])


@pytest.mark.parametrize(("particular", "share"), [(0, 0), (1, 0.5)])
def test_intervals_cover_the_truth_and_the_particular_share_is_found(particular, share):
    answers, truth = class_log(400, 60, particular)
    model = ktkit.train(answers, "item-mean")
    table = ktkit.estimate_mastery(answers, model)
    assert 0.7 < pd.Series(truth.ravel()).between(table["low"], table["high"]).mean() < 0.93
    assert summary_of(table)["mastery"]["particular_share"] == pytest.approx(share, abs=0.12)
    for verdict, is_right in (("mastered", truth >= 0.6), ("not mastered", truth < 0.6)):
        assert is_right.ravel()[table["verdict"] == verdict].mean() > 0.93


def test_a_class_of_eight_gets_sensible_mastery():
    answers, truth = class_log()
    model = ktkit.train(answers, "item-mean")
    table = ktkit.estimate_mastery(answers, model)
    assert np.abs(table["mastery"] - truth.ravel()).mean() < 0.1
    assert record(model, "11111111", "k3")["verdict"] == "mastered"
    assert record(model, "00000000", "k0")["verdict"] == "not mastered"
    assert {record(model, outcomes, "k0")["verdict"] for outcomes in ("", "1", "11", "00")} == {"unsure"}


def test_a_hard_skill_is_told_from_a_student_who_is_behind():
    model = ktkit.train(class_log(100)[0], "item-mean")
    assert record(model, "0100000", "k0")["cause"] == "behind"
    assert record(model, "0100100", "k1")["cause"] == "hard for everyone"
    assert pd.isna(record(model, "1111111", "k0")["cause"])


def test_a_student_well_under_the_class_is_behind_on_a_hard_skill_too():
    table = ktkit.estimate_mastery(log := class_log(100, ease=(0, -0.3, 0.2))[0], ktkit.train(log, "item-mean"))
    hard = table[table["cause"].isin(["hard for everyone", "hard and behind"])]
    is_behind = hard["cause"] == "hard and behind"
    assert is_behind.equals(hard["mastery"] + hard["high"] < 2 * hard["typical"])
    assert (hard["high"] > hard["typical"])[is_behind].any()


def test_after_many_errors_mastery_takes_four_right_in_a_row():
    model = ktkit.train(class_log(100)[0], "item-mean")
    tracer, verdicts = ktkit.Tracer(model), []
    for outcome in "0000001111":
        tracer.step("ana", "k0", "k0", int(outcome))
        verdicts.append(tracer.mastery("ana", mastered_at=0.35)["verdict"][0])
    assert verdicts[-2:] == ["unsure", "mastered"]


def test_a_state_gives_mastery_without_new_answers(run, answers, model):
    model.save("model.npz")
    with ktkit.Tracer.open("state.npz", model) as tracer:
        tracer.feed(answers)
    saved, command = Path("state.npz").read_bytes(), ("predict", "--model", "model.npz", "--state", "state.npz")
    run(*command, "--mastery", "m.parquet", "--guidance", "g.parquet", "--at", "2040-01-01")
    expected = ktkit.estimate_mastery(answers, model, at="2040-01-01")
    assert pd.read_parquet("m.parquet")["mastery"].tolist() == pytest.approx(expected["mastery"].tolist())
    assert pd.read_parquet("g.parquet")["skill"].equals(ktkit.guide(expected)["skill"])
    run(*command, status=2)
    run(*command, "--mastery", "state.npz", status=1)
    assert Path("state.npz").read_bytes() == saved and not Path("predictions.parquet").exists()


def test_a_date_before_every_answer_is_pointed_out(answers, model, caplog):
    assert not ktkit.estimate_mastery(answers, model, at="1999-01-01")["answers"].any()
    assert "after --at 1999-01-01" in caplog.text


def test_retries_are_counted_but_are_no_first_attempts(model):
    skill = model.model.vocabulary.skills[0]
    row = record(model, "001001001", skill, items="aaabbbccc")
    assert (row["answers"], row["right"], row["recent"]) == (9, 3, "WWW")
    without_items = ktkit.train(class_log()[0], "item-mean")
    assert record(without_items, "001", "k0", items=["k0"] * 3)["recent"] == "WWR"


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_the_smallest_logs_train(rows):
    answers = class_log()[0][:rows]
    table = ktkit.estimate_mastery(answers, ktkit.train(answers, "item-mean"))
    assert table["mastery"].between(0.02, 0.98).all() and table["answers"].sum() == rows


def test_a_log_without_skills_trains_and_says_that_it_has_no_mastery(answers):
    plain = ktkit.preprocess(answers[["student", "item", "correct"]])
    assert not summary_of(ktkit.evaluate(plain, "irt", test_folds=[0]).scores)["mastery"]
    with pytest.raises(ktkit.InputError, match="no skills"):
        ktkit.estimate_mastery(plain, ktkit.train(plain, "item-mean"))


def test_a_large_log_is_sampled_by_whole_students(answers, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_ANSWERS", len(answers) // 2)
    sizes = fitting.sample_students(answers).groupby("student").size()
    assert len(answers) // 2 <= sizes.sum() < 0.6 * len(answers)
    assert sizes.equals(answers.groupby("student").size()[sizes.index])


def test_the_weights_reach_the_top_of_their_posterior(monkeypatch):
    monkeypatch.setattr(weights, "TOLERANCE", 1e-7)
    rng, size, easiness = np.random.default_rng(0), len(weights.GROUP), np.array([0.0, 1.0, -1.0])
    features, skill = rng.normal(size=(400, size)), rng.integers(1, 3, 400)
    is_repeat = rng.random(400) < 0.3
    right = rng.random(400) < expit(features[:, 0] - features[:, 4] + easiness[skill] + is_repeat)

    def unpack(point):
        own = point[size + 3 :].reshape(3, -1)
        return point[size + 1] + point[size + 2] * easiness + own[:, -1], np.exp(point[:size] + own[:, weights.GROUP])

    mean = np.concatenate([np.log(weights.PRIOR_WEIGHT), weights.LINE_MEAN, np.zeros(15)])
    spread = np.array(
        [*[weights.WEIGHT_SPREAD] * size, *weights.LINE_SPREAD, *[*weights.SCALE_SPREADS, weights.SKILL_SPREAD] * 3]
    )

    def loss(point):
        intercept, slopes = unpack(point)
        log_odds = intercept[skill] + np.vecdot(features, slopes[skill]) + point[size] * is_repeat
        return (((point - mean) / spread) ** 2).sum() / 2 - log_expit(np.where(right, log_odds, -log_odds)).sum()

    fitted = weights.fit_weights(features, skill, is_repeat, np.ones(400), right.astype(float), easiness)
    for found, best in zip(fitted, unpack(minimize(loss, mean).x), strict=True):
        np.testing.assert_allclose(found, best, atol=0.01)


def test_a_question_answered_again_and_again_proves_no_mastery(model):
    skill = model.model.vocabulary.skills[0]
    same, varied = record(model, "11111111", skill, items="a" * 8), record(model, "11111111", skill)
    assert (same["verdict"], same["recent"], varied["verdict"]) == ("unsure", "R", "mastered")
    assert same["mastery"] < varied["mastery"]
    assert record(model, "111110", skill, items="abcdee")["recent"] == "RRRRW"


def test_flashcards_with_one_item_each_get_verdicts():
    answers = class_log(100)[0]
    cards = ktkit.train(answers.assign(item="card " + answers["item"]), "item-mean")
    assert record(cards, "111111", "k0", items=["card k0"] * 6)["verdict"] == "mastered"


def test_forgetting_is_fitted_to_the_log():
    rates = [
        ktkit.train(ktkit.simulate(students=300, skills=8, runs=25, half_life=life).answers, "item-mean").estimator
        for life in (3, 10_000)
    ]
    assert rates[0].forgetting > 2 * rates[1].forgetting


def test_mastery_at_a_date(run, answers, model):
    model.save("model.npz")
    ktkit.write_table(answers, "data.parquet")
    command = "predict", "data.parquet", "--model", "model.npz", "--mastery", "m.parquet"
    now, middle = ktkit.estimate_mastery(answers, model), answers["timestamp"].median()
    for state in ((), ("--state", "state.npz")):
        run(*command, "--at", "2040-01-01", *state)
        loss = now["mastery"] - pd.read_parquet("m.parquet")["mastery"]
        assert (loss[now["answers"] > 0] > 0).all() and (loss[now["answers"] == 0].abs() < 1e-12).all()
    run(*command, "--at", middle.date())
    until_then = answers[answers["timestamp"].dt.date <= middle.date()]
    assert pd.read_parquet("m.parquet")["answers"].sum() == len(until_then["skills"].explode())
    assert "cannot go back" in run(*command, "--at", middle.date(), "--state", "state.npz", status=1).stderr
    assert "not a date" in run(*command, "--at", "03/04/2025", status=2).stderr
    assert "--own-mastery" in run(*command, "--at", "2040-01-01", "--own-mastery", status=2).stderr
    assert "--mastery FILE" in run(*command[:4], "--at", "2040-01-01", status=2).stderr
    with pytest.raises(ktkit.InputError, match="with times"):
        ktkit.estimate_mastery(answers, ktkit.train(answers.drop(columns="timestamp"), "item-mean"), at="2040-01-01")


def test_a_threshold_travels_with_the_table_and_can_be_changed_later(answers, model, tmp_path):
    strict, usual = (ktkit.estimate_mastery(answers, model, mastered_at=level) for level in (0.8, 0.6))
    assert 0 < (strict["verdict"] == "mastered").sum() < (usual["verdict"] == "mastered").sum()
    ktkit.write_table(usual, tmp_path / "mastery.csv")
    for table in (usual, pd.read_csv(tmp_path / "mastery.csv")):
        pd.testing.assert_frame_equal(ktkit.guide(table, mastered_at=0.8), ktkit.guide(strict))


def test_a_model_and_a_state_of_format_1_give_their_own_reading_and_say_so(caplog):
    answers, model = ktkit.read_answers(V1 / "data.parquet"), ktkit.load_model(V1 / "model-ktnet.npz")
    table = ktkit.estimate_mastery(answers, model)
    assert "ktkit train" in caplog.text and ktkit.provenance_of(table).options["reading"] == "model"
    assert table["right"].sum() == answers.explode("skills")["correct"].sum()
    kept = ktkit.Tracer.load(V1 / "state.npz", model).mastery()
    assert set(kept["verdict"]) == {"unsure"} and kept["right"][kept["answers"] > 0].isna().all()
    assert "weakest" in set(ktkit.guide(pd.read_parquet(V1 / "mastery.parquet"), mastered_at=0.9)["advice"])
    with pytest.raises(ktkit.InputError, match="format 1"):
        ktkit.estimate_mastery(answers, model, at="2040-01-01")


def test_evaluate_scores_mastery_as_a_replay_to_each_cut_would(answers, model):
    tested, rows = answers[answers["fold"] == 0], []
    length = tested.groupby("student")["position"].transform("size")
    first = tested[~tested.duplicated(["student", "item"])].explode("skills").rename(columns={"skills": "skill"})
    for share in scoring.CUTS:
        cut, pair = (length * share).astype(int), ["student", "skill"]
        mastery = ktkit.estimate_mastery(tested[tested["position"] < cut], model).set_index(pair)["mastery"]
        seen = first[first["position"] < cut[first.index]].groupby(pair).size()
        later = first[first["position"] >= cut[first.index] + 10].groupby(pair).head(3)
        rows.append(later.join(mastery[seen[seen >= 3].index], on=pair, how="inner"))
    rows, found = pd.concat(rows), summary_of(ktkit.evaluate(answers, model).scores)["mastery"]
    assert [row["estimate"] for row in found[:3]] == list(scoring.ESTIMATES) and found[0]["answers"] == len(rows)
    assert found[0]["later_auc"] == pytest.approx(auc(rows["correct"].to_numpy(float), rows["mastery"].to_numpy()))


def test_cross_validation_fits_the_estimator_once_a_fold(run, answers, monkeypatch):
    fits, fit = [], fitting.fit_weights
    monkeypatch.setattr(fitting, "fit_weights", lambda *given: fits.append(1) or fit(*given))
    ktkit.write_table(answers, "data.parquet")
    command = "evaluate", "data.parquet", "--model", "irt", "--model", "bkt", "--test-fold", 0, "--test-fold", 1
    assert "running mean on the skill" in run(*command).stdout and len(fits) == 2
    assert "mastery" not in json.loads(run(*command, "--no-mastery", "--json").stdout) and len(fits) == 2


def test_parameters_are_written_by_skill(run):
    ktkit.write_table(class_log(100)[0], "data.parquet")
    for name in ("bkt", "irt"):
        run("train", "data.parquet", "--model", name, "--parameters", f"{name}.csv")
    assert list(pd.read_csv("bkt.csv")) == ["model", "skill", "start", "guess", "slip", "learn", "forget"]
    difficulty = pd.read_csv("irt.csv").dropna(subset="skill")["difficulty"]
    np.testing.assert_allclose(difficulty, [-1.5, 1.5, -0.5, 0], atol=0.3)
    assert "bkt or irt" in run("train", "data.parquet", "--parameters", "none.csv", status=2).stderr
