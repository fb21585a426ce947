"""Texts to vectors of unit length, on ONNX Runtime."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from iris_embeddings.layout import Layout
from iris_network.hub import UnusableModelError

Vectors = NDArray[np.float32]

_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
# Each is given the vectors of one text's tokens. A factor makes no difference to a direction.
_POOLERS: dict[str, Callable[[Vectors], Any]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.mean(axis=0),
    "weightedmean": lambda tokens: np.arange(1, len(tokens) + 1) @ tokens,
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")
_ERRORS_ONLY = 3


class Encoder:
    def __init__(self, layout: Layout) -> None:
        self._pooling = layout.pooling
        self._tokenizer = Tokenizer.from_file(str(layout.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(layout.max_tokens)
        self._unknown_ids = {self._tokenizer.token_to_id(token) for token in _UNKNOWN_TOKENS}
        self._session = _open_session(layout)
        self._output = _choose_output(layout, [output.name for output in self._session.get_outputs()])
        # A graph that wants other inputs fails now, and not at the first search.
        self.encode(["A trial."])

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One batch."""
        rows = [self._tokenizer.encode(text).ids or [0] for text in texts]
        [output] = self._session.run([self._output], self._inputs(rows))
        if self._output != _POOLED_OUTPUT:
            pool = _POOLERS[self._pooling]
            output = [pool(tokens[: len(row)]) for tokens, row in zip(output, rows, strict=True)]
        vectors = np.asarray(output, dtype=np.float32)
        unit: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return unit

    def unknown_spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each piece of `text` that the vocabulary lacks."""
        tokens = self._tokenizer.encode(text)
        return [
            span for id_, span in zip(tokens.ids, tokens.offsets, strict=True) if id_ in self._unknown_ids
        ]

    def _inputs(self, rows: list[list[int]]) -> dict[str, NDArray[np.integer[Any]]]:
        ids = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        known = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        return {
            wanted.name: known[wanted.name].astype(np.int32 if wanted.type == "tensor(int32)" else np.int64)
            for wanted in self._session.get_inputs()
            if wanted.name in known
        }


def _open_session(layout: Layout) -> Any:
    # Its official builds report to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    # Threads that spin while they wait would take the processor from the agent's own work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(layout.graph, options, providers=["CPUExecutionProvider"])


def _choose_output(layout: Layout, outputs: list[str]) -> str:
    if _POOLED_OUTPUT in outputs:
        return _POOLED_OUTPUT
    output = next((name for name in _TOKEN_OUTPUTS if name in outputs), None)
    if output is None:
        raise UnusableModelError(f"it is not a sentence model, since it gives only {', '.join(outputs)}")
    if layout.further_layers:
        raise UnusableModelError(f"its ONNX file lacks its layers {', '.join(layout.further_layers)}")
    if layout.pooling not in _POOLERS:
        raise UnusableModelError(f"it pools by {layout.pooling}, and Iris only by {', '.join(_POOLERS)}")
    return output
