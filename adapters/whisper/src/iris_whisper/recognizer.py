"""PCM to text, on faster-whisper. Every method blocks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel  # type: ignore[import-untyped]
from faster_whisper.vad import get_speech_timestamps, get_vad_model  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tqdm import tqdm  # type: ignore[import-untyped]

from iris_domain.config.hosting import SpeechConfig
from iris_domain.errors import IrisConfigError, describe_exception
from iris_network.hub import UnusableModelError
from iris_whisper.passages import passages
from iris_whisper.pcm import SAMPLE_RATE, SECOND_BYTES

PROGRESS_FROM_SECONDS = 60

_DRAFT_TOKENS_PER_SECOND = 15
_MAX_DRAFT_TOKENS = 400


class Recognizer:
    def __init__(self, folder: Path, config: SpeechConfig) -> None:
        self._config = config
        self._model = WhisperModel(str(folder), device=config.device, compute_type=config.compute_type)
        if config.language not in (None, *self._model.supported_languages):
            raise UnusableModelError(
                f"it knows only English, and speech.language is {config.language}. Name one without .en"
            )
        self._voice_detector = get_vad_model()

    def read_recording(self, pcm: bytes | bytearray, raise_if_stopped: Callable[[], None]) -> str:
        texts: list[str] = []
        language = self._config.language
        start = 0.0
        with _progress_bar(len(pcm) / SECOND_BYTES) as bar, self._failure_explained():
            for passage in passages(np.frombuffer(pcm, "<i2")):
                raise_if_stopped()
                seconds = len(passage) / SAMPLE_RATE
                # Whisper makes up words for silence, so it is given none.
                if len(speech := _speech_in(_floats(passage))):
                    raise_if_stopped()
                    segments, found = self._model.transcribe(speech, language)
                    language = found.language
                    for segment in _stoppable(segments, raise_if_stopped):
                        texts.append(segment.text)
                        bar.update(start + seconds * min(segment.end / found.duration, 1) - bar.n)
                start += seconds
                bar.update(start - bar.n)
        return _joined(texts)

    def read_utterance(self, pcm: bytes, raise_if_stopped: Callable[[], None], *, draft: bool) -> str:
        """A draft gets one short, greedy attempt. It ends in mid-word, which can send Whisper into a loop."""
        tokens = min(len(pcm) * _DRAFT_TOKENS_PER_SECOND // SECOND_BYTES, _MAX_DRAFT_TOKENS)
        effort = {"beam_size": 1, "temperature": 0.0, "max_new_tokens": tokens} if draft else {}
        with self._failure_explained():
            segments, _ = self._model.transcribe(
                _floats(np.frombuffer(pcm, "<i2")), self._config.language, without_timestamps=True, **effort
            )
            return _joined([segment.text for segment in _stoppable(segments, raise_if_stopped)])

    def voice_scores(self, pcm: bytes) -> list[float]:
        """For each 512 samples, how likely they are to be speech."""
        return [float(score) for score in self._voice_detector(_floats(np.frombuffer(pcm, "<i2"))).ravel()]

    @contextmanager
    def _failure_explained(self) -> Iterator[None]:
        """CTranslate2 looks for CUDA's libraries only when it first computes."""
        try:
            yield
        except (RuntimeError, ValueError) as error:
            on_gpu = self._model.model.device != "cpu"
            advice = "Set speech.device: cpu to do without the GPU" if on_gpu else "Check its files"
            raise IrisConfigError(
                f"The speech model '{self._config.model}' failed ({describe_exception(error)}). {advice}."
            ) from error


def _floats(samples: NDArray[np.int16]) -> NDArray[np.float32]:
    return samples.astype(np.float32) / np.float32(32768)


def _speech_in(audio: NDArray[np.float32]) -> NDArray[np.float32]:
    spans = get_speech_timestamps(audio)
    return np.concatenate([audio[span["start"] : span["end"]] for span in spans] or [audio[:0]])


def _stoppable(segments: Iterator[Any], raise_if_stopped: Callable[[], None]) -> Iterator[Any]:
    raise_if_stopped()
    for segment in segments:
        yield segment
        raise_if_stopped()


def _joined(texts: list[str]) -> str:
    """A segment brings its own leading space, in the languages that have spaces."""
    return "".join(texts).strip()


def _progress_bar(seconds: float) -> Any:
    return tqdm(
        desc="Transcribing",
        total=seconds,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        leave=False,
        disable=seconds < PROGRESS_FROM_SECONDS or not (sys.stderr and sys.stderr.isatty()),
    )
