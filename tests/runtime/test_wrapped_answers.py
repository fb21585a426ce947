"""A structured answer, with what models put around it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iris.testing import ScriptedModel
from iris_runtime.model.wrapped_json import parse_answer

VALUE = {"note": 'a } and a "[" and ``` and </think>', "items": [{"n": 1}, [2]]}
WRAPPINGS = [
    "```json\n%s\n```",
    "```JSON\n%s",
    "%s\n```",
    "````jsonc\r\n%s\r\n````\r\nAnything else?",
    'Here is the "result", as in [1] and [the docs](url) for {city}:\n\n%s\n\n- [ ] Check it.',
    '<think>Perhaps {"n": 0}, or [</think>\n%s',
    'Perhaps {"n": 0}.\n</think>\n\n```json\n%s\n```',
    "[THINK]{}[/THINK]<answer>%s</answer>",
    "\ufeff`%s`",
]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("value", [VALUE, [VALUE, 2], ["a"]], ids=["object", "list", "words"])
def test_the_one_value_is_found(wrapping, value):
    assert parse_answer(wrapping % json.dumps(value, indent=1)) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("It is:\n```json\n42\n```", 42),
        ('```json\n"see [1, 2]"', "see [1, 2]"),
        ("<think>3 or 4</think> true", True),
        ("```json\n[3]\n```", [3]),
        ("None fit:\n[]", []),
    ],
)
def test_so_is_a_small_one_that_stands_apart(text, value):
    assert parse_answer(text) == value


@pytest.mark.parametrize(
    "text",
    [
        'Either {"n": 1} or {"n": 2}.',
        '```json\n{"n": 1}\n```\n```json\n{"n": 2',
        '{"a": {"n": 1},}',
        '{a: {"n": 1}}',
        '"a": {"n": 1}}',
        '{"n": 1}, "m": 2}',
        '<think>It may be {"n": 1}',
        "I can't say, but see [1].",
        "There are 3.",
        'So: {"n": NaN}',
        pytest.param("So: " + "[" * 100_000, id="deep"),
    ],
)
def test_two_values_or_a_broken_one_are_refused(text):
    with pytest.raises(ValueError, match=r"line \d|values|finite|deep"):
        parse_answer(text)


@settings(max_examples=60, deadline=None)
@given(st.sampled_from(WRAPPINGS), st.integers(1, len(json.dumps(VALUE)) - 1))
def test_no_part_of_cut_json_is_taken_for_the_whole(wrapping, cut):
    with pytest.raises(ValueError, match=r"line \d|values|finite|deep"):
        parse_answer(wrapping.partition("%s")[0] + json.dumps(VALUE)[:cut])


async def test_a_wrapped_answer_needs_no_repair_and_two_answers_get_one(agents):
    agents.declare(model={"response_format": "json_object"})
    model = ScriptedModel('Sure! {"n": 1}', '{"n": 1} or {"n": 2}', '{"n": 2}')
    runner = agents.runner(model_client=model)
    assert [(await runner.start("go")).output for _ in range(2)] == [{"n": 1}, {"n": 2}]
    assert "2 JSON values" in model.requests[2].messages[-1].text
