"""A sentence model's files, as sentence-transformers lays them out, and what they say about its use."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from iris_network.hub import UnusableModelError

MAX_TOKENS = 256
"""Attention's cost grows with the square of this, and a text's subject shows at its start."""

TOKENIZER = "tokenizer.json"
GRAPHS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_MODULES = "modules.json"
_LENGTHS = {"sentence_bert_config.json": "max_seq_length", "tokenizer_config.json": "model_max_length"}
_PROMPTS = "config_sentence_transformers.json"
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")


class Layout(NamedTuple):
    graph: Path
    tokenizer: Path
    pooling: str
    further_layers: tuple[str, ...]
    """What follows the pooling, such as `Dense`."""
    max_tokens: int
    query_prefix: str
    candidate_prefix: str


def needed_files(exists: Callable[[str], bool]) -> list[str]:
    """The graph is last, so a download that has it is complete."""
    graph = next(filter(exists, GRAPHS), None)
    if graph is None:
        raise UnusableModelError(f"it has no {' or '.join(GRAPHS)}. Name a sentence model in ONNX form")
    if not exists(TOKENIZER):
        raise UnusableModelError(f"it has no {TOKENIZER}")
    return [*filter(exists, (_POOLING, _MODULES, *_LENGTHS, _PROMPTS, f"{graph}_data")), TOKENIZER, graph]


def read_layout(folder: Path) -> Layout:
    *_, tokenizer, graph = needed_files(lambda name: (folder / name).is_file())
    lengths = [_read(folder, name, {}).get(key) for name, key in _LENGTHS.items()]
    modules = [str(module["type"]).rpartition(".")[2] for module in _read(folder, _MODULES, [])]
    prompts = _read(folder, _PROMPTS, {}).get("prompts") or {}
    return Layout(
        graph=folder / graph,
        tokenizer=folder / tokenizer,
        pooling=_pooling(_read(folder, _POOLING, {})),
        further_layers=tuple(module for module in modules if module not in _PLAIN_MODULES),
        max_tokens=min([MAX_TOKENS, *(length for length in lengths if type(length) is int and length > 0)]),
        query_prefix=prompts.get("query") or "",
        candidate_prefix=prompts.get("document") or prompts.get("passage") or "",
    )


def _pooling(settings: dict[str, Any]) -> str:
    """Exports for Transformers.js don't say, and most sentence models take the mean."""
    named = settings.get("pooling_mode") or [m for flag, m in _POOLING_FLAGS.items() if settings.get(flag)]
    return (named if isinstance(named, str) else "+".join(named)) or "mean"


def _read(folder: Path, name: str, absent: dict[str, Any] | list[Any]) -> Any:
    try:
        value = json.loads((folder / name).read_bytes())
    except FileNotFoundError:
        return absent
    except ValueError:
        value = None
    if type(value) is not type(absent):
        raise UnusableModelError(f"its {name} is damaged")
    return value
