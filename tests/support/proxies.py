"""The proxy variables, and a loopback proxy that shows what was sent to it."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def set_proxy(monkeypatch, proxy, **others):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, **others}.items():
        monkeypatch.setenv(name, value)


@contextmanager
def refusing_proxy(monkeypatch):
    """Gives the list of the addresses that it was asked for. It passes nothing on."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def refuse(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(403)

        do_GET = do_HEAD = do_POST = do_CONNECT = refuse

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        # httpx can't so much as build a client from an environment with an IPv6 range.
        set_proxy(monkeypatch, f"http://127.0.0.1:{server.server_port}", NO_PROXY="10.0.0.0/8,fd00::/8")
        try:
            yield asked
        finally:
            server.shutdown()
