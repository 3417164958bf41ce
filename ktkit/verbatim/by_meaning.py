"""The default scorer with few labels or none: it looks for each idea of the rubric, or of the reference answer."""

from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from scipy.special import expit, log_softmax, logit
from scipy.stats import betabinom
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from ktkit.errors import InputError
from ktkit.settings import Settings
from ktkit.verbatim.base import Arrays, Judgement, ScoringTask, System
from ktkit.verbatim.evidence import key_idea_evidence, reference_evidence
from ktkit.verbatim.refinement import Features, Refinement
from ktkit.verbatim.review import copies_question, lists_keywords, prompts_of
from ktkit.verbatim.rubric_only import levels_by_count
from ktkit.verbatim.sentences import split_sentences
from ktkit.verbatim.texts import Answers, Labelled

# Of the log-odds that an idea is held. They were fitted by maximum likelihood to the marks of training texts: 400 of
# ASAP-SAS for key ideas and the expert, and 810 of SciEntsBank for references.
KEY_IDEA_WEIGHTS = {
    "constant": -5.73,
    "cover": 8.79,
    "entailment": 3.52,
    "contradiction": -0.78,
    "is_taken": -0.7,
    "restates": -3.78,
}
EXPERT_WEIGHT = 0.54
REFERENCE_WEIGHTS = {
    "constant": -1.72,
    "cover": 2.84,
    "own_cover": 2.67,
    "entailment_odds": 0.13,
    "contradiction": -1.23,
    "backward_entailment_odds": 0.06,
    "backward_contradiction": -1.1,
}
# How fast the chance falls that a rater strays from the count of ideas, as a share of the scale.
RATER_SPREAD = 0.12
# How closely the marks of one answer gather about its share of the ideas.
CONCENTRATION = 4
# The chance of an idea at which it is shown as found, or as perhaps found, and the most that a mere mention gets.
FOUND, PERHAPS, MENTIONED = 0.6, 0.35, 0.02
# An idea whose chance of being entailed is under this was found for its words.
NOT_ENTAILED = 0.1
SURE_CONTRADICTION, ALIKE, FAIRLY_ALIKE, OFF_TOPIC = 0.9, 0.78, 0.65, 0.2
# How far labels may move a level through an answer's measures, its vector, and its words.
KEY_IDEA_SCALES, REFERENCE_SCALES = (0.4, 2.5, 2.5), (1.0, 4.0, 2.0)


class Description(NamedTuple):
    features: Features
    evidence: pd.DataFrame
    """With the chance that each idea is `held`."""
    topic: np.ndarray
    """How close each answer is to its prompt or to any idea."""


class ByMeaning(System[Settings]):
    least_labels, finds_ideas = 0, True

    def __init__(self, task: ScoringTask, settings: Settings) -> None:
        super().__init__(task, settings)
        self.refinement = Refinement(len(task.levels))

    def fit(self, labelled: Labelled) -> None:
        self.refinement.fit(describe(labelled, self.task).features, labelled.level)

    def judge(self, answers: Answers) -> Judgement:
        features, evidence, topic = describe(answers, self.task)
        probabilities = self.refinement.probabilities(features)
        either_way = np.exp(evidence.filter(like="entailment").max(axis=1))
        by_words = (evidence["held"] >= FOUND) & (either_way < NOT_ENTAILED)
        doubts = {
            "contradicts an idea": evidence.groupby("answer")["may_be_denied"].any().to_numpy(),
            "off the subject": topic < OFF_TOPIC,
            "matched by words alone": by_words.groupby(evidence["answer"]).any().to_numpy(),
        }
        chosen = self.refinement.choose(features, probabilities)
        return Judgement(probabilities, chosen, _notes(evidence, self.task), doubts)

    def state_dict(self) -> Arrays:
        return self.refinement.state_dict()

    def load_state_dict(self, arrays: Arrays) -> None:
        self.refinement.load_state_dict(arrays)


