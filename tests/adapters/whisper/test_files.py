import asyncio
import io
import random
import sys
import threading
from types import SimpleNamespace

import pytest
from adapters.whisper.recordings import silence, wav, words

from iris.testing.contracts.asr import ASRContract
from iris_domain.config.hosting import SpeechConfig
from iris_domain.errors import IrisError, IrisInputError
from iris_whisper import WhisperASR
from support.speech import OTHER_SENTENCE, SENTENCE, pcm, spoken, whisper_model

pytestmark = pytest.mark.speech


class Terminal(io.StringIO):
    def isatty(self):
        return True


def segments_are(monkeypatch, segments):
    found = SimpleNamespace(language="en", duration=1)
    monkeypatch.setattr(
        "faster_whisper.WhisperModel.transcribe",
        lambda *_: ((SimpleNamespace(text=text, end=1) for text in segments), found),
    )


class TestContract(ASRContract):
    @pytest.fixture
    def sentence(self):
        return SENTENCE

    @pytest.fixture
    def speech(self, asr):
        return pcm()


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [
        ("a.wav", 8000, 1),
        ("a.wav", 44_100, 2),
        ("a.mp3", 44_100, 2),
        ("a.ogg", 48_000, 1),
        ("a.m4a", 44_100, 1),
    ],
)
async def test_ordinary_formats_are_read(asr, tmp_path, name, rate, channels):
    assert words(await asr.transcribe(spoken(tmp_path / name, SENTENCE, rate, channels))) == words(SENTENCE)


async def test_an_mp3_that_was_joined_from_two_rates_and_cut_off_is_read(asr, tmp_path):
    first = spoken(tmp_path / "a.mp3", SENTENCE, 44_100).read_bytes()
    second = spoken(tmp_path / "b.mp3", OTHER_SENTENCE, 22_050, 2).read_bytes()
    assert words(await asr.transcribe(first + second[:-50])) == words(f"{SENTENCE} {OTHER_SENTENCE}")


async def test_faint_noise_gives_no_text(asr):
    noise = random.Random(0)
    hiss = b"".join(round(noise.gauss(0, 150)).to_bytes(2, "little", signed=True) for _ in range(48_000))
    assert await asr.transcribe(wav(hiss)) == ""


async def test_a_file_that_holds_no_usable_audio_is_refused_with_the_cause(asr, tmp_path):
    import av

    with av.open(video := tmp_path / "mute.mp4", "w") as container:
        track = container.add_stream("mpeg4", 1, width=16, height=16)
        container.mux([*track.encode(av.VideoFrame(16, 16, "yuv420p")), *track.encode(None)])
    m4a = spoken(tmp_path / "a.m4a").read_bytes()
    for audio, why in (
        (video, "mute.mp4.*no audio track"),
        (wav(b""), "track is empty"),
        (wav(pcm())[:30], "damaged"),
        (m4a[: len(m4a) // 2], "damaged"),
        (m4a[:5000] + bytes(10_000) + m4a[15_000:], r"damaged \(\d+ of its"),
        (random.Random(0).randbytes(50_000), "not an audio file"),
    ):
        with pytest.raises(IrisInputError, match=why):
            await asr.transcribe(audio)


@pytest.mark.parametrize("absent", ["_frames", "_check_packed_duration"])
async def test_audio_that_is_too_long_is_refused_unread_or_else_while_reading(asr, monkeypatch, absent):
    monkeypatch.setattr(f"iris_whisper.decoding.{absent}", lambda *_: None)
    monkeypatch.setattr("iris_whisper.decoding.MAX_SECONDS", 60)
    with pytest.raises(IrisInputError, match="length is over the limit"):
        await asr.transcribe(wav(silence(61)))


async def test_a_playlist_is_not_followed(asr, tmp_path, monkeypatch, model_server):
    monkeypatch.chdir(tmp_path)
    spoken("a.wav")
    playlists = {
        "a.ffconcat": "ffconcat version 1.0\nfile a.wav\n",
        "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{model_server.url}/a.mp3\n#EXT-X-ENDLIST\n",
    }
    for name, text in playlists.items():
        (tmp_path / name).write_text(text)
        with pytest.raises(IrisInputError, match="not an audio file"):
            await asr.transcribe(name)


def test_a_long_recording_is_cut_where_it_is_quiet(asr):
    import numpy as np

    from iris_whisper.passages import passages

    samples = np.tile(np.array([900, -900], "int16"), 400 * 8000)
    samples[290 * 16_000 : 291 * 16_000] = 0
    first, second = passages(samples)
    assert 290 < len(first) / 16_000 < 291 and len(first) + len(second) == len(samples)


async def test_the_passages_of_a_recording_make_one_text(asr, monkeypatch):
    monkeypatch.setattr("iris_whisper.passages.MAX_PASSAGE_SECONDS", 5)
    monkeypatch.setattr("iris_whisper.passages._SEARCHED_SECONDS", 3)
    text = await asr.transcribe(wav(pcm() + silence(0.5) + pcm(OTHER_SENTENCE)))
    assert words(text) == words(f"{SENTENCE} {OTHER_SENTENCE}")


async def test_segments_are_joined_without_invented_spaces(asr, monkeypatch):
    segments_are(monkeypatch, ["今天天气", "很好。", " It is", " fine. "])
    assert await asr.transcribe(wav(pcm())) == "今天天气很好。 It is fine."


@pytest.mark.parametrize(
    ("stderr", "seconds", "shown"), [(Terminal, 60, True), (Terminal, 1, False), (io.StringIO, 60, False)]
)
async def test_progress_shows_for_long_audio_on_a_terminal(asr, monkeypatch, capfd, stderr, seconds, shown):
    segments_are(monkeypatch, ["Hello."])
    monkeypatch.setattr(sys, "stderr", written := stderr())
    await asr.transcribe(wav(pcm() + silence(seconds)))
    assert "Transcribing" in written.getvalue() if shown else written.getvalue() == ""
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_the_loop_runs_on_and_stopping_ends_the_work_at_the_next_segment(monkeypatch, how):
    asr = WhisperASR(SpeechConfig(model=str(whisper_model())), whisper_model())
    working, proceed, ended, taken = threading.Event(), threading.Event(), threading.Event(), []

    class Segments:
        def __iter__(self):
            try:
                for text in "abc":
                    taken.append(text)
                    working.set()
                    assert proceed.wait(20), "the event loop was blocked"
                    yield text
            finally:
                ended.set()

    segments_are(monkeypatch, Segments())
    call = asyncio.create_task(asr.transcribe(wav(pcm())))
    assert await asyncio.to_thread(working.wait, 20)
    if how == "cancel":
        call.cancel()
        await asyncio.wait([call])
    else:
        await asr.aclose()
    proceed.set()
    with pytest.raises(asyncio.CancelledError if how == "cancel" else IrisError):
        await call
    await asyncio.to_thread(ended.wait, 1)
    assert taken == ["a"]
    assert await asr.transcribe(wav(silence(1))) == ""
    await asr.aclose()


@pytest.mark.parametrize("right_gain", [-1, -0.8, 0])
async def test_stereo_is_heard_even_if_its_channels_cancel_out(asr, right_gain):
    import numpy as np

    left = np.frombuffer(pcm(), "<i2")
    both = np.column_stack([left, left * float(right_gain)]).astype("<i2")
    assert words(await asr.transcribe(wav(both.tobytes(), channels=2))) == words(SENTENCE)
