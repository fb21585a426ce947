"""Orders texts by how near their vectors are to a query's."""

from collections import OrderedDict
from collections.abc import Callable, Sequence

from iris_domain.cleaning import well_formed
from iris_embeddings.encoder import Encoder, Vectors
from iris_embeddings.layout import Layout
from iris_embeddings.unknown_text import unknown_text_scores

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
