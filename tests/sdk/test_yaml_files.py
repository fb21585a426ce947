"""YAML as people really write and save it."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from iris import IrisConfigError
from iris._loading.yaml_reader import read_yaml
from iris.agents import load_agent_config
from iris.ports import SourceDocument

HEAD = "name: a\nmodel: openai/m\nsystem: Help.\n"
SAMPLE = "# 注释\nname: 助手\nmodel: openai/m  # a comment\nsystem: |\n  第一行 {name} {{ x }} 😀\n  second\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "agent.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_agent_config(tmp_path / "agent.yaml")

    return load


@pytest.fixture
def problems(load):
    def problems(content):
        with pytest.raises(IrisConfigError) as caught:
            load(content)
        assert all(problem.file.endswith("agent.yaml") for problem in caught.value.problems)
        return caught.value.problems

    return problems


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_every_way_of_saving_gives_the_same_result(load, encoding, ending):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    config = load((mark + SAMPLE).replace("\n", ending).encode(encoding))
    assert (config.name, config.system) == ("助手", "第一行 {name} {{ x }} 😀\nsecond\n")


@pytest.mark.parametrize("typed", ["no", "on", "3.10", "007", "true", "1e3", "2030-01-02", "12:30", "0x1F"])
def test_in_a_text_field_a_scalar_stays_as_typed(load, typed):
    config = load(f"name: {typed}\nmodel: openai/m\nsystem: x\nskills:\n  require:\n  - {typed}\n")
    assert (config.name, config.skills.require) == (typed, (typed,))


def test_other_fields_get_numbers_and_booleans(load):
    text = "name: a\nsystem: b\nmodel:\n  provider: openai\n  name: m\n  max_tokens: 1_000\n"
    config = load(text + "  metadata: {a: 1.5, b: True, c: ~, d: [yes, no], 1: '2'}\ntodo: {enabled: yes}\n")
    assert (config.model.max_tokens, config.todo.enabled) == (1000, True)
    assert config.model.metadata == {"a": 1.5, "b": True, "c": None, "d": ["yes", "no"], "1": "2"}


def test_a_workspace_of_a_lone_tilde_is_not_guessed_at(load, problems):
    (problem,) = problems(HEAD + "permissions:\n  workspace: ~\n")
    assert (problem.key, problem.line) == ("permissions.workspace", 5) and "~/" in problem.message
    for typed, workspace in {"~/": "~/", "'~'": "~", "w": "w", "": ".", "null": "."}.items():
        assert load(HEAD + f"permissions:\n  workspace: {typed}\n").permissions.workspace == workspace


def test_a_choice_may_be_in_any_letter_case(load):
    text = (
        "name: Confirm\nsystem: b\n"
        "model: {provider: a, name: b, api_style: Chat-Completions, tool_choice: None}\n"
        "tools: {builtin: [File.Read]}\npermissions: {writes: DENY}\nsession: {backend: SQLite}\n"
    )
    assert load(text) == load(text.lower().replace("-", "_").replace("confirm", "Confirm"))


def test_the_marks_of_joined_files_are_dropped(load):
    assert load(f"\ufeff\ufeff{HEAD}\ufefftodo: {{enabled: true}}").todo.enabled


def test_a_path_may_have_backslashes(load, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/context.yaml").write_text("system: {}")
    config = load("name: a\nmodel: openai/m\ncontext:\n  path: .\\parts\\context.yaml")
    assert config.source.documents[-1].original_path == str(tmp_path / "parts/context.yaml")


def test_empty_sections_take_their_defaults(load):
    assert load(HEAD + "tools:\n  builtin:\n  python:\nsession:\nhooks:\nskills:\n---\n") == load(
        "---\n" + HEAD
    )


def test_anchors_and_merge_keys_work(load):
    config = load(
        HEAD + "todo: &on {enabled: true}\nskills: {root: x, <<: *on}\nspeech: {<<: [*on], enabled: false}\n"
    )
    assert (config.skills.enabled, config.skills.root, config.speech.enabled) == (True, "x", False)


def test_all_of_a_files_errors_come_at_once_with_line_key_and_suggestion(problems):
    text = (
        "name: a\nmodel:\n  provider: openai\n  nmae: m\n  api_key: sk-planted-key\n"
        "tools:\n  builtin:\n    - file.read\n    - file.wirte\n"
        "permissions: {writes: alow}\nworkspace: .\nname: b\n"
    )
    found = problems(text)
    assert [(p.line, p.key, p.suggestion) for p in found] == [
        (1, "system", None),
        (4, "model.nmae", "name"),
        (5, "model.api_key", None),
        (9, "tools.builtin.1", "file.write"),
        (10, "permissions.writes", "allow"),
        (11, "workspace", "permissions.workspace"),
        (12, "name", None),
    ]
    assert "IRIS_PROVIDER_API_KEYS__" in found[2].message and "repeats line 1" in found[-1].message
    assert "sk-planted-key" not in str(found)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", 1, "is empty"),
        ("- a\n", 1, "must be a mapping"),
        (HEAD + "tools:\n\tbuiltin: []\n", 5, "tabs"),
        ("name: a\nsystem: Rule: be kind\n", 2, "Quote text"),
        ("name: a\nsystem：你好\nmodel: a/b\n", 2, "full-width"),
        ("name:\u00a0a\nmodel: a/b\n", 2, "Line 1 has a no-break"),
        ("name:a\nmodel: a/b\n", 2, "space after the colon in line 1"),
        ("system: |\n  a\u2028b\nname: a\n", 2, "U+2028"),
        ("```yaml\nname: a\n```", 1, "Markdown fence"),
        ('name: "C:\\Users"\n', 1, "single quotes"),
        ("name: 'open\nmodel: a/b\n", 1, "quotes"),
        ("name: a\nmodel: a/b\nsystem: {{ x }}\n", 3, "Quote"),
        (HEAD + "---\nname: b\n", 5, "second YAML document"),
        (HEAD + "skills: *nowhere\n", 4, "no anchor"),
        (HEAD + "skills: &self [*self]\n", 4, "no anchor"),
        ("name: !!python/name:os.getcwd\n", 1, "not supported"),
        ("name: a\nsystem: \x1b[31m\n", 2, "control character"),
        ("name: 助手".encode("gbk"), None, "Save it as UTF-8"),
        ("name: a".encode("utf-16-le"), None, "byte-order mark"),
    ],
)
def test_a_malformed_file_says_where_and_why(problems, content, line, cause):
    (problem,) = problems(content)
    assert problem.line == line and cause in problem.message


def laughs(first):
    return f"a0: &a0 {first}\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEAD + "#" * 2**20, "1 MiB"),
        ("a: " + "[" * 500_000, "more than 64 deep"),
        ("a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)), "more than 64 deep"),
        (laughs("x"), "100,000 nodes"),
        (laughs("x" * 500_000), "16 MiB"),
        (f"a: &a {{{'k' * 600}: 1}}\n{'k' * 600}: *a", "key of more than 1,024"),
    ],
    ids=["size", "depth", "depth through aliases", "nodes", "text", "key"],
)
def test_a_file_past_a_limit_is_refused(problems, content, cause):
    assert cause in problems(content)[0].message


def test_the_wrong_file_altogether_gives_a_hundred_problems_and_a_count(problems):
    found = problems(HEAD + "".join(f"k{n}: 1\n" for n in range(150)))
    assert len(found) == 101 and "50 more problems" in found[0].message


def read(text):
    return read_yaml(SourceDocument(document_id="d", kind="agent", original_path="a.yaml", text=text)).data


WORDS = st.text("abn oy:-#字'\"\n", max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None)
@given(VALUES, st.booleans())
def test_what_pyyaml_writes_is_read_back(value, flow):
    assert read(yaml.safe_dump(value, default_flow_style=flow, allow_unicode=True)) == value


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.lists(
        st.sampled_from(
            [*"\n\t :-?[]{},'\"|>#%\\", "a", "1", "<<: ", "&x ", "*x ", "!!str ", "---\n", "\x85"]
        )
    ).map("".join)
)
def test_any_text_gives_a_value_or_a_located_error(text):
    try:
        read(text)
    except IrisConfigError as error:
        assert error.problems[0].line >= 1
