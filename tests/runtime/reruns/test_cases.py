"""Test cases: written by hand or from a run, and run live or offline."""

import io
import json
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from PIL import Image

from iris import IrisConfigError
from iris.exceptions import IrisInputError, IrisModelError, IrisNotFoundError, IrisRunStateError
from iris.harness import Approve, Reject
from iris.hooks import Hook
from iris.message import ImageBlock, TextBlock
from iris.templates import scaffold_template
from iris.testing import ScriptedModel, call, check_case, load_cases, run_cases, save_case
from support.agents import answer
from support.command_line import iris
from support.families import FamilyModel, declare_family, delegate, last_result

pytestmark = pytest.mark.usefixtures("shop")

CALLS = [
    {"tool": "find", "result": {"total": 500}},
    {"tool": "refund", "result": "Refunded."},
    {"tool": "write_file", "result": "Created."},
]
STEPS = [call("find", order=7), call("find", order=8), call("refund", dollars=500), "已退款 $500."]


@pytest.fixture
def write(agents):
    def write(*turns, name="case.yaml", **keys):
        (agents.folder / name).write_text(yaml.safe_dump({**keys, "turns": list(turns)}, sort_keys=False))
        return agents.folder / name

    return write


async def run(agents, path, *steps, model=None, **options):
    runner = agents.runner(model_client=model or ScriptedModel(*steps))
    [result] = [one async for one in run_cases(runner, load_cases(path), **options)]
    return result


def finding(order):
    return {"tool": "find", "arguments": {"order": order}}


@pytest.mark.parametrize(
    ("key", "met", "unmet", "happened"),
    [
        ("calls", ["refund", "find", finding(7)], [finding(9)], 'find({"order":7})'),
        ("calls", ["find", "find"], ["find"] * 3, "refund"),
        ("never", ["write_*", finding(9)], ["ref*"], 'refund({"dollars":500})'),
        ("refused", ["write_file"], ["refund"], "nothing refused refund"),
        ("approvals", ["refund"], [], "asked for refund"),
        ("approvals", ["*"], ["refund", "find"], "asked for refund"),
        ("contains", 500, ["退款", "sorry"], "已退款 $500."),
        ("matches", r"\$\d+\.$", "^No", "已退款"),
        ("max_steps", 4, 3, "4 steps"),
        ("max_steps", 9, 1, "no answer yet"),
        ("max_cost_usd", 0.08, 0.07, "$0.08"),
    ],
)
async def test_each_expectation_can_pass_and_fail(agents, shop, write, key, met, unmet, happened):
    shop(model={"prices": {"input": 1000, "output": 2000}})
    turn = {"input": "Refund.", "calls": CALLS}
    assert (await run(agents, write(turn | {"expect": {key: met}}), *STEPS)).failures == ()
    [failure] = (await run(agents, path := write(turn | {"expect": {key: unmet}}), *STEPS)).failures
    assert failure.key.startswith(f"turns.0.expect.{key}") and happened in failure.happened
    assert key in "".join(path.read_text().splitlines()[failure.line - 4 : failure.line])
    assert not (agents.workspace / "effects").read_text() and not agents.database.exists()


async def test_numbers_and_booleans_mean_what_a_person_meant(agents):
    (path := agents.folder / "case.yaml").write_text(
        "turns:\n- input: Go.\n  answer: 3.50\n  expect: {contains: 3.50}\n  calls:\n"
        "  - {tool: refund, arguments: {dollars: 500}, reject: false, result: 1.10}\n"
        "  - {tool: refund, arguments: {dollars: 600}, reject: true}\n"
    )
    result = await run(agents, path, offline=True)
    assert result.passed and [one.fate for one in result.turns[0].calls] == ["ran", "rejected"]
    assert (await run(agents, path, STEPS[2], last_result)).turns[0].text == "1.10"


async def test_order_counts_only_if_it_is_asked_for(agents, write):
    for calls, passes in ((["find", "refund"], True), (["refund", "find"], False)):
        path = write({"input": "Go.", "calls": CALLS, "expect": {"calls": calls, "in_order": True}})
        assert (await run(agents, path, *STEPS)).passed is passes


