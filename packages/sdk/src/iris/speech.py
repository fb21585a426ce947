"""Speech recognition, for a host to wire to a runner."""

import os
from contextlib import AsyncExitStack
from functools import partial
from typing import Protocol, cast

from iris._assembly import adapters
from iris._assembly.open_ports import Adapters, Choice
from iris._loading.paths import absolute
from iris_domain.config.hosting import SpeechConfig
from iris_domain.config.source import KeyLines
from iris_domain.errors import IrisConfigError
from iris_domain.ports.speech import ASR, TranscriptionEvent

__all__ = ["ASR", "SpeechClient", "TranscriptionEvent", "create_speech_client"]


class SpeechClient(ASR, Protocol):
    async def aprepare(self) -> None:
        """Download and load the model now, and not at the first use."""
        ...

    async def aclose(self) -> None: ...


def create_speech_client(config: SpeechConfig, *, base: str | os.PathLike[str] = ".") -> SpeechClient:
    """A model's folder is relative to `base`. The client is yours to close."""
    if not config.enabled:
        raise IrisConfigError("Speech is off. Set speech.enabled: true.")
    # Nothing closes this stack: the caller closes the client.
    built, folder = Adapters(AsyncExitStack()), absolute(base)
    client = built.build(
        Choice("asr", config, KeyLines(), folder, folder), partial(adapters.asr, config, folder)
    )
    if built.origin_of(client).built_in:
        adapters.require_speech()
    return cast(SpeechClient, client)
