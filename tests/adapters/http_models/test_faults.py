"""What models and providers get wrong, met by a whole run on each adapter."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from adapters.http_models.samples import (
    chat_call,
    chat_reply,
    chunk,
    error_reply,
    responses_reply,
    text_event,
)

from iris.agents import parse_agent_config
from iris.harness import AgentRunner
from iris.store import InMemoryStore
from iris.testing import HttpReply, ModelServer, call
from iris_domain.model.reply import FinishReason, ModelReply, ProposedCall

CELSIUS = {"type": "object", "properties": {"celsius": {"type": "number"}}, "required": ["celsius"]}


class ClockWithoutBackoff:
    skipped = timedelta()

    def now(self):
        return datetime.now(UTC) + self.skipped

    async def sleep(self, seconds):
        self.skipped += timedelta(seconds=seconds)


class WeatherAgent:
    def __init__(self, case, server, folder):
        self.case, self.server, self.folder = case, server, folder
        self.store = InMemoryStore()
        self.cities = []

    async def run(self, **model):
        def get_weather(city: str = "nowhere") -> str:
            """Get the weather."""
            self.cities.append(city)
            return f"Sunny in {city}."

        route = {"api_style": self.case.style, "transport": self.case.transport, "base_url": self.server.url}
        declared = {
            "name": "a",
            "system": "Help.",
            "model": {"provider": "openai", "name": "m"} | route | model,
        }
        config = parse_agent_config(declared, config_path=self.folder / "agent.yaml")
        ports = {"tools": [get_weather], "clock": ClockWithoutBackoff(), "store": self.store}
        async with AgentRunner.from_config(config, config_path=self.folder / "agent.yaml", **ports) as runner:
            if not self.case.streamed:
                return await runner.start("Weather?", session_id="s")
            return [item async for item in runner.stream("Weather?", session_id="s")][-1]

    def results_sent(self):
        """The tool results in the last request, by the id that they answer."""
        last = self.server.requests[-1]
        if self.case.chat:
            return {m["tool_call_id"]: m["content"] for m in last["messages"] if m["role"] == "tool"}
        return {item["call_id"]: item["output"] for item in last["input"] if "output" in item}


@pytest.fixture
def agent(case, server, tmp_path):
    return WeatherAgent(case, server, tmp_path)


def weather_call(call_id, city):
    return ProposedCall(id=call_id, name="get_weather", arguments=json.dumps({"city": city}))


async def test_reasoning_goes_back_unchanged_to_its_provider_only(agent, case, server):
    message = {
        "content": None,
        "reasoning_content": "opaque 想",
        "reasoning_details": [{"type": "reasoning.encrypted", "data": "opaque-detail"}],
        "tool_calls": [chat_call("a", extra_content={"google": {"thought_signature": "opaque-signature"}})],
    }
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque-item"},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "get_weather", "arguments": "{}"},
    ]
    server.add(
        chat_reply(case.streamed, message) if case.chat else responses_reply(case.streamed, items), "Sunny."
    )

    first = await agent.run()
    with ModelServer("Still sunny.") as other:
        second = await agent.run(base_url=other.url)

    assert (first.text, second.text) == ("Sunny.", "Still sunny.")
    sent = server.requests[1]
    if case.chat:
        assert {"content": None} | sent["messages"][2] == {"role": "assistant", **message}
    else:
        assert (sent["input"][1:3], sent["store"], "previous_response_id" in sent) == (items, False, False)
    assert "Sunny in" in str(other.requests)
    assert "opaque" not in str(other.requests)


async def test_empty_and_repeated_ids_each_get_their_own_result(agent, server):
    replies = [[("", "A"), ("", "B")], [("x", "C"), ("x", "D")], [("x", "E")]]
    server.add(*(ModelReply(tool_calls=[weather_call(*c) for c in calls]) for calls in replies), "Sunny.")

    result = await agent.run()

    assert (result.text, agent.cities) == ("Sunny.", list("ABCDE"))
    assert list(agent.results_sent().values()) == [f"Sunny in {city}." for city in "ABCDE"]


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)], ids=["one index", "no ids"])
async def test_streamed_fragments_of_two_calls_stay_apart(streamed_case, server, tmp_path, ids):
    events, items = [], []
    for position, (call_id, city) in enumerate(zip(ids, "AB", strict=True)):
        index, head, tail = 0 if call_id else position, '{"city": ', f'"{city}"}}'
        fragments = [chat_call(call_id, head), {"function": {"arguments": tail}}]
        events += [chunk({"tool_calls": [fragment | {"index": index}]}) for fragment in fragments]
        item = {"type": "function_call", "call_id": call_id, "name": "get_weather", "arguments": head + tail}
        items.append({"type": "response.output_item.done", "output_index": index, "item": item})
    completed = {"type": "response.completed", "response": {"status": "completed", "output": []}}
    stream = [*events, chunk({}, "tool_calls")] if streamed_case.chat else [*items, completed]
    server.add(HttpReply(events=stream), "Sunny.")
    agent = WeatherAgent(streamed_case, server, tmp_path)

    result = await agent.run()

    assert (result.text, agent.cities) == ("Sunny.", ["A", "B"])


@pytest.mark.parametrize("arguments", ['{"city": "Os', '{"city": "Oslo"', ""])
async def test_a_call_cut_by_the_output_limit_never_runs(agent, server, arguments):
    calls = (weather_call("whole", "Rome"), ProposedCall(id="cut", name="get_weather", arguments=arguments))
    server.add(ModelReply(tool_calls=calls, finish_reason=FinishReason.LENGTH), "Sorry.")

    result = await agent.run()

    assert (result.text, agent.cities) == ("Sorry.", ["Rome"])
    assert "limit" in agent.results_sent()["cut"]
    assert '"city\\": \\"Os' not in json.dumps(server.requests[1])


async def test_a_stream_with_no_finish_event_is_retried_and_then_fails(streamed_case, server, tmp_path):
    unfinished = HttpReply(events=[text_event(streamed_case, "It is")])
    server.add(unfinished, "Sunny.", *[unfinished] * 3)
    agent = WeatherAgent(streamed_case, server, tmp_path)

    mended, failed = await agent.run(), await agent.run()

    assert mended.text == "Sunny."
    assert (failed.run.stop_reason, failed.error.code) == ("failed", "model_reply_interrupted")
    assert len(server.requests) == 5


async def test_an_incomplete_answer_fails_the_run(agent, server):
    server.add(ModelReply(text="It is", finish_reason=FinishReason.LENGTH))

    result = await agent.run()

    assert (result.run.stop_reason, result.error.code) == ("failed", "output_truncated")


async def test_a_failed_reply_is_retried(agent, case, server):
    item = {"type": "message", "content": [{"type": "output_text", "text": "It is"}]}
    failed = responses_reply(
        case.streamed, [item], "failed", error={"code": "server_error", "message": "Oops."}
    )
    server.add(chat_reply(case.streamed, {"content": "It is"}, "error") if case.chat else failed, "Sunny.")

    assert (await agent.run()).text == "Sunny."


async def test_an_empty_reply_is_retried_a_few_times_and_never_sent_back(agent, server):
    server.add("", "", "", "", "Sunny.")

    failed, mended = await agent.run(), await agent.run()

    assert (failed.error.code, mended.text) == ("model_reply_empty", "Sunny.")
    assert server.requests[0] == server.requests[2]
    assert str(server.requests[-1]).count("assistant") == str(server.requests[-1]).count("turn failed") == 1


async def test_an_unknown_tool_and_bad_json_get_results_that_say_what_is_valid(agent, server):
    unknown = ProposedCall(id="unknown", name="get.wether")
    server.add([unknown, ProposedCall(id="bad", name="get_weather", arguments="{city: Oslo}")], "Sorry.")

    result = await agent.run()

    assert (result.text, agent.cities) == ("Sorry.", [])
    assert "get_weather" in agent.results_sent()["unknown"]
    assert "JSON" in agent.results_sent()["bad"]


async def test_tools_with_an_output_schema_and_one_chance_to_mend(agent, server):
    server.add(call("get_weather", city="Oslo"), "It is 21 degrees.", '{"celsius": 21}', "No.", "Still no.")
    schema = {"name": "weather", "schema": CELSIUS}

    mended, failed = await agent.run(response_format=schema), await agent.run(response_format=schema)

    assert (agent.cities, mended.output, failed.error.code) == (["Oslo"], {"celsius": 21}, "invalid_output")
    constrained = [bool(r.get("response_format") or r.get("text")) for r in server.requests]
    assert constrained == [False, False, True, False, True]
    assert server.requests[2]["tool_choice"] == "none"


async def test_a_model_that_litellm_would_move_to_responses(agent, case, server):
    server.add(call("get_weather", city="Oslo"), "Sunny.")

    result = await agent.run(name="gpt-5-codex")

    assert result.text == "Sunny."
    assert set(server.paths) == {"/v1/chat/completions" if case.chat else "/v1/responses"}


async def test_passing_errors_are_retried_and_lasting_ones_are_not(agent, server):
    server.add(error_reply(429, **{"Retry-After": "0"}), error_reply(503), "Sunny.", error_reply(400))

    mended, failed = await agent.run(), await agent.run()

    assert (mended.text, failed.error.code, len(server.requests)) == ("Sunny.", "model_request_rejected", 4)


async def test_a_forced_choice_holds_until_the_first_call(agent, server):
    server.add(call("get_weather", city="Oslo"), "Sunny.")

    result = await agent.run(tool_choice="required")

    assert [request.get("tool_choice", "auto") for request in server.requests] == ["required", "auto"]
    assert (result.run.usage.input_tokens, result.run.usage.output_tokens) == (20, 10)


async def test_a_silent_server_meets_the_timeout(agent, server):
    server.add(HttpReply(ending="stall"))

    result = await agent.run(timeout=0.05, provider_options={"num_retries": 0})

    assert result.error.code == "model_timeout"
