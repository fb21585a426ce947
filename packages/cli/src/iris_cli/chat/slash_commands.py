"""`/goal`, `/model`, `/todo` and `/permissions`."""

from iris.agents import ModelConfig
from iris.exceptions import IrisInputError
from iris.harness import AgentRunner, GoalControl, SessionManager
from iris_cli.approvals import Grants, as_key
from iris_cli.terminal import count, say
from iris_cli.views.live_run import describe_goal


async def goal_command(goal: GoalControl, text: str) -> None:
    verb, _, rest = text.strip().partition(" ")
    match verb, rest.strip():
        case "" | "status", "":
            pass
        case "pause" | "resume" | "complete" | "clear", "":
            await getattr(goal, verb)()
        case "edit", objective:
            await goal.edit(objective)
        case "create", objective:
            await goal.create(objective)
        case _:
            await goal.create(text.strip())
    say(describe_goal(await goal.status()))


async def model_command(manager: SessionManager, declared: ModelConfig, text: str) -> None:
    if wanted := text.strip():
        provider = (manager.model or declared.label).partition("/")[0]
        await manager.choose_model(wanted if "/" in wanted else f"{provider}/{wanted}")
        say(f"From the next run on, the model is {manager.model}.")
    else:
        say(f"The model is {manager.model or declared.label}.")
        named = ", ".join(one.label for one in (declared, *declared.fallbacks))
        say(f"/model PROVIDER/NAME chooses another. The agent's file names {named}.", "dim")


async def todo_command(runner: AgentRunner, session_id: str) -> None:
    checklist = await runner.get_checklist(session_id)
    say("\n".join(map(str, checklist.todos)) or "The checklist is empty.")
    say(f"You can edit it: {checklist.path}", "dim")


async def permissions_command(runner: AgentRunner, session_id: str, grants: Grants, text: str) -> None:
    typed, stored = list(grants.given), await runner.list_grants(session_id)
    lines = [f"{words} (until this chat ends)" for words in grants.given.values()]
    lines += [
        f"{one.tool_name}{', one exact call' if one.subject else ''} (stored with this conversation)"
        for one in stored
    ]
    numbers = [str(number) for number in range(1, len(lines) + 1)]
    match as_key(text).split():
        case [] if lines:
            say("\n".join(f"{number}. {line}" for number, line in zip(numbers, lines, strict=True)))
            say("These run unasked. Type /permissions withdraw, with a number or with all.", "dim")
            return
        case []:
            say("Nothing is always approved.")
            return
        case ["withdraw"] | ["withdraw", "all"]:
            chosen = list(range(len(lines)))
        case ["withdraw", number] if number in numbers:
            chosen = [numbers.index(number)]
        case _:
            raise IrisInputError("Type /permissions to list them, then /permissions withdraw NUMBER, or all.")
    for index in chosen:
        if index < len(typed):
            del grants.given[typed[index]]
        else:
            await runner.withdraw_grants(session_id, stored[index - len(typed)])
    say(f"Withdrew {count(len(chosen), 'grant')}.")
