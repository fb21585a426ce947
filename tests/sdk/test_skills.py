import pytest

from iris import IrisConfigError
from iris.testing import ScriptedModel, call
from support.command_line import iris

SKILL = "---\nname: release\ndescription: 发布 a version\n---\n\nFirst tag it.\n\n---\nThen push.\n"
BODY = "First tag it.\n\n---\nThen push."


@pytest.fixture
def write(agents):
    agents.declare(
        skills={"enabled": True}, tools={"builtin": ["file.write"]}, permissions={"writes": "allow"}
    )

    def skill(content, folder="release", name="SKILL.md"):
        path = agents.workspace / ".agents/skills" / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return skill


async def test_the_model_sees_the_catalog_and_loads_the_body_as_it_is_then(agents, write):
    path, model = write(SKILL), ScriptedModel(call("load_skill", name="release"), "done")
    runner = agents.runner(model_client=model)
    write(SKILL.replace("push", "publish"))
    await runner.start("go", run_id="r")
    assert model.requests[0].system.endswith("- release: 发布 a version") and "tag it" not in repr(
        model.requests[0]
    )
    body = BODY.replace("push", "publish")
    assert (
        model.requests[1].messages[-1].text
        == f"[Paths in this skill are relative to .agents/skills/release/]\n\n{body}"
    )
    (adopted,) = (event for event in await runner.list_events("r") if event.kind == "source.adopted")
    assert (adopted.adopter, [(d.original_path, d.text) for d in adopted.documents]) == (
        "load_skill",
        [(str(path), body)],
    )
    described = runner.describe_configuration()
    assert [skill.name for skill in described.skill_catalog] == ["release"] and "tag it" not in repr(
        described
    )


def test_the_snapshot_follows_the_catalog_and_not_the_bodies(agents, write):
    def snapshot(text):
        write(text)
        return agents.runner().describe_configuration().configuration_snapshot_id

    assert snapshot(SKILL) == snapshot(SKILL + "More.") != snapshot(SKILL.replace("a version", "it"))


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (SKILL.encode("utf-8-sig"), "发布 a version"),
        (SKILL.replace("\n", "\r\n").encode("utf-16"), "发布 a version"),
        (
            "\n--- \nname: release\ndescription: Use when: you ship\n  a version\n---",
            "Use when: you ship a version",
        ),
        ("---\nname: 'release'\ndescription: >\n  Folded\n  text\nmetadata: {a: 1}\n---", "Folded text"),
        ("---\nname: release # a comment\ndescription: 3.10\n---", "3.10"),
        ("----\u00a0\nName: release\nDESCRIPTION: Ship\n---", "Ship"),
        ("---\nname: release\ndescription: Post in #orders, see # 2\n---", "Post in #orders, see # 2"),
        ("---\nname: release\ndescription: Post in\n  the #orders room\n---", "Post in the #orders room"),
        ("---\nname: release\ndescription: 'Ship' # a comment\n# another\n---", "Ship"),
        ("---\nname：release\ndescription：发布\n---", "发布"),
        ('---\nname: release\ndescription: "Ship" it\n\n  "now"\n---', '"Ship" it "now"'),
        ("---\nname: release\ndescription: [beta]\n---", "[beta]"),
        ('---\nname: "release"\ndescription: `git` things: all\n---', "`git` things: all"),
    ],
)
def test_a_skill_loads_as_people_save_it(agents, write, content, description):
    write(content, name="skill.md")
    (skill,) = agents.runner().describe_configuration().skill_catalog
    assert (skill.name, skill.description) == ("release", description)


