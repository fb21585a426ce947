import gzip
import socket

import pytest
from adapters.http_models.https_server import https_server

from iris.testing import HttpReply
from iris_domain.errors import IrisToolError
from iris_tavily import client
from support.proxies import refusing_proxy, set_proxy
from support.tavily_server import DOCUMENTED_ERRORS, KEY, TavilyServer, tavily_error


@pytest.fixture
def search(web_tools, context):
    async def text_found(**settings):
        return (await web_tools(**settings).call("web_search", {"query": "Oslo"}, context)).text

    return text_found


@pytest.mark.parametrize("base_url", [None, "https://gateway.example"])
async def test_a_missing_key_is_named_before_anything_is_sent(web_tools, context, monkeypatch, base_url):
    monkeypatch.delattr(client, "TavilyClient")
    tools = web_tools(api_key=None, base_url=base_url)

    for method in (tools.review, tools.call):
        with pytest.raises(IrisToolError, match=r"no API key.*IRIS_PROVIDER_API_KEYS__TAVILY"):
            await method("web_search", {"query": "Oslo"}, context)


async def test_a_key_that_cannot_be_a_header(search):
    with pytest.raises(IrisToolError, match="Copy the key again"):
        await search(api_key="tvly-one\ntwo")


@pytest.mark.parametrize("key", [KEY, None])
async def test_only_the_key_is_sent_whatever_netrc_holds(search, tavily, tmp_path, monkeypatch, key):
    (tmp_path / "netrc").write_text("default login someone password something\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    tavily.key = key

    assert "Rain" in await search(api_key=key)
    assert tavily.headers[0].get("Authorization") == (key and f"Bearer {key}")


async def test_a_gateways_headers_and_query_are_sent(search, tavily):
    headers = {"Authorization": f"Bearer {KEY}", "X-Project-ID": "iris"}

    assert "Rain" in await search(api_key="other", base_url=f"{tavily.url}/?team=a", headers=headers)
    assert (tavily.paths, tavily.headers[0]["X-Project-ID"]) == (["/search?team=a"], "iris")


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        (400, "Correct the arguments"),
        (401, "Set IRIS_PROVIDER_API_KEYS__TAVILY"),
        (429, "Try again in 3 s"),
        (432, "key or plan is used up"),
        (433, "pay-as-you-go limit is used up"),
        (500, "Try again later"),
    ],
)
async def test_each_documented_status_gives_its_cause_and_advice(search, tavily, status, advice):
    tavily.faults.append(tavily_error(status, headers={"Retry-After": "3"}))

    with pytest.raises(IrisToolError, match=f"HTTP {status}: {DOCUMENTED_ERRORS[status]}.*{advice}"):
        await search()


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (HttpReply(status=502, body="<h1>Bad gateway</h1>\n" * 9000), "HTTP 502: <h1>Bad gateway"),
        (HttpReply(body="<p>Sign in</p>"), "other than Tavily's JSON: <p>Sign in"),
        (HttpReply(body={"results": None}), "other than Tavily's JSON"),
        (HttpReply(body='{"results": [', ending="cut"), "broke off its reply"),
        (tavily_error(401, f"{KEY} is wrong"), "is wrong"),
    ],
)
async def test_a_faulty_answer_is_one_short_line_without_the_key(search, tavily, fault, complaint):
    tavily.faults.append(fault)

    with pytest.raises(IrisToolError, match=complaint) as caught:
        await search()

    message = str(caught.value)
    assert (len(message) < 500, "\n" in message, KEY in message) == (True, False, False)


async def test_reading_stops_at_the_limit_on_the_unpacked_size(search, tavily):
    packed = gzip.compress(bytes(client.MAX_REPLY_BYTES + 1), 1)
    tavily.faults.append(HttpReply(body=packed, headers={"Content-Encoding": "gzip"}, ending="stall"))

    with pytest.raises(IrisToolError, match="over 20,000,000 bytes"):
        await search()


@pytest.mark.parametrize("fault", [HttpReply(delay_seconds=600), HttpReply(body="{", ending="stall")])
async def test_silence_times_out(search, tavily, monkeypatch, fault):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.05)
    tavily.faults.append(fault)

    with pytest.raises(IrisToolError, match="did not answer within"):
        await search()


async def test_a_server_that_is_down(search):
    with socket.socket() as deaf, pytest.raises(IrisToolError, match="can't be reached: ConnectionRefused"):
        deaf.bind(("127.0.0.1", 0))
        await search(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")


async def test_a_redirect_is_not_followed(search, tavily):
    with TavilyServer() as elsewhere:
        tavily.faults.append(HttpReply(status=307, headers={"Location": f"{elsewhere.url}/search"}))

        with pytest.raises(IrisToolError, match="Redirects are not followed"):
            await search()

    assert elsewhere.requests == []


async def test_another_machine_is_reached_through_the_proxy(search, tavily, monkeypatch):
    set_proxy(monkeypatch, tavily.url)

    assert "Rain" in await search(base_url="http://tavily.invalid")


async def test_loopback_is_not_proxied(search, monkeypatch):
    with refusing_proxy(monkeypatch) as proxied:
        assert "Rain" in await search()
    assert proxied == []


async def test_a_malformed_proxy_variable_is_not_quoted(search, monkeypatch):
    set_proxy(monkeypatch, "http://someone:pass/word@127.0.0.1:1")

    with pytest.raises(IrisToolError, match="not an address like") as caught:
        await search(base_url="http://tavily.invalid")

    assert "pass" not in str(caught.value)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
async def test_a_certificate_is_trusted_once_a_variable_names_it(search, tmp_path, monkeypatch, variable):
    async with https_server(tmp_path, {"results": []}) as (url, certificate):
        with pytest.raises(IrisToolError, match="certificate verify failed"):
            await search(base_url=url)
        monkeypatch.setenv(variable, str(certificate))

        assert "No results" in await search(base_url=url)


async def test_a_ca_bundle_that_is_missing_is_named(search, tavily, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))

    with pytest.raises(IrisToolError, match=r"gone\.pem can't be loaded"):
        await search(base_url=tavily.url.replace("http:", "https:"))
