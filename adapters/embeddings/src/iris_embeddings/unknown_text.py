"""Text that a model's vocabulary lacks is matched by its characters.

An English model reads most Chinese characters as one and the same token. Alone, it would rank Chinese
worse than matching words does.
"""

import math
from collections.abc import Sequence


def unknown_text_scores(query: str, spans: Sequence[tuple[int, int]], texts: Sequence[str]) -> list[float]:
    """For each text, from 0 to the share of the query's characters that lie in or beside an unknown span."""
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
