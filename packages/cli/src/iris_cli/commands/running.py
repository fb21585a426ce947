"""`iris run`, `transcribe`, `chat`, `resume`, `recover` and `retry`."""

import codecs
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from iris_cli import terminal
from iris_cli.options import (
    ApprovalPolicy,
    AsJson,
    ConfigPath,
    Debug,
    EnvFile,
    MaxCost,
    MaxSteps,
    MaxTokens,
    MemoryNamespace,
    Model,
    NoTools,
    OnApproval,
    OnUnknown,
    Owner,
    RunId,
    UnknownOutcome,
    Workspace,
)

if TYPE_CHECKING:
    from iris.harness import ElicitationHandler

_MAX_PROMPT_BYTES = 16 * 1024 * 1024


def run(
    config: ConfigPath,
    prompt: Annotated[
        str | None, typer.Argument(metavar="PROMPT", help="What to ask. - reads standard input.")
    ] = None,
    image: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Show the model this image. Repeatable.")
    ] = None,
    audio: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add what is said in it to the prompt.")
    ] = None,
    session_id: Annotated[
        str | None, typer.Option(help="Go on with this conversation. Default: a new one.")
    ] = None,
    run_id: Annotated[str | None, typer.Option(help="Name the run. Repeating it starts nothing.")] = None,
    goal: Annotated[
        bool, typer.Option("--goal", help="Take PROMPT as a goal, and run until it is reached.")
    ] = False,
    max_steps: MaxSteps = 50,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    memory_namespace: MemoryNamespace = None,
    owner: Owner = None,
    on_approval: OnApproval = ApprovalPolicy.ASK,
    no_tools: NoTools = False,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Run the agent once and print its answer."""
    from iris.harness import RunLimits, RunResult
    from iris_cli.driving import Driver
    from iris_cli.goal_driver import GoalDriver
    from iris_cli.media import with_images, with_speech
    from iris_cli.opening import AgentChoice

    if prompt is None and audio is None:
        raise typer.BadParameter("give a PROMPT, or --audio")
    # Python keeps an argument's undecodable bytes as these.
    if any("\udc80" <= character <= "\udcff" for character in prompt or ""):
        raise typer.BadParameter("PROMPT is not UTF-8 text")
    if goal and (run_id or no_tools or image or owner):
        raise typer.BadParameter("--goal can't go with --run-id, --no-tools, --image or --owner")
    agent = AgentChoice(config, env_file, model, workspace, no_tools)
    runner = agent.open(asker=_asker(on_approval))
    typed = _read_standard_input() if prompt == "-" else prompt or ""
    limits = RunLimits(**_given_limits(max_steps, max_tokens, max_cost))
    driver = (GoalDriver if goal else Driver)(agent, runner, on_approval, as_json)

    async def begin() -> RunResult:
        text = await with_speech(runner, typed, audio)
        if isinstance(driver, GoalDriver):
            return await driver.run_goal(text, session_id, limits, memory_namespace)
        blocks = await with_images(runner, text, image or ())
        return await driver.follow(
            runner.stream(
                blocks,
                session_id=session_id,
                run_id=run_id,
                limits=limits,
                memory_namespace=memory_namespace,
                owner=owner,
            )
        )

    driver.drive(begin)


def transcribe(
    config: ConfigPath,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Any ordinary audio file.")],
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Print what is said in an audio file."""
    from iris_cli.media import transcribed
    from iris_cli.opening import AgentChoice, within

    text = within(AgentChoice(config, env_file).open(), lambda runner: transcribed(runner, file))
    if as_json:
        terminal.answer_json({"text": text})
    elif text:
        terminal.answer(text)


def chat(
    config: ConfigPath,
    session_id: Annotated[
        str | None, typer.Option(help="The conversation to go on with. Default: this agent's latest chat.")
    ] = None,
    max_steps: MaxSteps = 50,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    memory_namespace: MemoryNamespace = None,
    on_approval: Annotated[Literal["ask", "reject"], typer.Option(help="Ask, or reject and go on.")] = "ask",
    no_tools: NoTools = False,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    debug: Debug = False,
) -> None:
    """Talk with the agent. Type while it works to steer it."""
    from iris.harness import RunLimits
    from iris_cli.chat import hold_chat
    from iris_cli.chat.session import ChatOptions
    from iris_cli.opening import AgentChoice

    limits = RunLimits(**_given_limits(max_steps, max_tokens, max_cost))
    agent = AgentChoice(config, env_file, model, workspace, no_tools)
    raise typer.Exit(
        hold_chat(ChatOptions(agent, session_id, limits, memory_namespace, rejects=on_approval == "reject"))
    )


