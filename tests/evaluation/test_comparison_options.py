"""Seeds, corrected differences, horizons, groups, and a later export."""

import numpy as np
import pandas as pd
import pytest

import ktkit
from ktkit.evaluation.comparison import _simultaneous
from ktkit.evaluation.held_out import predict_held_out
from ktkit.evaluation.rendering import as_text
from ktkit.evaluation.resampling import seed_shifts, with_interval
from ktkit.pipeline.prediction import probabilities_for
from tests.support.models import train_small


class Lucky(ktkit.Model):
    """Item means, with noise whose size depends on the seed."""

    def fit(self, training, validation, inputs):
        counts, right = (
            np.bincount(training.item, own, self.vocabulary.item_codes) for own in (None, training.outcome)
        )
        noise = np.random.default_rng(self.run.seed).normal(0, 0.1 * self.run.seed, len(counts))
        self.learned = {"rate": ((right + 1) / (counts + 2) + noise).clip(0.01, 0.99)}

    def predict(self, batch, state):
        return self.learned["rate"][batch.item], state


def evaluate(answers, models, **options):
    return ktkit.evaluate(answers, models, with_mastery=False, **options)


def test_repeats_are_the_mean_of_single_seeds_and_widen_the_interval(answers):
    single = [evaluate(answers, Lucky, test_folds=[0], seed=seed) for seed in (0, 1, 2)]
    scores, comparison, slices = evaluate(answers, Lucky, test_folds=[0], repeats=3)
    aucs = [own.scores["auc"].iloc[0] for own in single]
    assert scores[["seeds", "auc", "auc_seed_sd"]].iloc[0].tolist() == pytest.approx(
        [3, np.mean(aucs), np.std(aucs, ddof=1)]
    )
    np.testing.assert_allclose(slices["log_loss"], np.mean([own.slices["log_loss"] for own in single], axis=0))
    widths = [table.set_index("model").eval("auc_high - auc_low")["Lucky"] for table in (single[1][1], comparison)]
    assert widths[1] > 1.5 * widths[0]


def test_intervals_over_seeds_cover_the_mean_of_all_seeds():
    rng = np.random.default_rng(0)
    covered = []
    for aucs in rng.normal(size=(600, 2, 2)):
        _, low, high = with_interval(aucs.mean() + seed_shifts(aucs.std(axis=1, ddof=1), 2, rng).mean(axis=0))
        covered.append(low < 0 < high)
    assert 0.92 < np.mean(covered) < 0.98


def test_corrected_differences_are_seldom_wrong_anywhere():
    rng = np.random.default_rng(0)
    any_wrong = []
    for _ in range(300):
        observed = rng.normal(size=(10, 1))
        _, low, high, p_value = _simultaneous(observed + np.pad(rng.normal(size=(10, 1000)), ((0, 0), (1, 0)))).T
        assert ((low > 0) | (high < 0))[p_value < 0.045].all()
        any_wrong.append(((low > 0) | (high < 0)).any())
    assert 0.02 < np.mean(any_wrong) < 0.09


def test_against(answers, run):
    ktkit.write_table(answers, "data.parquet")
    models = ["--model", "irt", "--model", "bkt", "--no-mastery", "--jobs", 1]
    output = run("evaluate", "data.parquet", *models, "--against", "item-mean", "--comparison", "means.parquet").output
    assert "From item-mean" in output
    table = pd.read_parquet("means.parquet").set_index("model")
    np.testing.assert_allclose(table["difference"], table["auc"] - table.loc["item-mean", "auc"], atol=1e-12)
    assert table.loc["irt", "p_value"] < 0.01
    assert np.isnan(table.loc["item-mean", "p_value"])
    assert "irt, bkt, item-mean" in run("evaluate", "data.parquet", *models, "--against", "dkt", status=2).output