@pytest.mark.parametrize(
    ("content", "name", "why"),
    [
        ("No front matter.", "SKILL.md", "must begin with front matter"),
        ("---\nname: x\ndescription: # to do\n---", "SKILL.md", "has no description"),
        ("---\nname: x\n---", "SKILL.md", "has no description"),
        ("---\nname: x\nname: y\ndescription: z\n---", "SKILL.md", "SKILL.md:3"),
        (SKILL, "SKILL.md", "has the same name as"),
        (SKILL.encode("gbk"), "SKILL.md", "is not UTF-8"),
        ("x" * 2**20 + "x", "SKILL.md", "over the limit"),
        (SKILL, "README.md", "has no SKILL.md"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_skipped_skill_is_reported_and_fails_the_build_only_if_required(agents, write, content, name, why):
    write(SKILL)
    write(content, "second", name)
    described = agents.runner().describe_configuration()
    assert len(described.skill_catalog) == 1 and why in described.warnings[0]
    agents.declare(skills={"enabled": True, "require": ["release", "second"]})
    with pytest.raises(IrisConfigError, match=f"skills.require.1: .*{why}"):
        agents.runner()


def test_check_warns_of_it(agents, write):
    write("broken")
    done = iris("check", agents.path)
    assert done.returncode == 0 and "warning: A skill was skipped" in done.stderr


async def test_an_unknown_or_vanished_skill_is_an_error_result_and_no_adoption(agents, write):
    path = write(SKILL)
    model = ScriptedModel([call("load_skill", name=name) for name in ("relase", "../x", "release")], "done")
    runner = agents.runner(model_client=model)
    path.unlink()
    await runner.start("go", run_id="r")
    misspelt, outside, vanished = (message.text for message in model.requests[1].messages[-3:])
    assert "Did you mean 'release'" in misspelt and "no skill" in outside and "no such file" in vanished
    assert "source.adopted" not in [event.kind for event in await runner.list_events("r")]


async def test_writing_a_skill_needs_approval_and_with_none_there_is_no_tool(agents, write):
    model = ScriptedModel(call("write_file", file_path=".agents/skills/new/SKILL.md", content=SKILL))
    assert (
        "own configuration"
        in (await agents.runner(model_client=model).start("go")).pending_interaction.prompt
    )
    assert ([tool.name for tool in model.requests[0].tools], model.requests[0].system) == (
        ["write_file"],
        "Be brief.",
    )


@pytest.mark.parametrize(("budget", "is_whole"), [(96_000, True), (20_000, False)])
async def test_a_long_skill_is_whole_if_the_budget_allows_and_always_names_its_folder(
    agents, write, budget, is_whole
):
    write(SKILL + "Keep each rule in mind.\n" * 3000 + "The last rule.")
    agents.declare(skills={"enabled": True}, compaction={"input_budget_tokens": budget})
    model = ScriptedModel(call("load_skill", name="release"), "done")
    await agents.runner(model_client=model).start("go")
    text = model.requests[1].messages[-1].text
    assert text.startswith("[Paths in this skill") and text.endswith("The last rule.") is is_whole


async def test_a_linked_skills_own_files_can_be_read_once_it_is_loaded(agents):
    (real := agents.folder / "shared" / "release").mkdir(parents=True)
    for path, text in {
        real / "SKILL.md": SKILL,
        real / "form.md": "A form.",
        real.parent / "other": "No",
    }.items():
        path.write_text(text, "utf-8")
    (real / "way-out").symlink_to(real.parent / "other")
    (agents.workspace / ".agents/skills").mkdir(parents=True)
    (agents.workspace / (folder := ".agents/skills/release")).symlink_to(real)
    builtin = ["file.read", "file.grep", "file.write"]
    agents.declare(skills={"enabled": True}, tools={"builtin": builtin}, permissions={"writes": "allow"})
    form, *beyond = (
        call("read_file", file_path=f"{folder}/{name}") for name in ("form.md", "way-out", "../other")
    )
    search = call("grep_search", pattern="form|No", path=folder)
    change = call("write_file", file_path=f"{folder}/form.md", content="")
    model = ScriptedModel(form, call("load_skill", name="release"), [form, search, *beyond, change], "done")
    await agents.runner(model_client=model).start("go")
    early, _, read, found, *refused = (m.text for m in model.requests[-1].messages if m.role == "tool")
    assert (read, found) == ("A form.", f"{folder}/form.md:1:A form.")
    assert ["outside the workspace" in text for text in (early, *refused)] == [True] * 4
