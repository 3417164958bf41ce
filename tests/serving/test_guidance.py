import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ktkit
from ktkit.serving import guidance
from tests.support.logs import write


def mastery_of(unpractised=(), **values):
    answers = [0 if skill in unpractised else 4 for skill in values]
    return pd.DataFrame({"student": "ana", "skill": list(values), "mastery": list(values.values()), "answers": answers})


def graph_of(*edges):
    return pd.DataFrame(map(tuple, edges), columns=["source", "target"])


def listed(table, advice, needed_for=None):
    rows = table[table["advice"] == advice]
    return (rows if needed_for is None else rows[rows["needed_for"] == needed_for])["skill"].tolist()


def test_a_weak_skill_is_traced_back_until_a_mastered_prerequisite():
    mastery = mastery_of(a=0.1, b=0.9, c=0.4, d=0.5, e=0.05, f=0.59, unpractised="a")
    table = ktkit.guide(mastery, graph_of("ab", "bc", "cd", "de"), top_skills=2)
    assert listed(table, "weakest") == ["e", "c"]
    assert listed(table, "prerequisite", "e") == ["d", "c"]
    assert listed(table, "prerequisite", "c") == []
    # What holds a weak skill back comes before what is merely near to mastery.
    assert listed(table, "ready") == ["c", "f"]
    assert table["rank"].tolist() == [1, 2, 1, 2, 1, 2]


def test_without_a_graph_the_nearest_to_mastery_are_ready():
    table = ktkit.guide(mastery_of(a=0.2, b=0.5, c=0.6, d=np.nan))
    assert (listed(table, "weakest"), listed(table, "prerequisite"), listed(table, "ready")) == (
        ["a", "b"],
        [],
        ["b", "a"],
    )
    assert listed(ktkit.guide(mastery_of(a=0.2, b=0.6, c=0.7), mastered_at=0.95), "weakest") == ["a", "b", "c"]
    assert ktkit.guide(mastery_of(a=0.2), mastered_at=0.2).empty


def test_a_skill_that_is_being_failed_is_weak_however_high_its_estimate():
    mastery = mastery_of(a=0.7, b=0.7).assign(right=[0, 1], recent=["WWWW", "WWWR"], verdict="unsure")
    assert listed(ktkit.guide(mastery), "weakest") == ["a"]


def test_a_cycle_is_ready_as_a_whole_once_all_that_leads_to_it_is_mastered():
    graph = graph_of("ab", "bc", "cb", "cd")
    assert listed(ktkit.guide(mastery_of(a=0.3, b=0.2, c=0.1, d=0.5), graph), "ready") == ["a"]
    table = ktkit.guide(mastery_of(a=0.9, b=0.2, c=0.1, d=0.5), graph)
    assert listed(table, "ready") == ["b", "c"]
    assert listed(table, "prerequisite", "c") == ["b"]


def test_pairs_that_are_not_edges_and_unknown_skills_are_left_out(caplog):
    graph = graph_of("ab", "xb", "cb").assign(significant=[False, True, True])
    table = ktkit.guide(mastery_of(a=0.3, b=0.2, c=0.4), graph)
    assert listed(table, "prerequisite") == ["c"]
    assert "1 of the graph's 2 edges" in caplog.text and "'x'" in caplog.text
    assert ktkit.provenance_of(table).unknown == ["graph", "mastery"]


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_a_plain_search_of_each_student(seed, monkeypatch):
    monkeypatch.setattr(guidance, "CELLS_AT_ONCE", 200)
    rng, graph = np.random.default_rng(seed), nx.relabel_nodes(nx.gnm_random_graph(12, 18, seed, directed=True), str)
    mastery = pd.MultiIndex.from_product([list("pqrstuvwxyz"), graph], names=["student", "skill"]).to_frame(index=False)
    mastery = mastery.assign(mastery=rng.random(len(mastery)), answers=rng.integers(3, size=len(mastery)))
    table = ktkit.guide(mastery, graph_of(*graph.edges))
    cycle = {skill: group for group in nx.strongly_connected_components(graph) for skill in group}
    for student, rows in mastery.groupby("student"):
        own, low = table[table["student"] == student], rows[rows["mastery"] < 0.6].set_index("skill")
        weakest, behind = low[low["answers"] > 0].nsmallest(3, "mastery").index.tolist(), set()
        assert listed(own, "weakest") == weakest
        for weak in weakest:
            steps = nx.shortest_path_length(graph.subgraph(low.index), target=weak)
            nearest = sorted((step, low["mastery"][skill], skill) for skill, step in steps.items() if step)
            assert listed(own, "prerequisite", weak) == [skill for *_, skill in nearest[:3]]
            behind |= steps.keys() - {weak}
        ready = [skill for skill in low.index if not nx.node_boundary(graph.reverse(), cycle[skill], low.index)]
        assert (
            listed(own, "ready") == sorted(ready, key=lambda skill: (skill not in behind, -low["mastery"][skill]))[:3]
        )


