"""Words, stems and stop words."""

import re
from collections import Counter
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from Stemmer import Stemmer
from stop_words import StopWordError, get_stop_words

from ktkit.errors import UsageError

USUAL_LANGUAGES = ("en", "fr", "de", "es", "it", "nl", "pt", "ru")


def split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


class Language:
    def __init__(self, code: str) -> None:
        try:
            self._stemmer, self._stop_words = Stemmer(code), _stop_words(code)
        except (KeyError, StopWordError):
            raise UsageError(f"There is no language '{code}'. Give --language a code such as en, fr or de.") from None

    def stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(split_words(text))

    def content_words(self, text: str) -> list[str]:
        return [word for word in split_words(text) if word not in self._stop_words]

    def content_stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(self.content_words(text))


def _stop_words(code: str) -> frozenset[str]:
    # The other library's English list takes out words such as "help", "low" and "high".
    return ENGLISH_STOP_WORDS if code in ("en", "english") else frozenset(split_words(" ".join(get_stop_words(code))))


def guess_language(texts: Sequence[str]) -> str:
    """The one whose stop words are commonest, or English if there are none."""
    counts = Counter(word for text in texts[:1000] for word in split_words(text) if len(word) > 1)
    return max(USUAL_LANGUAGES, key=lambda code: sum(counts[word] for word in _stop_words(code)))