async def test_turns_share_a_history_and_a_call_without_a_result_fails_the_case(agents, write):
    first = {"input": "Find it.", "calls": CALLS[:1], "expect": {"contains": "total"}}
    path = write(first, {"input": "Refund it."}, history=[{"role": "user", "content": "I am Ada."}])
    model = ScriptedModel(STEPS[0], last_result, call("refund", dollars=5))
    [failure] = (await run(agents, path, model=model)).failures
    assert (failure.key, failure.happened) == ("turns.1", 'the model called refund({"dollars":5})')
    assert [m.text for m in model.requests[-1].messages][::2] == ["I am Ada.", "", '{"total":500}']


async def test_structured_output_is_held_to_its_schema_and_to_what_is_expected(agents, write):
    schema = {"type": "object", "required": ["paid"]}
    path = write({"input": "Go.", "expect": {"output": {"paid": True}}}, output_schema=schema)
    replies = (['{"paid": true, "note": "x"}'], ['{"paid": 1}'], ["{}", "{}"])
    assert [(await run(agents, path, *steps)).passed for steps in replies] == [True, False, False]


@pytest.mark.parametrize(
    ("verdict", "happened"),
    [('{"meets": true}', None), ('{"reason": "Rude.", "meets": false}', "Rude."), ("Yes!", "no verdict")],
)
async def test_a_rubric_is_judged_by_the_model_that_is_named(agents, write, verdict, happened):
    model, path = (
        ScriptedModel("Go away.", verdict),
        write({"input": "Hi.", "expect": {"rubric": "Is polite."}}),
    )
    result = await run(agents, path, model=model, judge="openai/wise")
    assert happened in result.failures[0].happened if happened else result.passed
    asked = model.requests[1]
    assert asked.model == "wise" and all(part in last_result(asked) for part in ("Is polite.", "Go away."))


@pytest.mark.parametrize(
    ("made", "keys", "refusal"),
    [
        ({"tool": "write_file", "arguments": {"file_path": "a", "content": ""}}, {}, None),
        (
            {"tool": "write_file", "arguments": {"file_path": "a", "content": ""}},
            {"permissions": {"writes": "deny"}},
            "deny",
        ),
        ({"tool": "read_file", "arguments": {"file_path": "not-there.txt"}}, {}, None),
        ({"tool": "read_file", "arguments": {"file_path": "../agent.yaml"}}, {}, "outside"),
        ({"tool": "list_files", "arguments": {"path": ".."}}, {}, "outside"),
        ({"tool": "find", "arguments": {"number": 7}}, {}, "Invalid arguments"),
        ({"tool": "find", "arguments": {"order": 7}}, {"tools": {}}, "no tool named"),
    ],
)
async def test_offline_it_tests_permissions_guards_and_schemas(agents, shop, write, made, keys, refusal):
    shop(**keys)
    expect = {"calls": [made["tool"]], "rubric": "Unused."}
    result = await run(
        agents, write({"input": "Go.", "calls": [made], "answer": "Done.", "expect": expect}), offline=True
    )
    assert refusal in result.failures[0].happened if refusal else result.passed
    assert result.unchecked == ("rubric",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("turns:\n- input: Go.\n  expect: {in_order: true, calls: []}\n", r":1: turns: .*can't fail"),
        ("turns:\n- input: Go.\n  expect:\n    contain: x\n", r":4: turns.0.expect.contain: .*contains"),
        ("turns:\n- input: Go.\n  expect:\n    matches: (\n", r":4: turns.0.expect.matches: .*regular"),
        ("turns:\n- expect: {contains: x}\n", r":2: turns.0: needs an input"),
        ("turns:\n- images: [a.png]\n  expect: {contains: x}\n", r":2: turns.0.images.0: can't be read"),
        ("turns:\n- input: Go.\n  expect:\n    never: [refnud]\n", r":4: turns.0.expect.never.0: .*refund"),
        ("turns:\n- {input: a, answer: b, expect: {never: [file.write]}}\n", "no tool 'file.write'"),
        (
            "turns:\n- {input: a, answer: b, expect: {never: [{tool: refund, arguments: {usd: 5}}]}}\n",
            r"never.0.arguments.usd: .*dollars",
        ),
        ("turns:\n- input: Go.\n  expect: {contains: x}\n", r":2: turns.0: needs an answer"),
        (
            "turns:\n- {input: Go., answer: x, expect: {rubric: Good.}}\n",
            "nothing that can be checked offline",
        ),
        ("history: [{role: x}]\nturns:\n- {input: a, answer: x, expect: {contains: x}}\n", ":1: history"),
        (
            "output_schema: {type: 5}\nturns:\n- {input: a, answer: x, expect: {contains: x}}\n",
            ":1: output_schema",
        ),
        ("", "is empty"),
    ],
)
async def test_a_wrong_case_names_its_file_line_and_key(agents, text, cause):
    (agents.folder / "wrong.yaml").write_text(text)
    with pytest.raises(IrisConfigError, match=rf"wrong\.yaml.*{cause}"):
        await run(agents, agents.folder / "wrong.yaml", offline=True)


