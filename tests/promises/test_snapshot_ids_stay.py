"""An upgrade doesn't move the id of an agent that hasn't changed. These ids are the first release's."""

import pytest

from iris import AgentRunner

BASE = """
name: shop
model: openai/gpt-5.4-mini
system: Help.
permissions: {workspace: /}
"""
AGENTS = {
    "plain": ("", "v1:e6475a1d38d7a4797025d920714a19bf768ea8b3c2be0a9be29a3c19738f78e0"),
    "tools": (
        "tools: {builtin: [file.read, exec.command, human.ask, web.search]}\nsession: {backend: sqlite}",
        "v1:2cd400dc002aa88ddbae822d3727db5d935c8fecc5592f60ba31f35aa3dd7d2c",
    ),
    "features": (
        "tools: {builtin: [memory.remember]}\n"
        "memory: {enabled: true, generation: {enabled: true}}\n"
        "goal: {enabled: true}\ntodo: {enabled: true}\nevolution: {enabled: true}\n"
        "skills: {enabled: true, root: /no/skills}\nspeech: {enabled: true}\ncommand: {mode: docker}",
        "v1:4c4b92c57c45fb4d9442476bc773871b69f5cdfab960e201b3de1ef5ae2b392c",
    ),
}


@pytest.mark.parametrize(("keys", "released"), AGENTS.values(), ids=AGENTS)
def test_an_unchanged_agent_has_the_id_that_it_was_released_with(tmp_path, keys, released):
    (tmp_path / "agent.yaml").write_text(BASE + keys)
    described = AgentRunner.from_config_path(tmp_path / "agent.yaml").describe_configuration()
    assert described.configuration_snapshot_id == released
