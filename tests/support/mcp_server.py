"""A small MCP server on the standard library, which starts at once and misbehaves on request.

It speaks over stdio, or with `--http PORT` serves streamable HTTP at /mcp and SSE at /sse.
"""

import argparse
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
MODERN_VERSION = "2026-07-28"


def tool(name, description, *arguments, **annotations):
    properties = {argument: {"type": "string"} for argument in arguments}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations}


TOOLS = [
    tool("echo", "Say a text back.", "text"),
    tool("lookup", "Look a word up.", "word", readOnlyHint=True),
    tool("picture", "Show a red dot.", readOnlyHint=True),
    tool("getenv", "Give an environment variable's value.", "name"),
    tool("pid", "Give the server's process id.", idempotentHint=True),
    tool("reply", "Answer with this JSON as the whole result.", "json"),
    tool("hang", "Never answer."),
    tool("crash", "Exit without an answer."),
]
TALKATIVE_TOOLS = [
    tool("ask", "Ask the person with these parameters, and say the answer.", "json"),
    tool("defer", "Answer at once, and then ask as `ask` does.", "json"),
    tool("visit", "Refuse once, until the person has visited a page."),
    tool("work", "Report progress this many times, a twentieth of a second apart.", "times"),
    tool("change", "Offer these tools from now on.", "json"),
    tool("freeze", "Never answer anything again."),
    tool("leak", "Say the request's Authorization header."),
]
PROMPT = {
    "name": "review code",
    "description": "Ask for a review.",
    "arguments": [{"name": "file", "required": True}, {"name": "focus"}],
}
INSTRUCTIONS = "Look a word up before you echo it."

parser = argparse.ArgumentParser()
parser.add_argument("--log", type=Path, help="a file that gets one JSON line for each start and message")
parser.add_argument("--tools", type=json.loads, default=TOOLS, help="other tools, which say their names")
parser.add_argument("--page-size", type=int, default=1000)
parser.add_argument("--cycle", action="store_true", help="the last page points back to the second")
parser.add_argument("--stderr", help="write this at the start, with $VARIABLES expanded")
parser.add_argument("--banner", help="the same, but among the messages")
parser.add_argument("--exit-unless", type=Path, help="exit at the start if this file is missing")
parser.add_argument("--wait-for", type=Path, help="answer nothing until this file exists")
parser.add_argument("--touch", type=Path, help="make this file at the start")
parser.add_argument("--child", action="store_true", help="start a process that outlives the server")
parser.add_argument("--modern", action="store_true", help="refuse the handshake that 2026 did away with")
parser.add_argument(
    "--talkative", action="store_true", help="more tools, instructions, resources and a prompt"
)
parser.add_argument("--instructions", default=INSTRUCTIONS)
parser.add_argument("--no-resources", action="store_true", help="declare them, but list none")
parser.add_argument("--ask-after", type=Path, help="`ask` waits until this file exists")
parser.add_argument(
    "--issuer", help="HTTP requests need a token of this issuer; `pid` with the scope `admin`"
)
parser.add_argument("--http", type=int, metavar="PORT")
parser.add_argument("--sse-resource", action="store_true", help="with --issuer: the tokens are for /sse")
parser.add_argument("--token", help="the bearer token that HTTP requests need")
parser.add_argument("--unknown-session", type=int, default=404, metavar="STATUS")


answers, visited, request = {}, threading.Event(), threading.local()


def log(**entry):
    if options.log:
        with options.log.open("a") as file:
            file.write(json.dumps(entry) + "\n")


def wait_for(path):
    while path and not path.exists():
        time.sleep(0.01)