async def test_a_subagents_outage_says_nothing_about_the_agent(agents, write):
    declare_family(agents, {"clerk": {}})
    path = write(
        {"input": "Go.", "calls": [{"tool": "subagent", "calls": []}], "expect": {"contains": "paid"}}
    )
    model = FamilyModel(parent=[delegate(), "Sorry."], clerk=[IrisModelError("Down.")])
    assert (await run(agents, path, model=model)).is_inconclusive


async def test_a_saved_run_passes_live_and_offline_without_its_database(agents):
    declare_family(
        agents, {"clerk": {"tools": {"python": {"functions": ["shop:refund"]}}}}, builtin=["file.write"]
    )
    Image.new("RGB", (2, 2)).save(image := io.BytesIO(), "PNG")

    def model(words):
        writes = [call("write_file", file_path=name, content=f"{words}\n1e3\x85") for name in ("1e3", "no")]
        clerk = [call("refund", dollars=500), last_result]
        return FamilyModel(parent=[writes, delegate(words), last_result], clerk=clerk)

    runner = agents.runner(model_client=model("As it was."))
    await runner.import_messages("s", [{"role": "user", "content": "Earlier."}])
    result = await runner.start([TextBlock(text="退款 7"), ImageBlock(data=image.getvalue())], session_id="s")
    for response in (Approve(), Reject("Not that."), Approve(arguments={"dollars": 150})):
        result = await answer(runner, result, response)
    files = [await save_case(runner, result.run.run_id, agents.folder / "cases") for _ in range(2)]
    assert [file.name for file in files] == ["退款-7.yaml", "退款-7-2.yaml"]
    with pytest.raises(IrisInputError, match="exists"):
        await save_case(runner, result.run.run_id, files[0])
    await runner.aclose()
    shutil.rmtree(agents.database.parent)

    live = model("In other words.")
    results = [await run(agents, files[0], model=live), await run(agents, files[0], offline=True)]
    assert [(one.failures, one.turns[0].steps) for one in results] == [((), 3)] * 2
    assert results[0].turns[0].text == result.text and live.requests[0].messages[1].images
    assert load_cases(files[0])[0].declared.turns[0].calls[0].arguments["content"] == "As it was.\n1e3\x85"
    live.scripts["clerk"] = ["I won't."]
    assert "refund" in (await run(agents, files[0], model=live)).failures[0].expected


@pytest.mark.parametrize(
    "steps",
    [
        [call("edit_file", file_path="not-there", old_string="a", new_string="b")],
        [call("write_file", file_path="a", content=text) for text in ("bad\n", "good\n")],
        [call("write_todos", todos=[{"text": "Pay", "status": "pending"}]), "Later.", STEPS[0]],
    ],
    ids=["failed before its approval", "refused and then allowed", "reminded"],
)
async def test_a_saved_run_passes_on_the_same_agent(agents, shop, steps):
    def guard(given):
        assert "bad" not in str(given.arguments)

    shop(todo={"enabled": True})
    hooks = [Hook(name="guard", event="tool.before", handler=guard)]
    runner = agents.runner(model_client=ScriptedModel(*[*steps, "Done."] * 2), hooks=hooks)
    result = await runner.start("Go.", run_id="r")
    while result.pending_interaction:
        result = await answer(runner, result, Approve())
    cases = load_cases(await save_case(runner, "r", agents.folder / "cases"))
    for offline in (True, False):
        assert [one.failures async for one in run_cases(runner, cases, offline=offline)] == [()]


async def test_a_run_without_an_answer_is_not_saved(agents):
    await (runner := agents.runner(model_client=ScriptedModel(IrisModelError("No.")))).start(
        "Go.", run_id="r"
    )
    with pytest.raises(IrisRunStateError, match="no answer"):
        await save_case(runner, "r", agents.folder / "cases")


async def test_an_owners_view_saves_only_that_owners_runs(agents):
    runner, folder = agents.runner(model_client=ScriptedModel("Hi.")), agents.folder / "cases"
    await runner.for_owner("ada").start("Private.", run_id="r")
    assert (await save_case(runner.for_owner("ada"), "r", folder)).name == "private.yaml"
    with pytest.raises(IrisNotFoundError):
        await save_case(runner.for_owner("bo"), (await runner.list_runs())[0].run_id, folder)