@pytest.mark.parametrize(
    ("mastery", "options", "message"),
    [
        (mastery_of(a=70), {}, "not between 0 and 1"),
        (pd.concat([mastery_of(a=0.1)] * 2), {}, "repeats an earlier row"),
        (mastery_of(a=0.1), {"mastered_at": 70}, "--mastered-at"),
        (mastery_of(a=0.1), {"top_skills": 0}, "--top-skills"),
    ],
)
def test_bad_input_is_refused(mastery, options, message):
    with pytest.raises(ktkit.InputError, match=message):
        ktkit.guide(mastery, **options)


def test_predict_gives_the_same_guidance_from_a_state(run, answers):
    model = ktkit.train(answers, "bkt")
    model.save("model.npz")
    parts = {"all": answers, "early": answers[answers["position"] < 9], "late": answers[answers["position"] >= 9]}
    for name, rows in parts.items():
        ktkit.write_table(rows, f"{name}.parquet")
    graph = write(Path(), "Source;Target", "Place value;Decimals", "Times tables;Long division", name="graph.csv")
    options = "--model", "model.npz", "--graph", graph, "--mastered-at", 0.9, "--guidance"
    summary = json.loads(run("predict", "all.parquet", *options, "whole.parquet", "--json").stdout)
    assert summary["guidance"]["edges"] == 2
    for name in ("early", "late"):
        run("predict", f"{name}.parquet", *options, "fed.parquet", "--state", "state.npz")
    expected = ktkit.guide(ktkit.predict_with_mastery(answers, model)[1], ktkit.read_graph(graph), mastered_at=0.9)
    assert set(expected["advice"]) == set(guidance.ADVICE)
    for name in ("whole", "fed"):
        pd.testing.assert_frame_equal(pd.read_parquet(f"{name}.parquet"), expected, check_dtype=False)

    assert "--guidance" in run("predict", "all.parquet", "--model", "model.npz", "--graph", graph, status=2).stderr
    assert "also an input" in run("predict", "all.parquet", *options, graph, status=1).stderr


def test_a_name_is_no_formula_in_a_csv(tmp_path):
    table = ktkit.guide(mastery_of(**{"=1+1": 0.1, "@b": 0.2}), graph_of(("@b", "=1+1")))
    ktkit.write_table(table, tmp_path / "guidance.csv")
    written = pd.read_csv(tmp_path / "guidance.csv")
    assert set(written["skill"]) == {"'=1+1", "'@b"} and written["needed_for"].dropna().tolist() == ["'=1+1"]


def test_a_hand_made_count_of_right_answers_is_heeded():
    mastery = mastery_of(a=0.1, b=0.2, c=0.9, d=0.8, unpractised="d").assign(right=[4, 1, 0, 0])
    table = ktkit.guide(mastery, graph_of("ab"))
    assert (listed(table, "weakest"), listed(table, "prerequisite")) == (["b"], [])
    # No answer has shown that c or d is mastered.
    assert ktkit.guide(mastery, top_skills=4).query("advice == 'ready'")["skill"].tolist() == ["b", "a", "d", "c"]
    with pytest.raises(ktkit.InputError, match="more in 'right'"):
        ktkit.guide(mastery.assign(right=5))


def test_a_cycle_is_named(caplog):
    mastery = mastery_of(a=0.3, b=0.2, c=0.1, d=0.5)
    ktkit.guide(mastery, graph_of("ab", "bc"))
    assert not caplog.text
    ktkit.guide(mastery, graph_of("ab", "bc", "cb", "cd"))
    assert "do not wait for each other: 'b', 'c'." in caplog.text