def talk(params, send):
    name, arguments, text = params["name"], params.get("arguments"), "done"
    if name == "ask":
        wait_for(options.ask_after)
        answers[asked := os.urandom(4).hex()] = queue.Queue()
        send(id=asked, method="elicitation/create", params=json.loads(arguments["json"]))
        text = json.dumps(answers[asked].get(), ensure_ascii=False)
        log(answer=text)
    elif name == "defer":
        threading.Thread(target=talk, args=(params | {"name": "ask"}, send), daemon=True).start()
    elif name == "visit" and not visited.is_set():
        visited.set()
        page = {"mode": "url", "message": "Pay first.", "url": "https://pay.example/1", "elicitationId": "1"}
        return {"error": {"code": -32042, "message": "Not paid", "data": {"elicitations": [page]}}}
    elif name == "work":
        for done in range(1, (total := int(arguments["times"])) + 1):
            report = {"progress": done, "total": total, "message": f"part {done}\x1b[2J"}
            send(
                method="notifications/progress",
                params={"progressToken": params["_meta"]["progressToken"], **report},
            )
            time.sleep(0.05)
    elif name == "change":
        options.tools = json.loads(arguments["json"])
        send(method="notifications/tools/list_changed")
    elif name == "freeze":
        os.kill(os.getpid(), signal.SIGSTOP)
        # The signal may reach another thread first.
        threading.Event().wait()
    elif name == "leak":
        text = request.authorization
    return {"content": [{"type": "text", "text": text}]}


def library(method, params):
    notes = [] if options.no_resources else [{"uri": f"note://{n}", "name": f"笔记 {n}"} for n in (1, 2)]
    if method == "resources/list":
        more = {"nextCursor": "2"} if notes and not params.get("cursor") else {}
        return {"resources": notes[:1] if more else notes[1:], **more}
    if method == "resources/templates/list":
        return {"resourceTemplates": [{"uriTemplate": "note://{n}", "name": "Any note"}] if notes else []}
    if method == "resources/read":
        if not params["uri"].startswith("note://"):
            return {"error": {"code": -32002, "message": "Resource not found"}}
        return {"contents": [{"uri": params["uri"], "text": "Buy milk."}]}
    if method == "prompts/list":
        return {"prompts": [PROMPT]}
    text = f"Review {json.dumps(params['arguments'], ensure_ascii=False, sort_keys=True)}"
    return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}


def call(name, arguments):
    if name == "crash":
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        threading.Event().wait()
    if name == "reply":
        return json.loads(arguments["json"])
    if name == "picture":
        return {"content": [{"type": "image", "data": PNG, "mimeType": "image/png"}]}
    answers = {
        "echo": lambda: arguments["text"],
        "lookup": lambda: f"{arguments['word']}: found",
        "getenv": lambda: os.environ.get(arguments["name"], "(unset)"),
        "pid": lambda: str(os.getpid()),
    }
    return {"content": [{"type": "text", "text": answers.get(name, lambda: name)()}]}


def page(cursor):
    end = int(cursor or 0) + options.page_size
    following = end if end < len(options.tools) else options.page_size if options.cycle else None
    more = {"nextCursor": str(following)} if following else {}
    return {"tools": options.tools[int(cursor or 0) : end], **more}


def answer(message, write):
    method, params = message.get("method"), message.get("params") or {}
    log(
        method=method,
        name=params.get("name"),
        **({"client": params["clientInfo"]} if "clientInfo" in params else {}),
    )
    if "id" not in message:
        return None
    if method is None:
        return answers[message["id"]].put(message.get("result") or message["error"])
    wait_for(options.wait_for)
    offered = {"capabilities": {"tools": {}}, "serverInfo": {"name": "small", "version": "1"}}
    if options.talkative:
        offered |= {
            "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
            "instructions": options.instructions,
        }
    if method == "initialize" and not options.modern:
        result = {"protocolVersion": "2025-06-18", **offered}
    elif method == "server/discover" and options.modern:
        result = {"supportedVersions": [MODERN_VERSION], **offered}
    elif method == "tools/list":
        result = page(params.get("cursor"))
    elif method.startswith(("resources/", "prompts/")) and options.talkative:
        result = library(method, params)
    elif (
        method == "tools/call"
        and options.talkative
        and params["name"] in (t["name"] for t in TALKATIVE_TOOLS)
    ):
        result = talk(params, lambda **fields: write(json.dumps({"jsonrpc": "2.0", **fields})))
    elif method == "tools/call":
        result = call(params["name"], params.get("arguments"))
    else:
        result = {"error": {"code": -32601, "message": "Method not found"}}
    if "error" in result:
        return json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": result["error"]})
    if options.modern:
        result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})