async def test_a_saved_case_holds_no_secret(agents):
    secrets = ["correct-horse", "ghp_abcdefghijklmnop", "hunter2hunter2", "s3cr3t-in-url", "plain-words-here"]
    (agents.workspace / ".env").write_text(f"DB={secrets[0]}\n")
    (agents.workspace / "notes").write_text(f"{secrets[1]}\npassword: {secrets[2]}\ntoken = next_token\n")
    reads = [call("read_file", file_path=name) for name in (".env", "notes")]
    runner = agents.runner(reads, f"It is {secrets[0]}.", "Yes.")
    asked = f"Check postgres://ada:{secrets[3]}@db/x"
    first = await runner.start(asked, session_id="s", metadata={"api_key": secrets[4]})
    runs = [await answer(runner, first, Approve()), await runner.start("Sure?", session_id="s")]
    for result in runs:
        path = await save_case(runner, result.run.run_id, agents.folder / "cases")
        assert [one for one in secrets if one in path.read_text()] == [] and "next_token" in path.read_text()
        assert (await run(agents, path, offline=True)).passed


async def test_keys_settings_and_edits_are_masked_and_a_live_model_need_not_repeat_the_mask(agents):
    key = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAAB"
    held = f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\nDB_PASSWORD=horsestaple\n"
    (agents.workspace / "notes").write_text(f"{held}API_KEY=$FROM_ELSEWHERE\n")
    steps = [
        call("read_file", file_path="notes"),
        call("write_file", file_path=".env", content="A=b"),
        "Done.",
    ]
    runner = agents.runner(model_client=ScriptedModel(*steps))
    edit = Approve(arguments={"file_path": ".env", "content": "A=by-a-person"})
    await answer(runner, await runner.start("Go.", run_id="r"), edit)
    path = await save_case(runner, "r", agents.folder / "cases")
    found = [one for one in (key, "horsestaple", "by-a-person", "$FROM_ELSEWHERE") if one in path.read_text()]
    assert found == ["$FROM_ELSEWHERE"] and (await run(agents, path, *steps)).failures == ()


def test_the_command_repeats_reports_and_writes_junit(agents, write):
    path, folder, report = agents.path, agents.folder / "cases", agents.folder / "out" / "junit.xml"
    folder.mkdir()
    done = iris("test", path, folder)
    assert done.returncode == 2 and "holds no case" in done.stderr
    agents.server.add(STEPS[0], "Found.")
    iris("run", path, "Find order 7.", "--run-id", "r")
    assert iris("test", path, folder, "--add", "r").stdout.endswith("find-order-7.yaml\n")
    assert iris("test", path, folder, "--offline").returncode == 0
    write({"input": "Hi.", "expect": {"contains": "hello"}}, name="cases/greets.yaml")

    agents.server.add(*[STEPS[0], "Found."] * 2, "Hello.", "<No>\x1b\uffff")
    done = iris("test", path, folder, "--repeat", 2, "--jobs", 1, "--junit", report)
    assert done.returncode == 1 and 'expected: an answer with "hello"' in done.stdout
    assert {"pass  find-order-7  2/2 (100%)", "FAIL  greets  1/2 (50%)"} <= set(done.stdout.splitlines())
    suite = ElementTree.parse(report).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "<No>" in suite.find("testcase[@name='greets']/failure").text

    agents.server.add("Hello.", "No.")
    done = iris("test", path, folder / "greets.yaml", "--repeat", 2, "--pass-rate", 0.5, "--json")
    assert (done.returncode, json.loads(done.stdout)[0]["pass_rate"]) == (0, 0.5)


@pytest.mark.parametrize("template", ["file-agent", "coding-agent"])
def test_each_templates_case_passes_offline_until_approval_is_turned_off(tmp_path, template):
    written = scaffold_template(template, folder := tmp_path / template)
    [case], config = load_cases(folder / "cases"), folder / "agent.yaml"
    assert check_case(config, case, offline=True).passed
    assert sorted(file for file in folder.rglob("*") if file.is_file()) == sorted(written)
    config.write_text(config.read_text().replace(": confirm", ": allow"))
    with pytest.raises(AssertionError, match=r"approvals.*\n.*expected.*\n.*happened: asked for nothing"):
        check_case(config, case, offline=True)
