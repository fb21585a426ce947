"""Models' windows and prices, offline. Their lists are slow to load, so each answer is kept on disk."""

import json
import os
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from iris_domain.model.prices import ModelFacts, Tariff
from iris_domain.values import digest_of

# Raise it when an answer's form or meaning changes.
_FORMAT = 1


@lru_cache(maxsize=256)
def look_up(vendor: str, model: str) -> ModelFacts:
    """`vendor` is a `litellm_provider`."""
    prices, windows = (
        _file("genai_prices", "data.py"),
        _file("litellm", "model_prices_and_context_window_backup.json"),
    )
    editions = [
        (status.st_size, status.st_mtime_ns)
        for status in map(Path.stat, filter(Path.exists, (prices, windows)))
    ]
    name = digest_of(json.dumps([_FORMAT, editions, vendor, model]).encode())[:32]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    kept = cache / "iris" / "catalog" / f"{name}.json"
    # One that is missing or half written is simply made again.
    with suppress(OSError, ValueError, TypeError):
        window, most, tariffs = json.loads(kept.read_bytes())
        return ModelFacts(window, most, tuple(Tariff(*tariff) for tariff in tariffs))
    from iris_catalog.lists import read_facts

    facts = read_facts(vendor, model, windows)
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(facts))
    return facts


def _file(package: str, name: str) -> Path:
    """Found without importing the package."""
    spec = find_spec(package)
    assert spec is not None and spec.origin
    return Path(spec.origin).with_name(name)
