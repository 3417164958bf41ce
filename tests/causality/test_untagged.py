import ktkit


def test_answers_with_no_skill_are_in_no_pair():
    answers = ktkit.simulate(students=80, skills=4, runs=8).answers
    skills = [
        [] if position < 3 else names for position, names in zip(answers["position"], answers["skills"], strict=True)
    ]
    mined = ktkit.mine_causality(ktkit.preprocess(answers.assign(skills=skills)), min_students=10)
    assert len(mined) == 4 * 3
    assert not mined.duplicated(["source", "target"]).any()
    assert (mined["source"] != mined["target"]).all()
