"""Matching text by its words, in any script."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

# Chinese, Japanese, Korean and Thai, where spaces don't mark words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
# Compiled at its first use, since that takes milliseconds.
_WORD = rf"([{_UNSPACED}]+)|(?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+"
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
# Accents, and the vowel points of Hebrew and Arabic. Other scripts' marks make other letters, as in й.
_ACCENT = re.compile(
    "(?!(?<=[иИ])\u0306)[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]"
)
# Unicode doesn't take these apart.
_STROKED = str.maketrans(
    dict(zip("øØłŁđĐħĦı", "oOlLdDhHi", strict=True)) | {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
)


def plain_letters(text: str) -> str:
    """Without accents, and in the usual width."""
    if text.isascii():
        return text
    return unicodedata.normalize(
        "NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_STROKED)
    )


def words_of(text: str) -> list[str]:
    """In lower case and `plain_letters`. A run of unspaced characters gives each of its pairs."""
    words: list[str] = []
    for found in re.finditer(_WORD, _CAMEL_HUMP.sub(" ", plain_letters(text)).casefold()):
        run = found[1]
        words += [run[at : at + 2] for at in range(max(len(run) - 1, 1))] if run else [found[0]]
    return words


def run_ends(text: str) -> list[str]:
    """The last character of each unspaced run, which begins no pair."""
    return [found[1][-1] for found in re.finditer(_WORD, plain_letters(text)) if found[1]]


class WordIndex:
    """BM25 over a fixed set of short texts."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._counts = {key: Counter(map(_singular, words_of(text))) for key, text in texts.items()}
        self._texts_with = Counter(word for counts in self._counts.values() for word in counts)
        self._usual_length = sum(counts.total() for counts in self._counts.values()) / (len(texts) or 1) or 1

    def rank(self, query: str, limit: int) -> list[str]:
        words = set(map(_singular, words_of(query)))
        scores = {key: self._score(counts, words) for key, counts in self._counts.items()}
        return sorted((key for key in scores if scores[key]), key=lambda key: -scores[key])[:limit]

    def _score(self, counts: Counter[str], words: set[str]) -> float:
        damping = 1.2 * (0.25 + 0.75 * counts.total() / self._usual_length)
        return sum(
            math.log1p(len(self._counts) / self._texts_with[word]) * counts[word] / (counts[word] + damping)
            for word in sorted(words & counts.keys())
        )


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word
