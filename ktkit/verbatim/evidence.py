"""For each idea that an answer should hold, the sentence that is most like it, and what the models say of the two.

Entailment is slow, so the encoder picks the sentence, and one that is nothing like the idea is not read.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from ktkit.errors import InputError
from ktkit.verbatim.base import ScoringTask
from ktkit.verbatim.entailment import VERDICTS, Reading
from ktkit.verbatim.review import prompts_of
from ktkit.verbatim.sentences import split_passages, split_sentences
from ktkit.verbatim.texts import Answers
from ktkit.verbatim.word_vectors import IdeaWords, WordVectors

# The least `closeness` + `cover` at which a sentence is read for a key idea.
WORTH_READING = 0.85
# Stands in where the prompt is not given.
USUALLY_RESTATES = 0.4
UNREAD = np.log([0.002, 0.996, 0.002])


def key_idea_evidence(answers: Answers, task: ScoringTask) -> pd.DataFrame:
    """A row for each answer and key idea, in that order. `restates` is the sentence's closeness to the prompt."""
    assert task.rubric and task.encoder
    found = _nearest(answers.typed, [task.rubric.wordings] * len(answers), split_sentences, task)
    is_read = (found["closeness"] + found["cover"] >= WORTH_READING).to_numpy()
    verdicts = np.tile(UNREAD, (len(found), 1))
    verdicts[is_read] = _read(found["sentence"][is_read], found["wording"][is_read], task).verdicts
    prompts = np.array(prompts_of(answers, task), dtype=object)[found["answer"]]
    said, asked = (task.encoder.text_vectors(list(own), task.run.jobs) for own in (found["sentence"], prompts))
    restates = np.where(prompts == "", USUALLY_RESTATES, (said * asked).sum(axis=1))
    return found.assign(restates=restates, **dict(zip(VERDICTS, verdicts.T, strict=True)))


def reference_evidence(answers: Answers, task: ScoringTask) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each answer and sentence of its reference, and the entailment model's state for each row."""
    if (is_bare := answers.reference == "").any():
        raise InputError(
            f"The text {answers.texts[is_bare][0][:60]!r} has no reference answer to be judged by. "
            "Give its question one, in the column that --reference names."
        )
    ideas = {own: [[sentence] for sentence in split_sentences(own)] for own in set(answers.reference)}
    found = _nearest(answers.typed, [ideas[own] for own in answers.reference], split_passages, task)
    verdicts, states = _read(found["sentence"], found["wording"], task)
    # A true answer that says less than the reference does not entail it, but is entailed by it.
    backward = _read(answers.reference[found["answer"]], found["sentence"], task).verdicts
    names = [*VERDICTS, *(f"backward_{name}" for name in VERDICTS)]
    found["own_cover"] = _own_cover(found, prompts_of(answers, task), task)
    return found.assign(**dict(zip(names, np.hstack([verdicts, backward]).T, strict=True))), states


def _own_cover(found: pd.DataFrame, prompts: list[str], task: ScoringTask) -> list[float]:
    """Like `cover`, but of the idea's content words that the prompt does not give away."""
    words = WordVectors(task.language, task.encoder)

    @cache
    def own_vectors(wording: str, prompt: str) -> np.ndarray:
        given, every = set(task.language.content_stems(prompt)), list(words.counts(wording))
        return words.vectors([word for word in every if given.isdisjoint(task.language.stems(word))] or every)

    rows = zip(words.bags(found["sentence"]), found["wording"], found["answer"], strict=True)
    return [(said @ own_vectors(idea, prompts[answer]).T).max(axis=0).mean() for (said, _), idea, answer in rows]


def _read(premises: Sequence[str] | np.ndarray, hypotheses: Sequence[str], task: ScoringTask) -> Reading:
    assert task.entailment
    return task.entailment.read(list(zip(premises, hypotheses, strict=True)))


def _nearest(
    texts: np.ndarray, ideas: list[list[list[str]]], split: Callable[[str], list[str]], task: ScoringTask
) -> pd.DataFrame:
    """`ideas` holds each text's, with their wordings. `closeness` is of the sentences' vectors, `cover` of words'."""
    assert task.encoder
    # Lists of stop words hold "more", "same" and "least", on which an idea may turn.
    words, sentences = WordVectors(task.language, task.encoder, keeps_stop_words=True), list(map(split, texts))
    # Texts of one question share one list of ideas.
    distinct = {id(own): own for own in ideas}
    idea_words = {key: IdeaWords(own, words) for key, own in distinct.items()}
    said = [sentence for own in sentences for sentence in own]
    every = said + [wording for own in distinct.values() for idea in own for wording in idea]
    vector = dict(zip(every, task.encoder.text_vectors(every, task.run.jobs), strict=True))
    bags, rows = words.bags(said), []
    for answer, (own, wanted) in enumerate(zip(sentences, ideas, strict=True)):
        covers = [idea_words[id(wanted)].cover(next(bags)[0]) for _ in own]
        vectors = np.array([vector[sentence] for sentence in own])
        for idea, wordings in enumerate(wanted):
            closeness = vectors @ np.array([vector[wording] for wording in wordings]).T
            cover = np.array([of_sentence[idea] for of_sentence in covers])
            best = np.unravel_index((closeness + cover).argmax(), cover.shape)
            rows.append((answer, idea, own[best[0]], wordings[best[1]], closeness[best], cover[best]))
    return pd.DataFrame(rows, columns=["answer", "idea", "sentence", "wording", "closeness", "cover"])
