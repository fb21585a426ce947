"""Text is cleaned once, as it enters: lone surrogates are replaced and known secrets are masked."""

import json
import re
from collections.abc import Iterable
from enum import Enum
from typing import Any

from pydantic import BaseModel

# It is valid in a URL and in YAML, and no ordinary file holds it.
MASK = "(iris-masked-secret)"
# Shorter values are too likely to be ordinary words.
MIN_SECRET_CHARS = 8
_MAX_LEARNT = 256


def well_formed(text: str) -> str:
    """Join the surrogates that make pairs, and replace the others."""
    try:
        # Encoding finds them many times faster than a search does.
        if not text.isascii():
            text.encode("utf-16")
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _spellings(secret: str) -> set[str]:
    """As it looks after what is often done to a text on its way here: quoting, or a change of white space."""
    return {
        secret,
        json.dumps(secret)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
        repr(secret)[1:-1],
        # Beside a double quote, `repr` escapes single ones.
        repr(f'{secret}"')[1:-2],
        " ".join(secret.split()),
        "\n".join(secret.splitlines()),
        "\r\n".join(secret.splitlines()),
    }


class Cleaner:
    """Clean a text before you cut it: half of a secret is no longer recognised."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(secret for secret in secrets if len(secret) >= MIN_SECRET_CHARS)
        self._given, self._learnt = self.secrets, list[str]()
        self._spell()

    def learn(self, secrets: Iterable[str]) -> None:
        """Also mask these from now on, such as a token that was just issued. The oldest are forgotten."""
        met = [secret for secret in secrets if len(secret) >= MIN_SECRET_CHARS]
        self._learnt = list(dict.fromkeys([*met, *self._learnt]))[:_MAX_LEARNT]
        if not self.secrets.issuperset(met):
            self.secrets = self._given.union(self._learnt)
            self._spell()

    def _spell(self) -> None:
        spelt = {one for secret in self.secrets for one in _spellings(secret) if len(one) >= MIN_SECRET_CHARS}
        # Longest first, so that a secret that contains another is masked whole.
        self._secrets = sorted(spelt, key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return well_formed(text)

    def value(self, value: Any) -> Any:
        """A copy of a model or a JSON-like value, with every string cleaned."""
        if isinstance(value, str) and not isinstance(value, Enum):
            return self.text(value)
        if isinstance(value, BaseModel):
            return value.model_copy(update={name: self.value(item) for name, item in value})
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return (tuple if isinstance(value, tuple) else list)(map(self.value, value))
        return value

    def finds_secret(self, data: bytes) -> bool:
        return any(secret.encode(errors="replace") in data for secret in self._secrets)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the secrets are, in order."""
        present = "|".join(re.escape(secret) for secret in self._secrets if secret in text)
        return [found.span() for found in re.finditer(present, text)] if present else []

    def after_cut(self, text: str) -> str:
        """Clean text whose beginning was cut off, perhaps in the middle of a secret."""
        ends = (secret[start:] for secret in self._secrets for start in range(len(secret)))
        cut = max((len(end) for end in ends if text.startswith(end)), default=0)
        return self.text(text[cut:])

    def split_stream(self, text: str) -> tuple[str, str]:
        """Split streamed text into a clean part and an end that may be half of a secret or a pair."""
        cut = len(text) - 1 if text and "\ud800" <= text[-1] <= "\udbff" else len(text)
        for secret in self._secrets:
            start = text.find(secret[0], max(0, len(text) - len(secret) + 1), cut)
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1, cut)
            if start >= 0:
                cut = start
        if cut < len(text):
            cut = next((start for start, end in self.spans(text) if start < cut < end), cut)
        return self.text(text[:cut]), text[cut:]


NO_SECRETS = Cleaner()