def describe(answers: Answers, task: ScoringTask) -> Description:
    """All that can be said of the answers without labels."""
    assert task.encoder
    has_key_ideas = bool(task.rubric and task.rubric.key_ideas)
    if has_key_ideas and len(set(answers.reference) - {""}) > 1:
        raise InputError(
            "A rubric's key ideas belong to one question, and these texts have several reference answers. "
            "Remove `key_ideas` to judge by the references, or give --reference '' to judge by the rubric."
        )
    evidence, states = (key_idea_evidence(answers, task), None) if has_key_ideas else reference_evidence(answers, task)
    signs, weights = idea_signs(evidence), KEY_IDEA_WEIGHTS if has_key_ideas else REFERENCE_WEIGHTS
    # The entailment model also calls it a contradiction when a sentence is about something else.
    likeness = signs[["cover", "closeness"]].max(axis=1).where(signs["contradiction"] > SURE_CONTRADICTION, 0)
    is_denied = likeness > ALIKE
    evidence["may_be_denied"] = is_denied | (likeness > FAIRLY_ALIKE) & (signs["is_taken"] == 0)
    # These have an idea's words and not the idea. They are too rare in marked texts for the weights to know them.
    is_hollow = (copies_question(answers, task) | lists_keywords(answers, task))[evidence["answer"]]
    held = expit(signs[list(weights)] @ pd.Series(weights))
    evidence["held"] = held.mask(is_hollow | is_denied, held.clip(upper=MENTIONED))
    by_answer, vectors = evidence.groupby("answer"), _answer_vectors(answers, task)
    prompts = prompts_of(answers, task)
    to_prompt = (vectors * task.encoder.text_vectors(prompts, task.run.jobs)).sum(axis=1) * np.array(prompts, bool)
    length = np.log([len(text.split()) + 1 for text in answers.texts])
    if states is None:
        held = evidence["held"].to_numpy().reshape(len(answers), -1)
        prior, measures = _by_key_ideas(held, answers, task), [held - 0.5, length - 3.5]
        vectors = _without_topic(vectors, task)
    else:
        prior = _by_share(by_answer["held"].mean().to_numpy(), len(task.levels))
        expected = np.log([len(text.split()) + 1 for text in answers.reference])
        means = signs.drop(columns=["constant", "is_taken"]).groupby(evidence["answer"]).mean()
        means[means.filter(like="_odds").columns] /= 3
        measures = [means.to_numpy(), length - 2.5, expected - 2.5, _own_words_used(answers, task)]
        vectors = normalize(pd.DataFrame(states).groupby(evidence["answer"]).mean())
    of_measures, of_vectors, of_words = KEY_IDEA_SCALES if has_key_ideas else REFERENCE_SCALES
    features = Features(
        prior,
        of_measures * np.column_stack([np.ones(len(answers)), *measures]),
        hstack([csr_array(of_vectors * vectors), of_words * _words(answers, task)], format="csr"),
    )
    return Description(features, evidence, np.maximum(by_answer["closeness"].max().to_numpy(), to_prompt))


def idea_signs(evidence: pd.DataFrame) -> pd.DataFrame:
    """The numbers from which an idea's chance is told. A sentence `is_taken` if it is more like another idea."""
    likeness = evidence["closeness"] + evidence["cover"]
    is_taken = likeness < likeness.groupby([evidence["answer"], evidence["sentence"]]).transform("max")
    chances = np.exp(evidence.filter(regex="entailment|contradiction"))
    odds = logit(chances.filter(like="entailment").clip(0.001, 0.999)).add_suffix("_odds")
    return (
        evidence.filter(["closeness", "cover", "own_cover", "restates"])
        .assign(constant=1.0, is_taken=is_taken * 1.0)
        .join([chances, odds])
    )


