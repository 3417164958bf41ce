"""Why a person should read an answer."""

from functools import cache
from itertools import chain, pairwise

import numpy as np

from ktkit.verbatim.base import Judgement, ScoringTask, System
from ktkit.verbatim.sentences import split_sentences
from ktkit.verbatim.texts import Answers
from ktkit.verbatim.words import Language, split_words

REVIEW_BELOW = 0.6
# A text this many times as long as any that was learned from is like none of them.
UNUSUAL_LENGTH = 1.5
# A copy has this share of its pairs of words in the prompt. A shorter text may be the option that was chosen.
COPIED_SHARE, SHORTEST_COPY = 0.85, 5
# In prose, about half of the words are stop words.
LISTED_SHARE, SHORTEST_LIST = 0.85, 5
# A sentence speaks of an idea if it has this share of its content words.
SPOKEN_SHARE = 0.65


def review_reasons(answers: Answers, judgement: Judgement, system: System, longest: int, below: float) -> np.ndarray:
    """For each answer its reasons, or '' if there is none. `longest` is of the texts that were learned from."""
    task, lengths = system.task, np.array(list(map(len, answers.texts)))
    confidence = judgement.probabilities[np.arange(len(answers)), judgement.chosen]
    doubts = {
        "empty": lengths == 0,
        "copies the question": copies_question(answers, task),
        "a list of keywords": lists_keywords(answers, task, judgement.chosen > 0),
        **judgement.doubts,
        "unsure": confidence < below,
    }
    if not system.finds_ideas:
        doubts["contradicts an idea"] = negates_idea(answers, task) & (judgement.chosen > 0)
    if not system.learns:
        doubts["matched by words alone"] = lengths > 0
    elif not system.finds_ideas:
        doubts["unusually long"] = lengths > UNUSUAL_LENGTH * longest
    names = np.array(list(doubts))
    return np.array(["; ".join(names[row]) for row in np.column_stack(list(doubts.values()))], dtype=object)


def prompts_of(answers: Answers, task: ScoringTask) -> list[str]:
    return [own or (task.rubric and task.rubric.prompt) or "" for own in answers.prompt]


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(split_words(text)))


def copies_question(answers: Answers, task: ScoringTask) -> np.ndarray:
    """Which answers are a part of the prompt, unless that part is the reference answer too."""
    pairs_of = cache(_word_pairs)

    def is_within(text: str, source: str) -> bool:
        if not source or (words := split_words(text)) == split_words(source):
            return bool(source and words)
        own = _word_pairs(text)
        return len(own) >= SHORTEST_COPY - 1 and len(own & pairs_of(source)) >= COPIED_SHARE * len(own)

    # A column of questions often holds their wordings, and an answer is seldom a copy of an id.
    named = [question if " " in question else "" for question in answers.question]
    prompts = [prompt or question for prompt, question in zip(prompts_of(answers, task), named, strict=True)]
    rows = zip(answers.texts, prompts, answers.reference, strict=True)
    return np.array([is_within(text, prompt) and not is_within(text, right) for text, prompt, right in rows], bool)


def lists_keywords(answers: Answers, task: ScoringTask, earns_marks: np.ndarray | bool = False) -> np.ndarray:
    """Bare terms where sentences are expected. They matter if they are mostly the expected terms, or earn marks."""
    language, ideas = task.language, task.rubric.wordings if task.rubric else []

    @cache
    def expected(reference: str) -> tuple[bool, set[str], set[tuple[str, str]]]:
        right = " ".join([*chain(*ideas), reference])
        return _content_share(right, language) < LISTED_SHARE, set(language.content_stems(right)), _word_pairs(right)

    def is_list(text: str, reference: str, earns: bool) -> bool:
        if len(stems := language.content_stems(text)) < SHORTEST_LIST or _content_share(text, language) < LISTED_SHARE:
            return False
        (is_prose, terms, pairs), own = expected(reference), _word_pairs(text)
        is_in_order = 2 * len(own & pairs) >= len(own)
        return is_prose and not is_in_order and (earns or 2 * sum(stem in terms for stem in stems) >= len(stems))

    earns = np.broadcast_to(earns_marks, len(answers))
    return np.array(list(map(is_list, answers.texts, answers.reference, earns, strict=True)), dtype=bool)


def negates_idea(answers: Answers, task: ScoringTask) -> np.ndarray:
    """Which answers have most of an idea's words with a "not" among them that it lacks, or the other way round."""
    language, wordings = task.language, list(chain(*task.rubric.wordings)) if task.rubric else []

    @cache
    def ideas(reference: str) -> list[tuple[set[str], bool]]:
        every = wordings + (split_sentences(reference) if reference else [])
        skipped = set(language.stems(" ".join(language.negations)))
        return [(set(language.content_stems(own)) - skipped, is_negative(split_words(own))) for own in every]

    def is_negative(words: list[str]) -> bool:
        return not language.negations.isdisjoint(words)

    def negates(sentence: str, reference: str) -> bool:
        words, stems, verdicts = split_words(sentence), language.stems(sentence), []
        for terms, is_denial in ideas(reference):
            places = [stems.index(term) for term in terms.intersection(stems)]
            if len(places) >= max(SPOKEN_SHARE * len(terms), 2):
                differs = is_negative(words[min(places) : max(places)]) != is_denial
                verdicts.append((len(places) / len(terms), not differs))
        # Only the idea that it is most like counts.
        return bool(verdicts) and not max(verdicts)[1]

    def answer_negates(text: str, reference: str) -> bool:
        return bool(ideas(reference)) and any(negates(sentence, reference) for sentence in split_sentences(text))

    return np.array(list(map(answer_negates, answers.typed, answers.reference, strict=True)), dtype=bool)


def _content_share(text: str, language: Language) -> float:
    return len(language.content_words(text)) / max(len(split_words(text)), 1)