@pytest.mark.parametrize("name", ["bkt", "ktnet"])
@pytest.mark.parametrize("in_groups", [False, True])
def test_a_horizon_is_as_if_the_outcomes_between_were_blank(answers, name, in_groups):
    model, horizon = train_small(answers, name), 4
    few = answers[answers["student"].isin(answers["student"].unique()[:3])].reset_index(drop=True)
    if in_groups:
        few["group"] = (few["position"] // 6).astype("str")
    ahead = probabilities_for(few, model, horizon)
    for position in (2, 4, 9, 17, 25):
        between = few["position"].between(position - horizon + 1, position)
        expected = probabilities_for(few.assign(correct=few["correct"].mask(between)), model)
        np.testing.assert_allclose(*(own[few["position"] == position] for own in (ahead, expected)), atol=1e-5)


def test_a_horizon_reaches_named_models_and_is_refused_where_it_cannot_hold(answers, tmp_path):
    near, far = (predict_held_out(answers, "bkt", test_folds=[0], horizon=k, cache=tmp_path) for k in (1, 10))
    assert far.scores["auc"].iloc[0] < near.scores["auc"].iloc[0] - 0.02
    outside = {"other": ktkit.predict(answers, train_small(answers, "irt"))}
    with pytest.raises(ktkit.UsageError, match="cannot hide them"):
        evaluate(answers, (), predictions=outside, horizon=2)


def test_groups_show_who_is_misjudged(answers, run):
    strength = answers.groupby("student")["correct"].transform("mean")
    ktkit.write_table(answers.assign(set=np.where(strength > strength.median(), "top", "=bottom")), "data.parquet")
    options = ["data.parquet", "--model", "item-mean", "--no-mastery"]
    assert "By set" in run("evaluate", *options, "--by", "set", "--slices", "slices.parquet").output
    groups = pd.read_parquet("slices.parquet").dropna(subset="group").set_index("group")
    assert groups["students"].sum() == 60
    assert groups.loc["top", "bias_high"] < 0 < groups.loc["=bottom", "bias_low"]
    assert groups.eval("auc_low < auc < auc_high").all()
    assert "--keep class" in run("evaluate", *options, "--by", "class", status=1).output


@pytest.fixture(scope="module")
def months(answers):
    timed = answers.assign(timestamp=pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(answers["position"], "D"))
    is_early = timed["position"] < 30
    return timed, timed[is_early], timed[~is_early].assign(position=lambda late: late["position"] - 30)


def test_the_next_export_is_scored_where_times_show_that_it_is_new(months):
    whole, early, late = months
    model = ktkit.train(early, "bkt")
    assert (
        evaluate(late, model).scores.query("model == 'bkt'")["answers"].sum() == len(late) - late["student"].nunique()
    )
    overlapping = whole[whole["position"] >= 20]
    assert ktkit.provenance_of(evaluate(overlapping, model).scores).summary["answers"] == len(late)
    with pytest.raises(ktkit.InputError, match="was fitted on all"):
        evaluate(late.drop(columns="timestamp"), model)


def test_a_later_export_is_new_to_the_report_and_the_audit_too(months, tmp_path):
    _, early, late = months
    model = ktkit.train(early, "irt")
    assert ktkit.audit(late, model).set_index("check")["result"]["overlap"] == "passed"
    ktkit.write_report([late, model], tmp_path / "report.html", figures=tmp_path)
    assert "answers: held out" in (tmp_path / "calibration.svg").read_text("utf-8")


def test_models_that_learn_from_the_later_export_are_marked_and_its_new_items_are_unseen(months):
    whole, early, late = months
    is_new = late["position"] % 2 == 1
    model = ktkit.train(early, "irt")
    _, comparison, slices = evaluate(late.assign(item=late["item"].mask(is_new, "new")), [model, "elo"])
    assert comparison.set_index("model")["provenance"].to_dict() == {
        "irt": "known",
        "elo": "fitted on this period",
        "item-mean": "fitted on this period",
    }
    unseen = is_new | ~late["item"].isin(early["item"]) & (late["position"] > 0)
    assert set(slices.query("slice == 'unseen items'")["answers"]) == {unseen.sum()}
    assert set(evaluate(whole, [model, "elo"], test_after="2025-01-31").comparison["provenance"]) == {"known"}


class Peeking(ktkit.Model):
    def fit(self, training, validation, inputs):
        return {}

    def predict(self, batch, state):
        return 0.5 + 0.01 * batch.correct.clip(0), state


def test_an_own_model_that_leaks_is_marked_in_the_table(answers, tmp_path, caplog):
    models = {"named": Peeking, "trained": ktkit.train(answers, Peeking, test_fold=0), "honest": Lucky}
    for _ in ("fitted", "kept"):
        comparison = evaluate(answers, models, test_folds=[0], cache=tmp_path).comparison
        assert set(as_text(comparison)["Model"]) == {"named (leaks)", "trained (leaks)", "honest", "item-mean"}
    assert "named leaks" in caplog.text


def test_an_input_that_was_fitted_later_holds_the_time_back(months):
    whole, early, late = months
    model = train_small(
        early, "tlpkt-pinn", test_fold=None, settings={"epochs": 1}, ability=ktkit.estimate_ability(whole)[0]
    )
    with pytest.raises(ktkit.InputError, match="was fitted on all"):
        evaluate(late, model)


def test_with_a_state_it_is_scored_as_the_whole_log_is(months, tmp_path):
    whole, early, late = months
    model = ktkit.train(early, "bkt")
    with ktkit.Tracer.open(path := tmp_path / "state.npz", model) as tracer:
        tracer.feed(early)
    stored = path.read_bytes()
    scores = [evaluate(late, model, state=path).scores, evaluate(whole, model).scores]
    pd.testing.assert_frame_equal(*(own.query("model == 'bkt'")[["answers", "auc", "log_loss"]] for own in scores))
    assert path.read_bytes() == stored
    with pytest.raises(ktkit.UsageError, match="belongs to one model"):
        evaluate(late, [model, "irt"], state=path)