def _own_words_used(answers: Answers, task: ScoringTask) -> list[float]:
    """Of the reference's words that the prompt does not give away, the share that each answer has."""
    stems, shares = cache(lambda text: set(task.language.content_stems(text))), []
    for text, prompt, reference in zip(answers.texts, answers.prompt, answers.reference, strict=True):
        own = stems(reference) - stems(prompt) or stems(reference)
        shares.append(len(own & stems(text)) / max(len(own), 1))
    return shares


def _by_key_ideas(held: np.ndarray, answers: Answers, task: ScoringTask) -> np.ndarray:
    """The count of ideas, joined with the paper's expert. Unless every level says, the top one takes all the ideas."""
    assert task.rubric and task.expert
    needed = [level.ideas for level in task.rubric.levels if level.ideas is not None]
    if len(needed) < len(task.levels):
        counted = np.exp(_by_share(held.mean(axis=1), len(task.levels)))
    else:
        counted = levels_by_count(held, needed) @ _blur(len(task.levels))
    expert = task.expert.opinion(answers.texts.tolist()).levels
    return log_softmax(np.log(counted) + EXPERT_WEIGHT * expert, axis=1)


def _by_share(share: np.ndarray, levels: int) -> np.ndarray:
    """Log probabilities of levels whose mean lies at this share of the scale."""
    share = share.clip(0.01, 0.99)[:, None]
    return betabinom.logpmf(np.arange(levels), levels - 1, CONCENTRATION * share, CONCENTRATION * (1 - share))


def _blur(levels: int) -> np.ndarray:
    """The chance that a rater gives each level, for an answer that deserves each."""
    places = np.linspace(0, 1, levels)
    return normalize(np.exp(-abs(places[:, None] - places) / RATER_SPREAD), "l1")


def _answer_vectors(answers: Answers, task: ScoringTask) -> np.ndarray:
    assert task.encoder
    sentences = pd.Series(list(map(split_sentences, answers.typed))).explode()
    vectors = task.encoder.text_vectors(sentences.tolist(), task.run.jobs)
    return normalize(pd.DataFrame(vectors).groupby(sentences.index).sum().to_numpy())


def _without_topic(vectors: np.ndarray, task: ScoringTask) -> np.ndarray:
    """All answers to a question point towards its topic. Left in, that lets a few labels shift every answer's level."""
    assert task.rubric and task.encoder
    said = [*chain(*task.rubric.wordings), *filter(None, [task.rubric.prompt])]
    topic = normalize(task.encoder.text_vectors(said, task.run.jobs).mean(axis=0, keepdims=True))
    return vectors - vectors @ topic.T @ topic


def _words(answers: Answers, task: ScoringTask) -> csr_array:
    """Stems and pairs of them. What one is worth is learned for each question apart."""

    def terms(text: str, question: str) -> set[str]:
        stems = task.language.stems(text)
        return {f"{question}\t{term}" for term in ("", *stems, *map(" ".join, pairwise(stems)))}

    every = map(terms, answers.texts, answers.question, strict=True)
    return csr_array(normalize(FeatureHasher(2**20, input_type="string").transform(every)))


def _notes(evidence: pd.DataFrame, task: ScoringTask) -> dict[str, list[str]]:
    """A line for each idea. One that is missing goes by its first wording."""
    found, missing = ([list[str]() for _ in range(evidence["answer"].max() + 1)] for _ in range(2))
    ideas = task.rubric.wordings if task.rubric else []
    for row in evidence.itertuples():
        if row.held >= PERHAPS:
            doubt = "" if row.held >= FOUND and np.exp(row.entailment) >= NOT_ENTAILED else " (perhaps)"
            found[row.answer].append(f"{row.wording.rstrip('.')}{doubt}: “{row.sentence}”")
        else:
            missing[row.answer].append(ideas[row.idea][0] if ideas else row.wording)
    return {"ideas_found": list(map("\n".join, found)), "ideas_missing": list(map("\n".join, missing))}
