"""Downloading and converting, with a tiny random model and a hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from iris_domain.errors import IrisModelError
from iris_domain.messages import UserMessage, text_content
from iris_domain.model.request import ModelRequest
from iris_local import LocalModelClient
from support.proxies import refusing_proxy

pytestmark = pytest.mark.local_model

WORDS = ["</s>", *"abcdefg"]
WIDTH = 32
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8,
    "eos_token_id": 0,
}
# The hub's client reads its settings as it is imported, so each of these runs has its own process.
HOST = """
    import asyncio, pathlib, sys
    from iris_domain.errors import IrisModelError
    from iris_domain.model.request import ModelRequest
    from iris_local import LocalModelClient

    request = ModelRequest.model_validate_json(sys.argv[1])
    try:
        print(asyncio.run(LocalModelClient(pathlib.Path()).complete(request)).text)
    except IrisModelError as error:
        print(f"retryable={error.retryable}", error)
"""


def alphabet_weights():
    """A model that goes on with the alphabet: its head maps each word's embedding to the next word."""
    import numpy as np

    random = np.random.default_rng(0)
    embeddings = np.eye(len(WORDS) + 2, WIDTH)  # With two rows of padding.
    head = np.zeros_like(embeddings)
    head[: len(WORDS)] = np.roll(embeddings[: len(WORDS)], 1, axis=0)
    rows = {"self_attn.q": 32, "self_attn.k": 16, "self_attn.v": 16, "self_attn.o": 32}
    rows |= {"mlp.gate": 32, "mlp.up": 32, "mlp.down": 32}
    layer = {f"{name}_proj": random.normal(0, 0.02, (count, WIDTH)) for name, count in rows.items()}
    layer |= {f"{name}_layernorm": np.ones(WIDTH) for name in ("input", "post_attention")}
    weights = {"model.embed_tokens": embeddings, "lm_head": head, "model.norm": random.uniform(1, 2, WIDTH)}
    weights |= {f"model.layers.0.{name}": value for name, value in layer.items()}
    return {f"{name}.weight": value.astype("<f2") for name, value in weights.items()}


def write_safetensors(file, weights):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, value in weights.items():
        offsets = [len(data), len(data) + value.nbytes]
        header[name] = {"dtype": "F16", "shape": value.shape, "data_offsets": offsets}
        data += value.tobytes()
    encoded = json.dumps(header).encode()
    file.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)


@pytest.fixture
def model(tmp_path, empty_cache):
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder = tmp_path / "alphabet"
    folder.mkdir()
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    weights = alphabet_weights()
    shards = {name: f"part-{number % 2}.safetensors" for number, name in enumerate(weights)}
    for shard in set(shards.values()):
        write_safetensors(folder / shard, {name: weights[name] for name in weights if shards[name] == shard})
    for name, value in {
        "config.json": CONFIG,
        "tokenizer_config.json": {"chat_template": "{{ messages[-1].content }}"},
        "model.safetensors.index.json": {"weight_map": shards},
        "pytorch_model.bin": "not needed",
    }.items():
        (folder / name).write_text(json.dumps(value))
    return folder


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.paths.append(path)
        if hub.down:
            return
        file = hub.folder / path.rpartition("/")[2]
        status, body = 404, b"{}"
        if path == "/api/models/owner/alphabet":
            listing = [{"rfilename": each.name} for each in hub.folder.iterdir()]
            status, body = 200, json.dumps({"id": "owner/alphabet", "siblings": listing}).encode()
        elif path.startswith("/owner/alphabet/resolve/") and file.is_file():
            status, body = 200, file.read_bytes()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "1" * 40)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        """Keep the test's output clean."""


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.folder, server.paths, server.down = model, [], False
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def asking(model, text="a b c"):
    return ModelRequest(provider="local", model=model, messages=(UserMessage(content=text_content(text)),))


def output_of_a_new_process(model):
    command = [sys.executable, "-c", textwrap.dedent(HOST), asking(model).model_dump_json()]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


async def reply_from(folder, text="a b c"):
    client = LocalModelClient(folder.parent)
    try:
        return await client.complete(asking(folder.name, text))
    finally:
        await client.aclose()


async def test_a_sharded_folder_is_converted_once_and_again_when_it_changes(model, capsys):
    assert (await reply_from(model)).text == "d e f g"
    assert (await reply_from(model, "e")).text == "f g"
    assert capsys.readouterr().err.count("Preparing") == 1

    (model / "config.json").write_text(json.dumps(CONFIG | {"eos_token_id": [WORDS.index("f")]}))

    assert (await reply_from(model)).text == "d e"


async def test_a_reply_stops_where_the_window_ends(model):
    reply = await reply_from(model, "a a a a a a")

    assert (reply.text, reply.finish_reason) == ("b c", "length")


@pytest.mark.parametrize(("kept", "message"), [(-10, "is cut short"), (4, "is not a safetensors file")])
async def test_damaged_weights_are_a_lasting_error(model, kept, message):
    shard = model / "part-0.safetensors"
    shard.write_bytes(shard.read_bytes()[:kept])

    with pytest.raises(IrisModelError, match=f"part-0.safetensors {message}") as caught:
        await reply_from(model)

    assert not caught.value.retryable


def test_only_what_is_needed_is_downloaded_and_later_runs_ask_for_nothing(hub):
    assert output_of_a_new_process("owner/alphabet") == "d e f g\n"
    assert not [path for path in hub.paths if path.endswith(".bin")]
    hub.paths.clear()

    assert output_of_a_new_process("owner/alphabet") == "d e f g\n"
    assert hub.paths == []


def test_a_mirror_on_this_machine_is_not_reached_through_the_proxy(hub, monkeypatch):
    with refusing_proxy(monkeypatch) as proxied:
        assert "no such model (HTTP 404)" in output_of_a_new_process("owner/missing")
        downloaded = output_of_a_new_process("owner/alphabet")

    assert proxied == []
    assert downloaded.startswith("d e f")


def test_a_downloaded_model_is_converted_without_the_network(hub, tmp_path, monkeypatch):
    output_of_a_new_process("owner/alphabet")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another cache"))
    hub.down = True

    assert output_of_a_new_process("owner/alphabet") == "d e f g\n"


def test_an_unsupported_models_weights_are_not_downloaded(hub, model):
    (model / "config.json").write_text(json.dumps({"model_type": "gpt2"}))

    assert "has the architecture 'gpt2'" in output_of_a_new_process("owner/alphabet")
    assert not [path for path in hub.paths if "safetensors" in path]


@pytest.mark.parametrize(("down", "message"), [(False, "offers no such model"), (True, "needs the network")])
def test_a_model_that_cannot_be_fetched_is_a_lasting_error_in_one_line(hub, down, message):
    hub.down = down

    [line] = output_of_a_new_process("owner/missing").splitlines()

    assert line.startswith("retryable=False")
    assert message in line
