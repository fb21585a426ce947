"""Orders texts by how near their vectors are to a query's."""

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence

from iris_domain.cleaning import well_formed
from iris_embeddings.encoder import Encoder, Vectors
from iris_embeddings.layout import Layout

BATCH_TEXTS = 16
CACHED_VECTORS = 4096
MAX_TEXT_CHARS = 2000
"""More than the tokens that are kept can cover. It spares the tokenizer the rest."""


class Ranker:
    """For one thread at a time."""

    def __init__(self, layout: Layout, raise_if_closed: Callable[[], None]) -> None:
        self._layout = layout
        self._raise_if_closed = raise_if_closed
        self._encoder = Encoder(layout)
        self._cache: OrderedDict[str, Vectors] = OrderedDict()

    def order(self, query: str, texts: Sequence[str]) -> list[int]:
        """The texts' positions, the nearest first. Equals keep their order."""
        query, *texts = (well_formed(text[:MAX_TEXT_CHARS]) for text in (query, *texts))
        [wanted] = self._encoder.encode([self._layout.query_prefix + query])
        vectors = self._vectors_of(texts)
        literal = unknown_text_scores(query, self._encoder.unknown_spans(query), texts)
        return sorted(range(len(texts)), key=lambda at: -float(vectors[texts[at]] @ wanted) - literal[at])

    def _vectors_of(self, texts: Sequence[str]) -> dict[str, Vectors]:
        vectors = {text: self._cache[text] for text in texts if text in self._cache}
        # By length, so that a batch holds little padding.
        missing = sorted((text for text in dict.fromkeys(texts) if text not in vectors), key=len)
        for start in range(0, len(missing), BATCH_TEXTS):
            self._raise_if_closed()
            batch = missing[start : start + BATCH_TEXTS]
            encoded = self._encoder.encode([self._layout.candidate_prefix + text for text in batch])
            # Copied, since a row would keep its whole batch alive.
            vectors.update(zip(batch, (row.copy() for row in encoded), strict=True))
        for text, vector in vectors.items():
            self._cache[text] = vector
            self._cache.move_to_end(text)
        while len(self._cache) > CACHED_VECTORS:
            self._cache.popitem(last=False)
        return vectors


def unknown_text_scores(query: str, spans: Sequence[tuple[int, int]], texts: Sequence[str]) -> list[float]:
    """For each text, from 0 to the share of the query's characters that lie in or beside an unknown span.

    An English model reads most Chinese characters as one and the same token, so they are matched as text.
    """
    terms = {query[start:end] for start, end in spans}
    # Most Chinese words have two characters, and the model may know one of them.
    touched = {at for start, end in spans for at in range(max(start - 1, 0), min(end + 1, len(query)))}
    terms |= {query[at : at + 2] for at in touched if at + 1 in touched}
    scores = [0.0] * len(texts)
    for term in sorted(filter(str.isalnum, terms)):
        holders = [index for index, text in enumerate(texts) if term in text]
        for index in holders:
            scores[index] += math.log((len(texts) + 1) / len(holders))
    best = max(scores, default=0)
    return [score / best * len(touched) / len(query) for score in scores] if best else scores
