"""Addresses, credentials, proxies and event loops."""

import asyncio
import gc
import warnings
from base64 import b64encode

import pytest
from adapters.http_models.cases import CLIENTS, KEY, Case, request_for

from iris.testing import HttpReply, ModelServer
from iris_domain.errors import IrisModelError
from iris_domain.messages import UserMessage, text_content
from support.proxies import refusing_proxy, set_proxy


@pytest.fixture(params=CLIENTS)
def adapter(request):
    return Case(request.param, "chat_completions")


async def test_a_login_and_a_query_in_the_base_url(case, server):
    server.add("Hi.", HttpReply(status=500, body="No luck for open-sesame or p@ss-word-1."))
    url = server.url.replace("//", "//ann:p%40ss-word-1@") + "/?token=open-sesame"

    await case.ask(url, headers={"X-Team": "blue"})
    with pytest.raises(IrisModelError) as caught:
        await case.ask(url)

    assert server.paths[0] == f"/v1/{'chat/completions' if case.chat else 'responses'}?token=open-sesame"
    assert server.headers[0]["Authorization"] == f"Basic {b64encode(b'ann:p@ss-word-1').decode()}"
    assert server.headers[0]["X-Team"] == "blue"
    assert not any(secret in str(caught.value) for secret in ("open-sesame", "ss-word-1"))


async def test_without_a_key_nothing_is_taken_from_the_environment(case, server, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login ann password from-the-environment\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: from-the-environment")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/from-the-environment")
    server.add("Hi.")

    await case.ask(server.url, api_key=None)

    assert "Authorization" not in server.headers[0]
    assert "from-the-environment" not in f"{server.headers} {server.paths}"


async def test_a_redirect_is_not_followed(case, server):
    with ModelServer("Hi.") as elsewhere:
        server.add(HttpReply(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"}))

        with pytest.raises(IrisModelError, match="set base_url to the final address"):
            await case.ask(server.url)

    assert elsewhere.requests == []


async def test_another_machine_is_reached_through_the_proxy(adapter, server, monkeypatch):
    server.add("From the proxy.")
    set_proxy(monkeypatch, server.url.removesuffix("/v1"), no_proxy="10.0.0.0/8,fd00::/8")

    assert (await adapter.ask("http://models.invalid/v1")).text == "From the proxy."


async def test_loopback_is_not_proxied(case, server, monkeypatch):
    server.add("From the server.")
    with refusing_proxy(monkeypatch) as proxied:
        assert (await case.ask(server.url)).text == "From the server."
    assert proxied == []


# One or more for each kind of client that LiteLLM's handlers take.
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "vendor",
    [
        "azure",
        "cerebras",
        "cometapi",
        "custom_openai",
        "fireworks_ai",
        "groq",
        "hosted_vllm",
        "litellm_proxy",
        "llamafile",
        "lm_studio",
        "mistral",
        "nvidia_nim",
        "together_ai",
        "xai",
    ],
)
async def test_loopback_is_not_proxied_where_litellm_would_connect(server, monkeypatch, vendor, streamed):
    server.add("From the server.")
    with refusing_proxy(monkeypatch) as proxied:
        reply = await Case("litellm", "chat_completions", streamed, vendor).ask(server.url)
    assert (reply.text, proxied) == ("From the server.", [])
    assert KEY in str(dict(server.headers[0]))


@pytest.mark.parametrize("vendor", ["cerebras", "groq"])
async def test_litellms_own_connection_still_uses_the_proxy(server, monkeypatch, vendor):
    server.add("From the proxy.")
    set_proxy(monkeypatch, server.url.removesuffix("/v1"), NO_PROXY="10.0.0.0/8,fd00::/8")

    # LiteLLM remembers the proxy of each host.
    reply = await Case("litellm", "chat_completions", vendor=vendor).ask(f"http://{vendor}.invalid/v1")

    assert reply.text == "From the proxy."


async def test_a_malformed_proxy_variable_is_not_quoted(adapter, monkeypatch):
    set_proxy(monkeypatch, "http://someone:pass/word@127.0.0.1:1")

    with pytest.raises(IrisModelError, match="not an address like") as caught:
        await adapter.ask("http://models.invalid/v1")

    assert "pass" not in str(caught.value)


def test_a_client_outlives_its_event_loop_and_leaves_nothing_open(adapter, server):
    server.add("One.", "Two.")
    client = adapter.client(server.url)
    gc.collect()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        texts = [asyncio.run(client.complete(request_for())).text for _ in range(2)]
        del client
        gc.collect()

    assert texts == ["One.", "Two."]
    assert [str(w.message) for w in caught if w.category is ResourceWarning] == []


async def test_more_requests_at_once_than_a_default_pool_allows(adapter, server):
    count = 120
    all_arrived = asyncio.Barrier(count)

    async def answer(_):
        await all_arrived.wait()
        return "Hi."

    server.add(*[answer] * count)
    client = adapter.client(server.url)

    replies = await asyncio.wait_for(
        asyncio.gather(*(client.complete(request_for()) for _ in range(count))), 120
    )

    assert [reply.text for reply in replies] == ["Hi."] * count
    await client.aclose()


async def test_a_request_of_several_megabytes(adapter, server):
    server.add(lambda body: str(len(body["messages"][0]["content"])))

    reply = await adapter.ask(server.url, request_for(UserMessage(content=text_content("word " * 500_000))))

    assert reply.text == "2500000"
