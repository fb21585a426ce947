"""Any ordinary audio file to PCM, through PyAV."""

from collections.abc import Callable, Iterator
from itertools import accumulate, chain, groupby
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from iris_whisper.pcm import SAMPLE_RATE, SECOND_BYTES
from iris_whisper.sources import UnusableAudioError

MAX_SECONDS = 2 * 3600
MAX_DAMAGED_SHARE = 0.1
"""Of the packets. A recording that was cut off often ends in a broken one, and is still worth reading."""
# How much more energy the channels' difference must have than their sum. Wide stereo has about the same.
_CANCELLED = 4

# Some of FFmpeg's other formats are playlists, which would have it open further files and URLs.
_ONE_FILE_ONLY = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,tta,voc,w64,wav,wv",
    "protocol_whitelist": "none",
}


def decode(file: BinaryIO, raise_if_stopped: Callable[[], None]) -> bytearray:
    """The first audio track. Raises `UnusableAudioError`."""
    try:
        with _open(file) as container:
            _check_packed_duration(container, raise_if_stopped)
        pcm = bytearray()
        with _open(file) as container:
            for second in _resampled(_frames(container, raise_if_stopped)):
                pcm += _mono(second)
                # A header may understate the length, and a small file can unpack to a huge one.
                _check_duration(len(pcm) / SECOND_BYTES)
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnusableAudioError(f"it is damaged, or is not an audio file ({cause})") from error
    if not pcm:
        raise UnusableAudioError("its audio track is empty")
    return pcm


def _open(file: BinaryIO) -> InputContainer:
    file.seek(0)
    container = av.open(file, "r", container_options=dict(_ONE_FILE_ONLY), metadata_errors="ignore")
    if not container.streams.audio:
        container.close()
        raise UnusableAudioError("it has no audio track")
    return container


def _check_packed_duration(container: InputContainer, raise_if_stopped: Callable[[], None]) -> None:
    """A stated length may be a guess from the bit rate, so the packets confirm it, with no decoding."""
    if container.duration and container.duration / av.time_base <= MAX_SECONDS:
        return
    track = container.streams.audio[0]
    tick = float(track.time_base or 0)
    for ticks in accumulate(packet.duration or 0 for packet in container.demux(track)):
        raise_if_stopped()
        _check_duration(ticks * tick)


def _check_duration(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise UnusableAudioError(f"its length is over the limit of {MAX_SECONDS // 60} minutes. Split it")


def _frames(container: InputContainer, raise_if_stopped: Callable[[], None]) -> Iterator[av.AudioFrame]:
    packets = damaged = 0
    for packet in container.demux(container.streams.audio[0]):
        raise_if_stopped()
        packets += bool(packet.size)
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            damaged += 1
    if damaged > packets * MAX_DAMAGED_SHARE:
        raise UnusableAudioError(f"it is damaged ({damaged} of its {packets} packets can't be decoded)")


def _resampled(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    # Files that were joined can change their form midway, and a resampler takes only one.
    for (_, layout, _), alike in groupby(frames, lambda frame: (frame.format.name, frame.layout, frame.rate)):
        channels = "mono" if layout.nb_channels == 1 else "stereo"
        resampler = av.AudioResampler("s16p", channels, SAMPLE_RATE, frame_size=SAMPLE_RATE)
        for frame in chain(alike, [None]):
            yield from resampler.resample(frame)


def _mono(frame: av.AudioFrame) -> bytes:
    """The mean of the channels. One that is wired the wrong way round is turned over first."""
    channels = frame.to_ndarray().astype(np.int64)
    left, right = channels[0], channels[-1]
    together, opposed = left + right, left - right
    mixed = opposed if opposed @ opposed > _CANCELLED * (together @ together) else together
    return bytes(np.clip(mixed // 2, -32768, 32767).astype(np.int16).data)
