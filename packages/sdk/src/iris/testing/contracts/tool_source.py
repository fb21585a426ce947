"""What every `ToolSource` does."""

from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from iris_domain.errors import IrisToolError
from iris_domain.ports.tools import Arguments, ToolSource
from iris_domain.tools import ToolContext

SampleCall = tuple[str, Arguments]


class ToolSourceContract:
    """Give it a `source` fixture, and `sample_call`: a tool's name and arguments with which it succeeds.

    That tool must have a required argument. Needs pytest-asyncio.
    """

    pytestmark = pytest.mark.asyncio

    @pytest.fixture
    def context(self, tmp_path: Path) -> ToolContext:
        return ToolContext(session_id="session", run_id="run", call_id="call", workspace=tmp_path)

    async def test_definitions_are_stable_and_unique(self, source: ToolSource) -> None:
        definitions = list(source.definitions())
        assert definitions == list(source.definitions())
        assert len({definition.name for definition in definitions}) == len(definitions) > 0

    async def test_parameters_are_a_json_schema_of_an_object(self, source: ToolSource) -> None:
        for definition in source.definitions():
            Draft202012Validator.check_schema(definition.parameters)
            assert definition.parameters["type"] == "object"

    async def test_a_call_still_succeeds_after_reviews(
        self, source: ToolSource, sample_call: SampleCall, context: ToolContext
    ) -> None:
        assert await source.review(*sample_call, context) == await source.review(*sample_call, context)
        assert not (await source.call(*sample_call, context)).is_error

    async def test_bad_arguments_are_refused_before_approval_and_at_the_call(
        self, source: ToolSource, sample_call: SampleCall, context: ToolContext
    ) -> None:
        (tool,) = (one for one in source.definitions() if one.name == sample_call[0])
        may_be_asked_about = tool.approval or tool.changes_things
        for method in (source.review, source.call) if may_be_asked_about else (source.call,):
            with pytest.raises(IrisToolError):
                await method(sample_call[0], {}, context)
