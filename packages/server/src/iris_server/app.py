"""The ASGI app."""

import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

import iris
from iris_hosting.dispatch import Dispatch, InProcess, ToWorkers, WakeWorkers
from iris_server import problems
from iris_server.callers import Authenticate
from iris_server.guard import Guard, check_token, checked_origins
from iris_server.mcp_route import McpRoute
from iris_server.routes import ag_ui, agent, elicitations, files, review, runs, sessions

MAX_BODY_BYTES = 25 * 1024 * 1024
_PAGE = Path(__file__).parent / "page"


def create_app(
    runner: iris.AgentRunner,
    *,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
    max_body_bytes: int = MAX_BODY_BYTES,
    wake_workers: WakeWorkers | None = None,
    authenticate: Authenticate | None = None,
    allowed_origins: Iterable[str] = (),
) -> FastAPI:
    """The runner stays the caller's to close.

    With no `token` and no `IRIS_SERVER_TOKEN`, one is made, and kept as `app.state.token`.
    With `wake_workers`, work is only stored, and that is awaited with the `session_id` to advance.
    With `authenticate`, each request reaches only its owner's data, and needs a token only if one is passed.
    Pages of `allowed_origins` may call the AG-UI route.
    """
    dispatch: Dispatch = ToWorkers(runner, wake_workers) if wake_workers else InProcess(runner)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await dispatch.begin()
        try:
            yield
        finally:
            await dispatch.stop()

    app = FastAPI(
        title="Iris",
        version=iris.__version__,
        # Both would load their scripts from the network.
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.dispatch, app.state.max_body_bytes = dispatch, max_body_bytes
    if token is None:
        app.state.token = None if authenticate else configured_token() or new_token()
    else:
        app.state.token = check_token(token)
    # The guard checks the token. This puts it in the description.
    api = APIRouter(
        prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))], responses=problems.DESCRIBED
    )
    for routes in (runs, review, elicitations, sessions, files, agent, ag_ui):
        api.include_router(routes.router)
    app.include_router(api)
    app.add_route("/mcp", McpRoute(dispatch, max_body_bytes), include_in_schema=False)  # type: ignore[arg-type]
    app.add_api_route("/health", agent.health)
    app.add_api_route("/", lambda: FileResponse(_PAGE / "index.html"), include_in_schema=False)
    app.mount("/page", StaticFiles(directory=_PAGE))
    problems.answer_with_causes(app)
    app.add_middleware(
        Guard,
        token=app.state.token,
        hosts=allowed_hosts,
        origins=checked_origins(allowed_origins),
        max_body_bytes=max_body_bytes,
        authenticate=authenticate,
    )
    return app


def configured_token() -> str | None:
    try:
        token = iris.get_config().server_token
    except iris.IrisConfigError:
        token = iris.Config().server_token
    return token and check_token(token)


def new_token() -> str:
    return secrets.token_urlsafe(24)
