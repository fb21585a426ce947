"""LiteLLM in a process of its own, where it has not been imported yet."""

import json
import os
import subprocess
import sys

import pytest
from adapters.http_models.vendor_samples import TEXT, anthropic_reply, ollama_reply

from iris.testing import HttpReply
from iris_domain.model.reply import ModelReply

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

PROGRAM = """
import asyncio, json, os, sys, threading
from urllib.parse import urlsplit

url, environment = sys.argv[1], dict(os.environ)
seen = {"elsewhere": [], "import_threads": [], "answers": []}

def watch(event, arguments):
    address = {"socket.connect": arguments[-1:], "socket.getaddrinfo": [arguments]}.get(event, [None])[0]
    if address and tuple(address[:2]) != ("127.0.0.1", urlsplit(url).port):
        seen["elsewhere"].append(str(address))
        raise OSError("only the test's server may be reached")
    if event == "import" and arguments[0] == "litellm._logging":
        seen["import_threads"].append(threading.current_thread() is threading.main_thread())

sys.addaudithook(watch)

from iris_domain.errors import IrisModelError
from iris_domain.messages import UserMessage, text_content
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.request import ModelRequest
from iris_litellm import LiteLLMModelClient

for vendor, model in json.loads(sys.argv[2]):
    endpoint = ModelEndpoint(provider=vendor, litellm_provider=vendor, api_style="responses", base_url=url)
    client = LiteLLMModelClient(endpoint)
    seen.setdefault("imported_early", "litellm" in sys.modules)
    request = ModelRequest(provider=vendor, model=model, messages=[UserMessage(content=text_content("Hi"))])
    try:
        seen["answers"].append(asyncio.run(client.complete(request, lambda delta: None)).text)
    except IrisModelError as error:
        seen["answers"].append(error.code)

seen["changed"] = sorted({name for name, _ in os.environ.items() ^ environment.items()})
print(json.dumps(seen))
"""


def test_litellm_loads_no_dotenv_downloads_nothing_and_prints_nothing(server, tmp_path):
    (tmp_path / ".env").write_text("STRAY_SETTING=1\n")
    # With no usage in a reply, LiteLLM counts tokens, and wants each model's tokenizer for that.
    uncounted = ModelReply(text="Hello.")
    steps = [
        ("openai", "gpt-5", uncounted),
        ("groq", "openai/gpt-oss-120b", uncounted),
        ("groq", "llama-3.3-70b-versatile", uncounted),
        ("groq", "gpt-4o", uncounted),
        ("anthropic", "claude-sonnet-4-5", anthropic_reply(True, [TEXT | {"text": "Hello."}], "end_turn")),
        ("ollama_chat", "qwen3", ollama_reply(True, {"content": "Hello."})),
        ("groq", "some-model", HttpReply(status=500)),
    ]
    server.add(*(step[2] for step in steps))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    environment |= {"HTTP_PROXY": "http://proxy.invalid", "NO_PROXY": "127.0.0.0/8,fd00::/8"}
    command = [sys.executable, "-c", PROGRAM, server.url, json.dumps([step[:2] for step in steps])]

    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)

    assert done.stderr == ""
    assert json.loads(done.stdout) == {
        "answers": [*["Hello."] * 6, "model_server_error"],
        "imported_early": False,
        "import_threads": [False],
        "elsewhere": [],
        "changed": [],
    }
