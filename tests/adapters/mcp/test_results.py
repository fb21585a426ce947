import base64
import json

import pytest

from iris_domain.errors import IrisToolError
from iris_domain.tools import ToolResult
from support.mcp_server import PNG
from support.mcp_servers import stdio_entry

IMAGE = base64.b64decode(PNG)


def text(words):
    return {"type": "text", "text": words}


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "note://1", **fields}}


RESULTS = [
    ({"content": [text("一"), text("two")]}, ToolResult(text="一\ntwo")),
    ({"content": [text("no such city")], "isError": True}, ToolResult(text="no such city", is_error=True)),
    (
        {"content": [], "isError": True},
        ToolResult(text="The tool failed, and did not say why.", is_error=True),
    ),
    ({"content": []}, ToolResult(text="The tool returned nothing.")),
    ({"content": [], "structuredContent": {"城": 3}}, ToolResult(text='{"城":3}')),
    ({"structuredContent": {"a": 1}}, ToolResult(text='{"a":1}')),
    ({"content": [text("a is 1")], "structuredContent": {"a": 1}}, ToolResult(text='a is 1\n{"a":1}')),
    *(
        ({"content": list(map(text, texts)), "structuredContent": data}, ToolResult(text="\n".join(texts)))
        for texts, data in [
            (['{"b": 2,\n "a": 1}'], {"a": 1, "b": 2}),
            (['Found: {"\\u57ce": 3}.'], {"城": 3}),
            (["007"], {"result": "007"}),
            (["1", '{"a": 2}'], {"result": [1, {"a": 2}]}),
        ]
    ),
    (
        {"content": [text("done")], "structuredContent": {"state": "done", "id": 7}},
        ToolResult(text='done\n{"state":"done","id":7}'),
    ),
    (
        {
            "content": [{"type": "image", "data": PNG, "mimeType": "image/png"}],
            "structuredContent": {"width": 1, "files": [PNG]},
        },
        ToolResult(text='{"width":1,"files":["(as above)"]}', images=(IMAGE,)),
    ),
    (
        {"content": [text("a dot"), {"type": "image", "data": PNG, "mimeType": "image/png"}]},
        ToolResult(text="a dot", images=(IMAGE,)),
    ),
    (
        {"content": [{"type": "image", "data": "é", "mimeType": "image/png"}]},
        ToolResult(text="[Image was left out: it is not valid base64.]"),
    ),
    (
        {"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]},
        ToolResult(text="[Audio (audio/wav) was left out.]"),
    ),
    (
        {"content": [{"type": "resource_link", "uri": "note://1", "name": "one", "description": "A note"}]},
        ToolResult(text="[Link to note://1] one: A note"),
    ),
    ({"content": [resource(text="hi")]}, ToolResult(text="[Resource note://1]\nhi")),
    ({"content": [resource(blob="aGk=", mimeType="text/plain")]}, ToolResult(text="[Resource note://1]\nhi")),
    ({"content": [resource(blob=PNG, mimeType="image/png")]}, ToolResult(text="", images=(IMAGE,))),
    (
        {"content": [resource(blob="AAAA", mimeType="application/zip")]},
        ToolResult(text="[Resource note://1 (application/zip, 3 bytes) was left out.]"),
    ),
]


async def test_every_kind_of_result_reaches_the_model(connect, call):
    tools = await connect(s=stdio_entry())
    for sent, expected in RESULTS:
        assert await call(tools, "reply", json=json.dumps(sent)) == expected


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (
            {"error": {"code": -32602, "message": "no such city"}},
            "'s' answered with an error: no such city.$",
        ),
        ({"content": "words"}, "'s' sent an answer that is not valid: content.*may have taken effect"),
    ],
)
async def test_an_answer_that_is_no_result_is_an_error_and_keeps_the_connection(connect, call, sent, message):
    tools = await connect(s=stdio_entry())
    before = await call(tools, "pid")
    with pytest.raises(IrisToolError, match=message):
        await call(tools, "reply", json=json.dumps(sent))
    assert await call(tools, "pid") == before
