"""Which addresses go through a proxy. The other HTTP adapters have their cases beside their own tests."""

import pytest

from iris_domain.errors import IrisConfigError
from iris_network.proxies import needs_bypass, proxy_for
from iris_otel import OtlpExporter
from support.collector import Collector
from support.proxies import refusing_proxy, set_proxy

PROXY = "http://proxy.invalid:3128"


@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
@pytest.mark.parametrize(
    ("entries", "direct", "proxied"),
    [
        ("10.0.0.0/8", "http://10.1.2.3:8000/v1", "http://11.1.2.3"),
        ("a.invalid, 192.168.1.7/24", "https://u:p@192.168.1.200", "https://192.168.2.1"),
        ("10.0.0.0/8", "http://[::ffff:10.0.0.1]", "http://10.0.0.1.invalid"),
        ("fd00::/8", "http://[fd12::1]:80", "http://[fe80::1]"),
        ("[fd00::]/8", "http://[fd12::1]", "http://10.0.0.1"),
        ("fd00::1", "http://[fd00:0::1]:81", "http://[fd00::2]"),
        ("[fd00::1]:81", "http://[fd00::1]:81", "http://[fd00::1]:82"),
        ("10.0.0.1", "http://10.0.0.1:81", "http://110.0.0.1"),
        ("corp.invalid", "http://CORP.invalid", "http://notcorp.invalid"),
        (".Corp.invalid", "http://a.b.corp.invalid.", "http://corp.invalid.other"),
        ("*.corp.invalid", "http://a.corp.invalid", "http://other.invalid"),
        ("corp.invalid:443", "https://corp.invalid", "http://corp.invalid"),
        ("http://corp.invalid/", "http://corp.invalid", "http://other.invalid"),
        ("10.0.0.0/99,,[,:,corp.invalid", "http://corp.invalid", "http://10.0.0.1"),
        ("", "http://localhost:8000", "http://localhost.invalid"),
        ("", "https://127.8.9.10", "http://128.0.0.1"),
        ("", "http://[::1]:8000", "http://[::2]"),
        ("", "http://0.0.0.0:8000", "http://models.invalid"),
    ],
)
def test_what_no_proxy_covers(monkeypatch, variable, entries, direct, proxied):
    set_proxy(monkeypatch, PROXY, **{variable: entries})
    assert (proxy_for(direct), proxy_for(proxied), needs_bypass(proxied)) == (None, PROXY, False)


def test_both_spellings_count_and_a_star_covers_everything(monkeypatch):
    set_proxy(monkeypatch, PROXY, no_proxy="a.invalid", NO_PROXY="b.invalid,*")
    assert proxy_for("http://c.invalid") is None


def test_a_library_is_overruled_only_where_it_would_go_wrong(monkeypatch):
    set_proxy(monkeypatch, PROXY, NO_PROXY="10.0.0.0/8,corp.invalid")
    assert needs_bypass("http://10.0.0.1") and not needs_bypass("http://corp.invalid")
    set_proxy(monkeypatch, "")
    assert not needs_bypass("http://127.0.0.1")


def test_all_proxy_is_the_fallback_and_may_be_socks_where_the_library_can(monkeypatch):
    set_proxy(monkeypatch, "", HTTP_PROXY="proxy.invalid:3128", ALL_PROXY="socks5://proxy.invalid")
    assert proxy_for("http://a.invalid") == PROXY
    assert proxy_for("https://a.invalid", socks=True) == "socks5://proxy.invalid"
    with pytest.raises(ValueError, match="a socks5 proxy"):
        proxy_for("https://a.invalid")


@pytest.mark.extras
async def test_only_traces_for_another_machine_go_through_the_proxy(monkeypatch):
    with Collector() as collector, refusing_proxy(monkeypatch) as proxied:
        for url in (collector.url, "http://traces.invalid"):
            exporter = OtlpExporter(url, {}, "test", 60, str)
            with exporter.span("work", "internal", {}):
                pass
            await exporter.aclose()
        assert (collector.tree(), proxied) == (["work"], ["http://traces.invalid/v1/traces"])


@pytest.mark.docker
def test_only_a_docker_engine_on_another_machine_is_reached_through_the_proxy(monkeypatch, model_server):
    pytest.importorskip("docker", reason="needs the sandbox extra")
    from iris_docker.connection import connect

    for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    with refusing_proxy(monkeypatch) as proxied:
        for address in (model_server.url.split("/")[2], "engine.invalid:2375"):
            with pytest.raises(IrisConfigError, match="No Docker engine answers"):
                connect(f"tcp://{address}")
    assert proxied == ["http://engine.invalid:2375/version"]
