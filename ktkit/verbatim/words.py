"""Words, stems and stop words."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ktkit.errors import UsageError, import_extra

# As `split_words` gives them: "t" is the end of "isn't".
NEGATIONS = {
    "en": "no not never neither nor without cannot t cant dont doesnt didnt isnt arent wasnt werent wont",
    "fr": "ne n pas jamais aucun aucune ni sans",
    "de": "nicht nie niemals kein keine keinen keinem keiner ohne",
    "es": "no nunca ningún ninguna ni sin",
    "it": "non mai nessun nessuna senza",
    "nl": "niet nooit geen zonder",
    "pt": "não nunca nenhum nenhuma nem sem",
    "ru": "не нет ни никогда без",
}
USUAL_LANGUAGES = tuple(NEGATIONS)


def _library(name: str) -> Any:
    return import_extra(name, "verbatim", "Scoring texts")


def split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def language_code(name: str) -> str:
    """`fr` for `FR` or `fr-CA`."""
    return re.split("[-_]", name.strip().lower())[0]


class Language:
    def __init__(self, code: str) -> None:
        stemming, stop_words = _library("Stemmer"), _library("stop_words")
        try:
            self._stemmer, self._stop_words = stemming.Stemmer(code), _stop_words(code)
        except KeyError, stop_words.StopWordError:
            raise UsageError(f"There is no language '{code}'. Give --language a code such as en, fr or de.") from None
        self.negations = frozenset(NEGATIONS.get("en" if code == "english" else code, "").split())

    def stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(split_words(text))

    def content_words(self, text: str) -> list[str]:
        return [word for word in split_words(text) if word not in self._stop_words]

    def content_stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(self.content_words(text))


def _stop_words(code: str) -> frozenset[str]:
    # The other library's English list takes out words such as "help", "low" and "high".
    if code in ("en", "english"):
        return ENGLISH_STOP_WORDS
    return frozenset(split_words(" ".join(_library("stop_words").get_stop_words(code))))


def guess_language(texts: Sequence[str]) -> str:
    """The one whose stop words are commonest, or English if there are none."""
    counts = Counter(word for text in texts[:1000] for word in split_words(text) if len(word) > 1)
    return max(USUAL_LANGUAGES, key=lambda code: sum(counts[word] for word in _stop_words(code)))
