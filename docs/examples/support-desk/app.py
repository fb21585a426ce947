"""A support desk. In this folder: `uvicorn app:desk --factory`."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, PositiveInt

from iris import AgentRunner, tool
from iris.exceptions import IrisError, IrisNotFoundError
from iris.harness import Response, RunResult
from iris.tools import ToolContext


@dataclass
class Shop:
    ledger: Path


class Reply(BaseModel):
    message: str
    refunded: int


@tool(approval=lambda dollars: dollars > 100)
def refund(order: int, dollars: PositiveInt, context: ToolContext[Shop]) -> str:
    """Give the customer money back."""
    with context.deps.ledger.open("a", encoding="utf-8") as ledger:
        print(json.dumps([context.owner, order, dollars]), file=ledger)
    return f"Refunded ${dollars}."


@tool(external=True)
def inspect_parcel(order: int) -> None:
    """Ask the warehouse what state a returned parcel is in."""


def signed_in(token: Annotated[str, Header()]) -> str:
    """Put your own sign-in here. DESK_USERS is a JSON object from tokens to names."""
    if name := json.loads(os.environ["DESK_USERS"]).get(token):
        return str(name)
    raise HTTPException(401)


User = Annotated[str, Depends(signed_in)]


def desk(config: str = os.getenv("DESK_CONFIG", "agent.yaml"), **adapters: Any) -> FastAPI:
    runner = AgentRunner.from_config_path(config, tools=[refund, inspect_parcel], **adapters)
    app, shop = FastAPI(on_shutdown=[runner.aclose]), Shop(Path(config).with_name("ledger.jsonl"))

    @app.exception_handler(IrisError)
    def refused(_: Request, error: IrisError) -> JSONResponse:
        return JSONResponse(str(error), 404 if isinstance(error, IrisNotFoundError) else 409)

    @app.put("/tickets/{ticket}")
    async def move_in(user: User, ticket: str, history: list[dict[str, Any]]) -> None:
        await runner.for_owner(user).import_messages(ticket, history)

    @app.post("/tickets/{ticket}")
    async def say(user: User, ticket: str, text: Annotated[str, Body()]) -> RunResult[Reply]:
        return await runner.for_owner(user).start(text, session_id=ticket, deps=shop, output_type=Reply)

    @app.post("/customers/{customer}/runs/{run}/{asked}")
    async def answer(user: User, customer: str, run: str, asked: str, said: Response) -> RunResult[Reply]:
        if not user.startswith("staff/"):
            raise HTTPException(403)
        said, view = said.model_copy(update={"actor": user}), runner.for_owner(customer)
        return await view.resume(run, interaction_id=asked, response=said, deps=shop, output_type=Reply)

    return app
