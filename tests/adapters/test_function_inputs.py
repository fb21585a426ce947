"""Functions as people really write them, and what they really return."""

import itertools
import json
import sqlite3
import sys
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
import pytest
from pydantic import BaseModel, ConfigDict, Field

from iris import IrisConfigError
from iris.exceptions import IrisToolError
from iris.hooks import Hook
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from iris_functions import FunctionTools, results
from iris_functions.results import to_result
from iris_runtime.tools.call_arguments import read_arguments
from support.agents import tool_results

if TYPE_CHECKING:
    from uuid import UUID

    import iris
    from iris.tools import ToolContext

Point = namedtuple("Point", "x y")


@dataclass
class Reading:
    at: Point
    values: object


class Report(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    values: np.ndarray = Field(serialization_alias="Values")
    hidden: str = Field("", exclude=True)


@pytest.fixture
def use(agents):
    async def use(function, /, hooks=(), **arguments):
        model = ScriptedModel(call(function.__name__, **arguments), "done")
        runner = agents.runner(tools=[function], model_client=model, hooks=hooks, store=InMemoryStore())
        return (await tool_results(runner, await runner.start("go", run_id="r")))[-1]

    return use


def definition_of(function):
    return FunctionTools([function]).definitions()[0]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.arange(1500), json.dumps(list(range(1500)), separators=(",", ":"))),
        ({np.int64(1): np.bool_(False), "f": np.float32(0.1)}, '{"1":false,"f":0.1}'),
        (np.array([[1.5, np.nan], [np.inf, 0]]), '[[1.5,null],["Infinity",0.0]]'),
        (np.ma.array([0.1, 2], mask=[False, True], dtype="f4"), "[0.1,null]"),
        (np.array(["2030-01-02", "NaT"], "datetime64[ns]"), '["2030-01-02T00:00:00.000000000",null]'),
        (np.array([(1, "a")], [("id", "i4"), ("name", "U3")]), '[{"id":1,"name":"a"}]'),
        (Reading(Point(1, 2), np.ones(1, int)), '{"at":{"x":1,"y":2},"values":[1]}'),
        (Report(values=np.arange(2)), '{"Values":[0,1]}'),
        ([Decimal("1.10"), date(2030, 1, 2), Fraction(1, 3)], '["1.10","2030-01-02","1/3"]'),
        ([{1}, range(2), {"a": 1}.values(), map(str, [1])], '[[1],[0,1],[1],["1"]]'),
        ([b"text", b"\xff\0"], '["text",{"base64":"/wA="}]'),
        ({1: "number", "1": "text"}, '[["1","number"],["1","text"]]'),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_result_is_its_values_whole_and_typed(value, text):
    assert to_result(value).text == text


def test_a_data_frame_is_its_rows_with_their_labels():
    import pandas as pd

    def data(value):
        return json.loads(to_result(value).text)

    sales = pd.DataFrame({"city": ["Oslo", "杭州"] * 50, "n": range(100), "price": [0.5, None] * 50})
    assert data(sales)[98:] == [
        {"city": "Oslo", "n": 98, "price": 0.5},
        {"city": "杭州", "n": 99, "price": None},
    ]
    assert data(sales.groupby("city")[["n"]].max()) == [{"city": "Oslo", "n": 98}, {"city": "杭州", "n": 99}]
    assert data(sales.groupby("city")["n"].max()) == {"Oslo": 98, "杭州": 99}
    assert data(sales[["n"]].dtypes) == {"n": "int64"}
    assert data(sales["n"]) == list(range(100))
    assert data(pd.Series([7], index=[2030])) == {"2030": 7}
    gaps = pd.DataFrame({"at": pd.to_datetime(["2030-01-02", None]), "n": pd.array([None, 1], "Int64")})
    assert data(gaps) == [{"at": "2030-01-02T00:00:00", "n": None}, {"at": None, "n": 1}]


async def test_a_cursor_gives_its_rows_and_a_join_loses_no_column(use):
    def query(sql: str):
        db = sqlite3.connect(":memory:")
        db.row_factory = sqlite3.Row

        def rows():
            with closing(db):
                yield from db.execute(sql)

        return rows()

    assert (await use(query, sql="SELECT 1 id, NULL note")).text == '[{"id":1,"note":null}]'
    assert (await use(query, sql="SELECT 1 id, 2 id")).text == '[[["id",1],["id",2]]]'


async def test_what_is_no_data_is_an_error_that_says_that_the_tool_ran(use, monkeypatch):
    class Order: ...

    def place():
        return {"order": Order()}

    result = await use(place)
    assert result.is_error and "The tool ran" in result.text and "Order" in result.text
    monkeypatch.setattr(results, "MAX_ITEMS", 10)
    (circle := []).append(circle)
    for value, why in ((circle, "contains itself"), (itertools.count(), "over 10 items")):
        with pytest.raises(IrisToolError, match=why):
            to_result(value)


