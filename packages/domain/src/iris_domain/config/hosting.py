"""The keys that a host application acts on."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from iris_domain.config.fields import ADDED_LATER, Options, PositiveCount, Section, Text, adapter_for


class TraceExporter(StrEnum):
    OTLP = "otlp"


class SpeechAdapter(StrEnum):
    FASTER_WHISPER = "faster_whisper"


class ObservabilityConfig(Section):
    """What is traced. The process configuration says where traces go."""

    enabled: bool = False
    capture_content: bool = False
    max_content_chars: PositiveCount = 65_536
    exporter: Annotated[TraceExporter | str, adapter_for("exporter", TraceExporter), ADDED_LATER] = (
        TraceExporter.OTLP
    )
    options: Options = Field(default_factory=dict)


class SpeechConfig(Section):
    """Speech recognition, for a host that takes audio."""

    enabled: bool = False
    adapter: Annotated[SpeechAdapter | str, adapter_for("asr", SpeechAdapter)] = SpeechAdapter.FASTER_WHISPER
    model: Text = "base"
    language: Text | None = None
    device: Text = "auto"
    compute_type: Text = "auto"
    options: Options = Field(default_factory=dict)