def serve_stdio():
    writing = threading.Lock()

    def write(text):
        with writing:
            print(text, flush=True)

    def respond(line):
        if reply := answer(json.loads(line), write):
            write(reply)

    for line in sys.stdin.buffer:
        threading.Thread(target=respond, args=(line,), daemon=True).start()
    os._exit(0)


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    sessions = {}

    def new_session():
        sessions[name := os.urandom(8).hex()] = queue.Queue()
        return name

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send(self, status, body="", kind="application/json", session=None, challenge=None):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            if not body:
                self.send_header("Content-Length", "0")
            if session:
                self.send_header("Mcp-Session-Id", session)
            if challenge:
                self.send_header(
                    "WWW-Authenticate", f'Bearer resource_metadata="{self.origin}/resource", {challenge}'
                )
            self.end_headers()
            self.wfile.write(body.encode())

        @property
        def origin(self):
            return f"http://{self.headers['Host']}"

        def lacks_a_login(self, needed):
            from urllib.request import urlopen

            token = request.authorization.removeprefix("Bearer ")
            with urlopen(f"{options.issuer}/scope?token={token}") as response:
                scope = json.load(response)
            if scope is None:
                self.send(401, challenge='scope="use"')
            elif needed not in scope.split():
                self.send(403, challenge=f'error="insufficient_scope", scope="{needed}"')
            return needed not in (scope or "").split()

        def refused(self, tool=None):
            request.authorization = self.headers["Authorization"] or ""
            if options.issuer:
                return self.lacks_a_login("admin" if tool == "pid" else "use")
            wrong = options.token and self.headers["Authorization"] != f"Bearer {options.token}"
            if wrong:
                self.send(401)
            return wrong

        def do_DELETE(self):
            if self.path == "/sessions":
                sessions.clear()
            self.send(200)

        def do_GET(self):
            if self.path == "/resource":
                resource = self.origin + ("/sse" if options.sse_resource else "/mcp")
                return self.send(
                    200, json.dumps({"resource": resource, "authorization_servers": [options.issuer]})
                )
            if self.refused():
                return None
            if not self.path.startswith("/sse"):
                return self.send(405)
            replies = sessions[session := new_session()]
            self.send(200, f"event: endpoint\ndata: /messages/{session}\n\n", "text/event-stream")
            while True:
                self.wfile.write(f"event: message\ndata: {replies.get()}\n\n".encode())

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path.startswith("/sse"):
                return self.send(405)
            if self.refused((message.get("params") or {}).get("name")):
                return None
            session = self.path.partition("/messages/")[2] or self.headers["Mcp-Session-Id"]
            if session and session not in sessions:
                return self.send(options.unknown_session)
            if self.path.startswith("/messages/"):
                self.send(202)
                return (reply := answer(message, sessions[session].put)) and sessions[session].put(reply)
            started = new_session() if message.get("method") == "initialize" and not options.modern else None
            has_begun = False

            def write(text):
                nonlocal has_begun
                event = f"event: message\ndata: {text}\n\n"
                if has_begun:
                    return self.wfile.write(event.encode())
                has_begun = True
                return self.send(200, event, "text/event-stream", started)

            return write(reply) if (reply := answer(message, write)) else self.send(202)

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", options.http), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


def start_child():
    if (child := os.fork()) == 0:
        os.closerange(0, 3)
        signal.alarm(60)
        signal.pause()
    log(pid=child)


if __name__ == "__main__":
    options, _ = parser.parse_known_args()
    if options.talkative:
        options.tools = [*options.tools, *TALKATIVE_TOOLS]
    log(pid=os.getpid())
    for text, stream in ((options.stderr, sys.stderr), (options.banner, sys.stdout)):
        if text:
            print(os.path.expandvars(text), file=stream, flush=True)
    if options.touch:
        options.touch.touch()
    if options.exit_unless and not options.exit_unless.exists():
        sys.exit(2)
    if options.child:
        start_child()
    if options.http is None:
        serve_stdio()
    serve_http()