def resume(
    config: ConfigPath,
    run_id: RunId,
    approve: Annotated[bool, typer.Option("--approve", help="Run the pending call.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Don't run it, or decline to answer.")] = False,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="Answer the pending question.")] = None,
    output: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The result of an external call. - reads standard input."),
    ] = None,
    error: Annotated[bool, typer.Option("--error", help="With --output: the call failed.")] = False,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON", help="Approve the call, with these in place of its own.")
    ] = None,
    interaction: Annotated[str | None, typer.Option(metavar="ID", help="What you are answering.")] = None,
    always: Annotated[
        bool, typer.Option("--always", help="With --approve: for the whole conversation.")
    ] = False,
    reason: Annotated[
        str, typer.Option(help="With --reject: what the model is told.", show_default=False)
    ] = "",
    force: Annotated[
        bool, typer.Option("--force", help="Answer the run of an agent with another name.")
    ] = False,
    on_approval: OnApproval = ApprovalPolicy.ASK,
    no_tools: NoTools = False,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Answer a run that is waiting, and go on with it."""
    from iris.harness import Answer, Approve, Reject, ToolOutput
    from iris_cli.approvals import Response, actor, on_a_terminal
    from iris_cli.driving import Driver
    from iris_cli.opening import AgentChoice

    if (always and arguments is not None) or (error and output is None):
        raise typer.BadParameter("--always can't go with --arguments, and --error goes with --output")
    edited = None if arguments is None else _arguments_in(arguments)
    approves = approve or edited is not None
    responses: list[Response] = [Approve(always=always, arguments=edited, actor=actor())] if approves else []
    if output is not None:
        responses.append(
            ToolOutput(_read_standard_input() if output == "-" else output, error, actor=actor())
        )
    responses += [Reject(reason, actor=actor())] if reject else []
    responses += [] if answer is None else [Answer(answer, actor=actor())]
    if len(responses) > 1 or not (responses or on_a_terminal()):
        raise typer.BadParameter("give one of --approve, --reject, --answer and --output")
    if (always and not approve) or (reason and not reject):
        raise typer.BadParameter("--always goes with --approve, and --reason with --reject")
    agent = AgentChoice(config, env_file, model, workspace, no_tools)
    driver = Driver(agent, agent.open_stored(asker=_asker(on_approval)), on_approval, as_json, force)
    driver.drive(lambda: driver.resume(run_id, interaction, responses[0] if responses else None))


def recover(
    config: ConfigPath,
    run_id: RunId,
    on_unknown: OnUnknown = UnknownOutcome.STOP,
    force: Annotated[
        bool, typer.Option("--force", help="Displace a live process, or take another agent's run.")
    ] = False,
    on_approval: OnApproval = ApprovalPolicy.ASK,
    no_tools: NoTools = False,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Go on with a run whose process died."""
    from iris_cli.driving import Driver
    from iris_cli.opening import AgentChoice

    agent = AgentChoice(config, env_file, model, workspace, no_tools)
    runner = agent.open_stored(asker=_asker(on_approval))
    driver = Driver(agent, runner, on_approval, as_json, force)
    driver.drive(lambda: driver.follow(runner.stream_recover(run_id, on_unknown=on_unknown, force=force)))


def retry(
    config: ConfigPath,
    run_id: RunId,
    max_steps: Annotated[
        int | None, typer.Option(min=1, help="The most model requests. Default: the run's.")
    ] = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    on_approval: OnApproval = ApprovalPolicy.ASK,
    no_tools: NoTools = False,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Go on from a run that failed or ran out of budget, without asking again."""
    from iris.harness import RunQueued, RunResult, RunStarted
    from iris_cli.driving import Driver
    from iris_cli.opening import AgentChoice

    agent = AgentChoice(config, env_file, model, workspace, no_tools)
    runner = agent.open_stored(asker=_asker(on_approval))
    driver = Driver(agent, runner, on_approval, as_json)
    given = _given_limits(max_steps, max_tokens, max_cost)

    async def begin() -> RunResult:
        (first,) = await runner.list_events(run_id, limit=1)
        assert isinstance(first, RunQueued | RunStarted)
        limits = first.limits.model_copy(update=given | {"deadline_at": None}) if given else None
        return await driver.follow(runner.stream_retry(run_id, limits=limits, model=model))

    driver.drive(begin)


def _given_limits(steps: int | None, tokens: int | None, dollars: float | None) -> dict[str, Any]:
    flags = {"max_model_steps": steps, "max_total_tokens": tokens, "max_cost_usd": dollars}
    return {name: most for name, most in flags.items() if most}


def _arguments_in(text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"--arguments is not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise typer.BadParameter("--arguments must be one JSON object")
    return arguments


def _asker(policy: ApprovalPolicy) -> "ElicitationHandler | None":
    from iris_cli.forms import terminal_asker

    return terminal_asker(policy is ApprovalPolicy.ASK)


def _read_standard_input() -> str:
    data = sys.stdin.buffer.read(_MAX_PROMPT_BYTES + 1)
    if len(data) > _MAX_PROMPT_BYTES:
        raise typer.BadParameter("standard input is over the limit of 16 MiB")
    try:
        return data.decode(
            "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeDecodeError:
        raise typer.BadParameter("standard input is not UTF-8 text") from None
