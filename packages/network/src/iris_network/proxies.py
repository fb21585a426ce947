"""Which proxy a request goes through. Each HTTP library reads NO_PROXY in its own way, so none is left to."""

import os
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

_DEFAULT_PORTS = {"http": 80, "https": 443}
# A bare IPv6 address has several colons, and so doesn't match.
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d{1,5})")


def proxy_for(url: str, *, socks: bool = False) -> str | None:
    """`None` means a direct connection. Raises `ValueError`, which never quotes the proxy's password."""
    address = urlsplit(url)
    proxy = _configured_proxy(address)
    if not proxy or _is_exempt(address):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        parts = urlsplit(proxy)
        is_valid = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError("a proxy variable is not an address like http://host:port")
    if parts.scheme not in _DEFAULT_PORTS and not (socks and parts.scheme in ("socks5", "socks5h")):
        raise ValueError(f"the environment names a {parts.scheme} proxy, and only HTTP ones work")
    return proxy


def needs_bypass(url: str) -> bool:
    """Whether a library that reads the variables by itself would use a proxy where `proxy_for` gives none."""
    address = urlsplit(url)
    if not _configured_proxy(address):
        return False
    return _is_exempt(address) and not proxy_bypass(address.hostname or "")


def is_loopback(host: str) -> bool:
    if ip := _as_ip(host):
        # Servers print 0.0.0.0 as their address, and a connection to it stays on this machine.
        return ip.is_loopback or ip.is_unspecified
    return _is_within(host, "localhost")


def _configured_proxy(address: SplitResult) -> str | None:
    proxies = getproxies()
    return proxies.get(address.scheme) or proxies.get("all")


def _is_exempt(address: SplitResult) -> bool:
    host, port = address.hostname or "", address.port or _DEFAULT_PORTS.get(address.scheme)
    entries = " ".join(os.environ.get(name, "") for name in ("no_proxy", "NO_PROXY")).replace(",", " ")
    if is_loopback(host) or any(_covers(entry, host, port) for entry in entries.lower().split()):
        return True
    # On macOS and Windows, the system's settings have exceptions of their own.
    return bool(proxy_bypass(host))


def _covers(entry: str, host: str, port: int | None) -> bool:
    entry = entry.rpartition("://")[2].rstrip("/")
    if with_port := _WITH_PORT.fullmatch(entry):
        if int(with_port[2]) != port:
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    # A name is never looked up to compare it with a range: behind a proxy, it may not resolve.
    if not (ip := _as_ip(host)):
        return _is_within(host, entry.lstrip("*").strip("."))
    try:
        return ip in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return False


def _is_within(host: str, domain: str) -> bool:
    return f".{host.rstrip('.')}".endswith(f".{domain}")


def _as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        ip = ip_address(host)
    except ValueError:
        return None
    return ip.ipv4_mapped or ip if isinstance(ip, IPv6Address) else ip
