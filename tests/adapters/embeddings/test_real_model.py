import asyncio
import json
import os
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

import pytest
from adapters.embeddings.examples import EXAMPLES

from iris.testing import DeciderContract, HttpReply
from iris_domain.errors import IrisConfigError, IrisError
from iris_domain.ports.decider import Candidate
from iris_embeddings import DEFAULT_MODEL, EmbeddingDecider
from iris_embeddings.layout import needed_files, read_layout
from iris_network.hub import HubModel
from support.availability import require_opt_in

pytestmark = pytest.mark.local_model
PREPARE = """
import asyncio, os, pathlib, sys, iris_embeddings
asyncio.run(iris_embeddings.EmbeddingDecider(sys.argv[1], pathlib.Path()).aprepare())
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""


@pytest.fixture(scope="module", autouse=True)
def model_tests_are_asked_for():
    require_opt_in("RUN_MODEL_TESTS", "needs the embeddings extra, and downloads a model")


@pytest.fixture(scope="module")
def decider():
    shared = EmbeddingDecider(None, Path())
    yield shared
    asyncio.run(shared.aclose())


@pytest.fixture
def folder(tmp_path):
    """The default model as a folder that a test may change."""
    source = HubModel(DEFAULT_MODEL, lambda: None).folder(needed_files)
    (tmp_path / "model.onnx").symlink_to(source / "onnx" / "model.onnx")
    (tmp_path / "tokenizer.json").symlink_to(source / "tokenizer.json")
    (tmp_path / "1_Pooling").mkdir()
    return tmp_path


@pytest.fixture
def batches(monkeypatch):
    """The texts of each batch that is encoded from now on. None may be on the event loop's thread."""
    encoder, seen = import_module("iris_embeddings.encoder").Encoder, []
    encode = encoder.encode

    def recording(self, texts):
        assert threading.current_thread() is not threading.main_thread()
        seen.append(texts)
        return encode(self, texts)

    monkeypatch.setattr(encoder, "encode", recording)
    return seen


def candidates(*texts):
    return [Candidate(key=str(number), text=text) for number, text in enumerate(texts)]


def prepare_in_new_process(model, **variables):
    command = [sys.executable, "-c", PREPARE, model]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


class TestContract(DeciderContract):
    pass


@pytest.mark.parametrize(("language", "least_first"), [("english", 19), ("chinese", 15)])
async def test_requests_find_their_tools(decider, language, least_first):
    tools = [Candidate(key=e.key, text=getattr(e, f"{language}_tool")) for e in EXAMPLES]

    found = {e.key: (await decider.rank(getattr(e, f"{language}_request"), tools, 3)).keys for e in EXAMPLES}

    assert [key for key, keys in found.items() if key not in keys] == []
    assert sum(keys[0] == key for key, keys in found.items()) >= least_first


async def test_any_text_can_be_ranked(decider):
    texts = candidates(
        "", "word " * 200_000, "\0 \ud83d 😀", "The weather forecast.", "The weather forecast."
    )

    assert (await decider.rank("rain \ud83d", texts, 9)).keys[:2] == ("3", "4")
    assert sorted((await decider.rank("", texts, 9)).keys) == ["0", "1", "2", "3", "4"]


async def test_500_tools_are_embedded_once_in_small_batches(decider, batches):
    await decider.aprepare()
    batches.clear()
    tools = candidates(*(f"Tool {number}" for number in range(499)), "Weather forecast")

    answers = await asyncio.gather(*(decider.rank(query, tools, 1) for query in ("rain", "snow")))

    assert [answer.keys for answer in answers] == [("499",), ("499",)]
    assert (sum(map(len, batches)), max(map(len, batches))) == (502, 16)


async def test_the_cache_forgets_what_was_used_longest_ago(decider, batches, monkeypatch):
    monkeypatch.setattr("iris_embeddings.ranker.CACHED_VECTORS", 2)
    for text in ("ant", "bee", "ant", "cat"):
        await decider.rank("query", candidates(text), 1)
    batches.clear()

    assert (await decider.rank("honey", candidates("ant", "bee", "cat"), 1)).keys == ("1",)
    assert batches == [["honey"], ["bee"]]


async def test_closing_stops_the_work_in_hand_and_a_later_call_loads_again(folder, batches):
    decider = EmbeddingDecider(".", folder)
    await decider.aprepare()
    ranking = asyncio.create_task(decider.rank("query", candidates(*map(str, range(20_000))), 1))
    while len(batches) < 3:
        await asyncio.sleep(0.001)

    await decider.aclose()

    with pytest.raises(IrisError, match="was closed"):
        await ranking
    assert (await decider.rank("honey", candidates("cat", "bee"), 1)).keys == ("1",)
    await decider.aclose()


async def test_a_models_prompts_go_before_the_texts(folder, batches):
    prompts = {"query": "query: ", "document": "passage: "}
    (folder / "config_sentence_transformers.json").write_text(json.dumps({"prompts": prompts}))

    await EmbeddingDecider(".", folder).rank("honey", candidates("bee"), 1)

    assert batches[-2:] == [["query: honey"], ["passage: bee"]]


def test_each_pooling_is_its_own_and_ignores_padding(folder):
    encoder, vectors = import_module("iris_embeddings.encoder").Encoder, []
    for mode in ("mean", "cls", "max", "lasttoken", "weightedmean"):
        (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode": mode}))
        encode = encoder(read_layout(folder)).encode
        [alone], [padded, _] = encode(["Rain today."]), encode(["Rain today.", "word " * 30])

        assert float(alone @ padded) == pytest.approx(1, abs=1e-4)
        assert all(float(alone @ other) < 0.9995 for other in vectors)
        vectors.append(alone)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.onnx", "not a graph", "Protobuf parsing failed"),
        ("1_Pooling/config.json", '{"pooling_mode": ["cls", "max"]}', r"it pools by cls\+max"),
        ("modules.json", '[{"type": "models.Dense"}]', "lacks its layers Dense"),
    ],
)
async def test_a_model_that_cannot_run_is_refused_with_the_cause(folder, name, content, cause):
    (folder / name).unlink(missing_ok=True)
    (folder / name).write_text(content)

    with pytest.raises(IrisConfigError, match=cause):
        await EmbeddingDecider(".", folder).rank("honey", candidates("bee"), 1)


def test_the_needed_files_are_downloaded_once_and_then_nothing_is_asked(tmp_path, model_server):
    first = prepare_in_new_process(DEFAULT_MODEL, HF_HUB_CACHE=str(tmp_path))
    second = prepare_in_new_process(DEFAULT_MODEL, HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=model_server.url)

    assert (first.returncode, first.stdout, "Downloading" in first.stderr) == (0, "", True), first.stderr
    assert [file.name for file in tmp_path.rglob("*.onnx")] == ["model.onnx"]
    assert (second.returncode, second.stderr, model_server.paths) == (0, "", [])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (HttpReply(status=404), "offers no such model (HTTP 404)"),
        (HttpReply(body="{", ending="cut"), "needs a download, which failed"),
        (HttpReply(body={"id": "a/b", "siblings": [{"rfilename": "model.safetensors"}]}), "has no onnx/"),
    ],
)
def test_a_hub_that_cannot_give_the_model(tmp_path, model_server, answer, cause):
    model_server.add(*[answer] * 9)

    failed = prepare_in_new_process("a/b", HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=model_server.url)

    assert "IrisConfigError" in (last := failed.stderr.splitlines()[-1])
    assert cause in last