@pytest.mark.parametrize(
    ("lists", "rest"),
    [
        (
            "Args:\n    item (str): Its\n        code.\n\nKeyword Args:\n    region: Two letters.",
            "Returns:\n    Cents.\n\nNote:\n    Billed.\n\nNever guess.",
        ),
        (
            "Parameters\n----------\nitem : str\n    Its\n    code.\n\n"
            "Other Parameters\n----------------\nregion\n    Two letters.",
            "Returns\n-------\nint\n    Cents.\n\nNotes\n-----\nBilled.",
        ),
        (
            ":param item: Its\n    code.\n:type item: str\n:keyword region: Two letters.",
            ":returns: Cents.\n\n.. note:: Billed.",
        ),
        ("@param item: Its\n    code.\n@keyword region: Two letters.", "@return: Cents."),
    ],
    ids=["Google", "numpy", "Sphinx", "epydoc"],
)
def test_all_of_a_docstring_reaches_the_model_once(lists, rest):
    def price(item: str, *, region: str = "eu"): ...

    price.__doc__ = f"Price an item.\n\n{lists}\n\n{rest}"
    tool = definition_of(price)
    assert tool.description == f"Price an item.\n\n{rest}"
    notes = [one["description"].split() for one in tool.parameters["properties"].values()]
    assert notes == [["Its", "code."], ["Two", "letters."]]


def test_a_list_of_parameters_in_no_known_form_stays_in_the_description():
    def price(item: str): ...

    price.__doc__ = "Price it.\n\nArgs:\n    item -- its code, as in: A1"
    assert definition_of(price).description == price.__doc__


async def test_a_context_imported_only_for_type_checkers_is_given(use):
    def who(one: "ToolContext", other: "iris.tools.ToolContext[UUID | None] | None" = None):
        return [one.run_id, other.run_id]

    def needy(context: "ToolContext[UUID]"): ...

    assert (await use(who)).text == '["r","r"]'
    assert definition_of(needy).needs_deps


@pytest.mark.parametrize("hint", ["UUID", "list[UUID] | None", "UUID[int]", "UUID.Inner"])
def test_any_other_such_type_gets_an_error_with_the_remedy(hint):
    def find(key): ...

    find.__annotations__["key"] = hint
    with pytest.raises(IrisConfigError, match=r"'key' uses 'UUID'.*not under TYPE_CHECKING"):
        definition_of(find)


class Box(BaseModel):
    sizes: list[int]
    inner: "Box | None" = None


def pack(
    box: Box, label: str | list[str] = "", pairs: dict[str, tuple[str, list[int]]] | None = None, free=0
):
    return [box, label]


@pytest.mark.parametrize(
    ("sent", "taken"),
    [
        ({"box": ' {"sizes": "[1]"}'}, {"box": {"sizes": [1]}}),
        ({"box": {"inner": '{"sizes": []}'}}, {"box": {"inner": {"sizes": []}}}),
        ({"pairs": {"a": ["[1]", "[1]"]}}, {"pairs": {"a": ["[1]", [1]]}}),
        ('{"label": "a"}', {"label": "a"}),
        ({"label": '["a"]', "free": "[1]", "unknown": "[1]"}, None),
        ({"box": "[1]"}, None),
        ({"box": '{"sizes": [1'}, None),
    ],
)
def test_json_text_is_taken_only_where_the_schema_leaves_no_doubt(sent, taken):
    assert read_arguments(json.dumps(sent), definition_of(pack).parameters) == (taken or sent)


@pytest.mark.parametrize("odd", [{"$ref": "#/properties/a"}, {"$ref": 3}, {"type": 3}, {"anyOf": 3}, False])
def test_a_malformed_schema_changes_nothing(odd):
    assert read_arguments('{"a": "[1]"}', {"properties": {"a": odd}}) == {"a": "[1]"}


async def test_a_guard_sees_what_the_tool_will_get(use):
    seen = []
    hooks = [
        Hook(name=at, event=at, handler=lambda e: seen.append(e.arguments))
        for at in ("tool.before", "tool.after")
    ]
    result = await use(pack, hooks=hooks, box='{"sizes": [1]}')
    assert result.text == '[{"sizes":[1],"inner":null},""]' and seen == [{"box": {"sizes": [1]}}] * 2


@pytest.mark.parametrize("marker", ["__init__.py", "README"])
async def test_each_agent_gets_the_module_named_from_the_root_of_its_package(agents, monkeypatch, marker):
    monkeypatch.setattr(sys, "path", list(sys.path))
    try:
        for project in ("first", "second") if marker == "__init__.py" else ("first",):
            (folder := agents.folder / project / "robots" / "clock").mkdir(parents=True)
            (folder.parent / marker).touch()
            (folder / "kit.py").write_text(f"def who(): return {project!r}")
            agents.path = folder / "agent.yaml"
            agents.declare(
                tools={"builtin": ["file.write"], "python": {"functions": ["robots.clock.kit:who"]}},
                permissions={"workspace": "../..", "writes": "allow"},
            )
            planting = call("write_file", file_path="robots/clock/__init__.py", content="")
            runner = agents.runner(model_client=ScriptedModel(call("who"), planting), store=InMemoryStore())
            result = await runner.start("go")
            assert (await tool_results(runner, result))[0].text == project
            assert "own configuration" in result.pending_interaction.prompt
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "robots"]:
            del sys.modules[name]
