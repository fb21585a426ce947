"""The tool `ask`: what it takes, and what it gives."""

from typing import Any

from mcp import types
from pydantic import BaseModel, ConfigDict, Field

from iris.agents import AgentConfig
from iris.harness import RunResult
from iris_hosting.turns import WhereToAnswer, why_unfinished

TOOL_NAME = "ask"


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", title="ask")

    prompt: str = Field(
        description="The whole task. Empty, with a session_id, gets that conversation's latest result."
    )
    session_id: str | None = Field(
        default=None, description="From an earlier result, to go on with that conversation."
    )


class Outcome(BaseModel):
    session_id: str
    run_id: str
    status: str = Field(description="completed, waiting, or how else it stands.")
    text: str
    output: Any = Field(description="The agent's structured answer, if it gives one.")


def tool_of(config: AgentConfig) -> types.Tool:
    about = f" {config.description}" if config.description else ""
    return types.Tool(
        name=TOOL_NAME,
        title=f"Ask {config.name}",
        description=f"Give a task to the agent '{config.name}', and get its answer.{about}",
        input_schema=Arguments.model_json_schema(),
        output_schema=Outcome.model_json_schema(),
    )


def result_of(
    result: RunResult, where: WhereToAnswer, *, is_prompt_left: bool = False
) -> types.CallToolResult:
    run, text = result.run, result.text
    if asked := result.pending_interaction:
        then = (
            "send your prompt again, as it was not taken"
            if is_prompt_left
            else "ask again with an empty prompt"
        )
        text = (
            f"The agent waits for a person. {asked.prompt} You can't answer in their place. "
            f"Tell them to answer {where(result)}. Then, with this session_id, {then}."
        )
    elif run.stop_reason != "completed":
        text = why_unfinished(result)
    outcome = Outcome(
        session_id=run.session_id,
        run_id=run.run_id,
        status=run.stop_reason or run.phase,
        text=text,
        output=result.output,
    )
    return types.CallToolResult(
        content=[types.TextContent(text=text), types.TextContent(text=f"session_id: {run.session_id}")],
        structured_content=outcome.model_dump(mode="json"),
        is_error=not asked and run.stop_reason != "completed",
    )


def failure(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
