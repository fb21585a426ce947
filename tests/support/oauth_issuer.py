"""An authorization server on loopback, whose one user agrees to everything."""

import asyncio
import json
import secrets
import threading
from base64 import b64decode, urlsafe_b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import urlopen

CLIENT_SECRET = "the-clients-own-secret"


async def browse(url):
    await asyncio.to_thread(lambda: urlopen(url, timeout=30).close())


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.access, self.refresh, self.codes = {}, {}, {}
        self.asked = []
        """The path and the parameters of each request."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, given):
        self.asked.append((path, given))
        match path:
            case "/.well-known/oauth-authorization-server":
                paths = {"authorization": "authorize", "token": "token", "registration": "register"}
                endpoints = {
                    f"{k}_endpoint": f"{self.url}/{v}" for k, v in (paths | {"revocation": "revoke"}).items()
                }
                return 200, {"issuer": self.url, "code_challenge_methods_supported": ["S256"], **endpoints}
            case "/register":
                return 201, given | {"client_id": "registered"}
            case "/authorize":
                self.codes[code := secrets.token_hex()] = given
                return 302, f"{given['redirect_uri']}?{urlencode({'code': code, 'state': given['state']})}"
            case "/token" if (scope := self._granted(given)) is not None:
                access, refresh = secrets.token_hex(), secrets.token_hex()
                self.access[access] = self.refresh[refresh] = scope
                return 200, {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
            case "/revoke":
                self.access.clear()
                self.refresh.clear()
                return 200, {}
            case "/scope":
                return 200, self.access.get(given.get("token"))
        return 400, {"error": "invalid_grant"}

    def _granted(self, given):
        if given["grant_type"] == "client_credentials":
            return given.get("scope", "") if given.get("client_secret") == CLIENT_SECRET else None
        if given["grant_type"] == "refresh_token":
            return self.refresh.pop(given["refresh_token"], None)
        asked = self.codes.pop(given["code"])
        proof = urlsafe_b64encode(sha256(given["code_verifier"].encode()).digest()).decode().rstrip("=")
        return asked.get("scope", "") if proof == asked["code_challenge"] else None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        address, body = (
            urlsplit(self.path),
            self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(),
        )
        given = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or address.query))
        if basic := self.headers["Authorization"]:
            given["client_id"], given["client_secret"] = b64decode(basic.split()[1]).decode().split(":")
        status, answer = self.server.answer(address.path, given)
        self.send_response(status)
        self.send_header(*(("Location", answer) if status == 302 else ("Content-Type", "application/json")))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()
