"""The protocol's methods. Each folder, with its MCP servers, gets a runner of its own."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import acp
from acp import schema

import iris
from iris.exceptions import IrisError, IrisInputError, IrisNotFoundError
from iris.harness import RunResult
from iris_acp.inputs import as_input, as_mcp_servers
from iris_acp.listing import sessions_in
from iris_acp.session import Session
from iris_hosting.dispatch import Dispatch, InProcess
from iris_hosting.turns import new_id

OpenRunner = Callable[[Path | None, Mapping[str, Any]], iris.AgentRunner]
"""Of a workspace, or the YAML's own, and more MCP servers."""
Where = Callable[[Path, RunResult], str]
"""Where a person can answer a run in that workspace, outside the editor."""

_PREFIX = "acp"


class EditorAgent:
    def __init__(self, open_runner: OpenRunner, where: Where, person: str) -> None:
        self._open_runner, self._where, self._person, self._editor = open_runner, where, person, "an editor"
        self._hosts: dict[str, tuple[iris.AgentRunner, Dispatch]] = {}
        self._sessions: dict[str, Session] = {}

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def initialize(
        self, client_info: schema.Implementation | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._editor = client_info.name[:100] if client_info else self._editor
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="iris", version=iris.__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(list=schema.SessionListCapabilities()),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _as_protocol_errors():
            session = self._session_in(new_id(_PREFIX), cwd, mcp_servers)
        self._sessions[session.session_id] = session
        return schema.NewSessionResponse(session_id=session.session_id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_protocol_errors():
            session = self._session_in(session_id, cwd, mcp_servers)
            # One that was opened here is stored only with its first prompt.
            if not await session.transcript.show_history() and not session_id.startswith(f"{_PREFIX}_"):
                raise IrisNotFoundError(f"There is no conversation '{session_id}'.")
        if not ((known := self._sessions.get(session_id)) and known.is_busy):
            self._sessions[session_id] = session
        return schema.LoadSessionResponse()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _as_protocol_errors():
            return await sessions_in(self._host(cwd, {}), Path(cwd).resolve() if cwd else None, cursor)

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        with _as_protocol_errors():
            if (session := self._sessions.get(session_id)) is None:
                raise IrisNotFoundError(f"The conversation '{session_id}' is not open. Load it first.")
            return await session.prompt(as_input(prompt, session.transcript.workspace))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    async def aclose(self) -> None:
        for runner, _ in self._hosts.values():
            await runner.aclose()

    def _session_in(self, session_id: str, cwd: str, servers: Sequence[Any] | None) -> Session:
        served = self._host(cwd, as_mcp_servers(servers or ()))
        return Session(
            self._client,
            served,
            session_id,
            partial(self._where, Path(cwd)),
            f"{self._person}, through {self._editor}",
        )

    def _host(self, cwd: str | None, servers: Mapping[str, Any]) -> Dispatch:
        if cwd is not None and not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
            raise IrisInputError(f"cwd must be the absolute path of a folder, and not {cwd[:200]!r}.")
        if (key := json.dumps([cwd, servers])) not in self._hosts:
            runner = self._open_runner(Path(cwd) if cwd else None, servers)
            self._hosts[key] = runner, InProcess(runner)
        return self._hosts[key][1]


@contextmanager
def _as_protocol_errors() -> Iterator[None]:
    """With the cause as the message, which is what editors show."""
    try:
        yield
    except IrisError as error:
        if isinstance(error, IrisNotFoundError):
            code = acp.RequestError.resource_not_found().code
        elif isinstance(error, IrisInputError):
            code = acp.RequestError.invalid_params().code
        else:
            code = acp.RequestError.internal_error().code
        raise acp.RequestError(code, str(error)) from None
