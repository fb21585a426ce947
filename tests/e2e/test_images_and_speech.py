import base64
import io
import json
import re
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import pytest
from PIL import Image

from iris import IrisConfigError
from iris.agents import SpeechConfig
from iris.exceptions import IrisInputError
from iris.message import ImageBlock, TextBlock
from iris.speech import create_speech_client
from iris.testing import HttpReply, call
from support.agents import tool_results
from support.command_line import environment, iris
from support.speech import SENTENCE, pcm, spoken, whisper_model


def picture(size=(40, 20), kind="PNG", **options):
    Image.new("RGB", size, "red").save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def sizes_sent(request):
    found = re.findall(r"data:image/\w+;base64,([\w+/=]+)", json.dumps(request))
    return [Image.open(io.BytesIO(base64.b64decode(data))).size for data in found]


def words(text):
    return re.findall(r"\w+", text.lower())


@pytest.mark.usefixtures("either_protocol")
@pytest.mark.parametrize("transport", ["direct", "litellm"])
async def test_an_image_goes_in_and_comes_from_a_file_upright_scaled_and_stored_once(agents, transport):
    (sideways := Image.Exif())[0x0112] = 6
    photo = picture((3000, 1500), "JPEG", exif=sideways)
    (agents.workspace / "照片.dat").write_bytes(photo)
    agents.declare(model={"transport": transport}, tools={"builtin": ["file.read"]})
    runner = agents.runner(call("read_file", file_path="照片.dat"), "seen", "again")
    given = [TextBlock(text="What is this?"), ImageBlock(data=photo)]
    result = await runner.start(given, session_id="s", run_id="r")
    assert (await agents.runner().start(given, run_id="r")) == result and (await runner.explain("r")).verified
    await agents.runner().start("And now?", session_id="s")
    assert list(map(sizes_sent, agents.server.requests)) == [[(1000, 2000)] * count for count in (1, 2, 2)]
    assert len({image.digest for message in await runner.get_messages("s") for image in message.images}) == 1


async def test_a_model_that_cannot_see_fails_that_run_and_not_the_conversation(agents):
    refusal = HttpReply(status=400, body={"error": {"message": "image input is not supported"}})
    runner = agents.runner(refusal, refusal, "done")
    assert "image input" in (await runner.start([ImageBlock(data=picture())], session_id="s")).error.message
    assert (await runner.start("Never mind.", session_id="s", run_id="r")).text == "done"
    assert sizes_sent(agents.server.requests[-1]) == [] and (await runner.explain("r")).verified


async def test_a_damaged_image_is_refused_as_input_and_explained_as_a_result(agents):
    (agents.workspace / "cut.png").write_bytes(picture()[:50])
    agents.declare(tools={"builtin": ["file.read"]})
    runner = agents.runner(call("read_file", file_path="cut.png"), "done")
    for blocks, why in (
        ([ImageBlock(data=picture()[:50])], "damaged"),
        ([ImageBlock(data=picture())] * 21, "up to 20"),
    ):
        with pytest.raises(IrisInputError, match=why):
            await runner.start(blocks)
    assert await runner.list_runs() == []
    assert "damaged" in (await tool_results(runner, await runner.start("go")))[0].text


def test_the_command_line_takes_images_and_says_what_is_wrong_with_one(agents):
    files = {"a.png": picture(), "b.webp": picture((9, 9), "WEBP"), "empty.png": b"", "text.png": b"hello"}
    for name, data in files.items():
        (agents.folder / name).write_bytes(data)
    with (agents.folder / "huge.png").open("wb") as file:
        file.truncate(2**32)
    agents.server.add("done")
    iris("run", agents.declare(), "Compare.", "--image", "a.png", "--image", "b.webp", cwd=agents.folder)
    assert sizes_sent(agents.server.requests[0]) == [(40, 20), (9, 9)]
    for name, why in {
        "empty": "is empty",
        "text": "not a PNG",
        "huge": "over the limit",
        "none": "No such file",
    }.items():
        done = iris("run", agents.path, "go", "--image", f"{name}.png", cwd=agents.folder)
        assert done.returncode == 2 and why in done.stderr and f"{name}.png" in done.stderr


async def test_the_runner_hands_over_an_injected_asr_and_never_closes_it(agents):
    class Own:
        async def aclose(self):
            raise AssertionError("closed")

    assert agents.runner().asr is None
    agents.declare(speech={"enabled": True}, observability={"enabled": True})
    assert {d.kind: d.origin for d in agents.runner().describe_configuration().dependencies}[
        "asr"
    ] == "configured"
    async with agents.runner(asr=(own := Own()), exporter=own) as runner:
        origins = {d.kind: d.origin for d in runner.describe_configuration().dependencies}
        assert (runner.asr, origins["asr"], origins["exporter"]) == (own, "injected", "injected")


def test_speech_that_is_off_or_not_installed_is_a_clear_error(agents, monkeypatch):
    assert "speech.enabled: true" in iris("transcribe", agents.declare(), "a.wav").stderr
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    for config, why in ((SpeechConfig(), "speech.enabled"), (SpeechConfig(enabled=True), "--extra speech")):
        with pytest.raises(IrisConfigError, match=why):
            create_speech_client(config)


@pytest.mark.speech
def test_real_speech_is_transcribed_and_drives_a_run_and_silence_does_not(agents):
    agents.declare(speech={"enabled": True, "model": str(whisper_model()), "language": "en"})
    spoken(audio := agents.folder / "question.mp3")
    assert words(iris("transcribe", agents.path, audio).stdout) == words(SENTENCE)
    agents.server.add("done")
    assert iris("run", agents.path, "--audio", audio).stdout == "done\n"
    assert words(agents.server.requests[0]["input"][0]["content"]) == words(SENTENCE)
    with wave.open(str(silent := agents.folder / "silent.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(64_000))
    assert (
        "no speech" in iris("run", agents.path, "--audio", silent).stderr and len(agents.server.requests) == 1
    )


@pytest.mark.speech
def test_the_example_host_answers_a_live_stream(tmp_path, model_server):
    shutil.copytree(Path(__file__).parents[2] / "docs/examples/voice", tmp_path / "voice")
    config = tmp_path / "voice/agent.yaml"
    config.write_text(config.read_text().replace("model: base", f"model: {whisper_model()}"))
    model_server.add("An answer.")
    variables = environment(IRIS_PROVIDERS__OPENAI__BASE_URL=model_server.url)
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "voice/host.py"], input=pcm(SENTENCE), env=variables
    )
    assert words(printed.decode()) == words(f"{SENTENCE} An answer.")
