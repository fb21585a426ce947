"""Seeded: a run changes a tree at random, while a person edits it and its processes are killed.

REWIND_SEEDS=500 tries more than the usual few.
"""

import os
import random
import signal

import pytest

from iris.testing import call
from support.mortal_rewinds import go_on, in_a_process, open_agent, undo
from support.rewinding import lay_out, shell, tree

PATHS = ["a", "b", "c", "d/a", "d/b", "d/e", "d/e/a", "f", "f/a", "d"]
KILLED = -signal.SIGKILL


def random_command(chance):
    one, other, text = *chance.sample(PATHS, 2), chance.getrandbits(40)
    return chance.choice(
        [
            f"echo {text} > {one}",
            f"echo {text} >> {one}",
            f"rm -rf {one}",
            f"mv {one} {other}",
            f"chmod {chance.choice(['700', '755', '750'])} {one}",
            f"mkdir -p {one}",
            f"rm -rf {one}; mkdir -p {one}; echo {text} > {one}/a",
            f"rm -rf {one}; echo {text} > {one}",
            f"rm -rf {one}; ln -s missing/{text} {one}",
        ]
    )


def random_call(chance):
    script, path = (
        "; ".join(random_command(chance) for _ in range(chance.randint(1, 3))),
        chance.choice(PATHS),
    )
    return chance.choice(
        [
            [shell(script)],
            [call("act", script=script)],
            [call("read_file", file_path=path), call("write_file", file_path=path, content=script)],
        ]
    )


def a_person_edits(root, chance):
    """Returns the paths that they changed."""
    before = tree(root)
    for path in (root / name for name in chance.sample(PATHS, chance.randint(0, 2))):
        if path.is_file() and chance.random() < 0.3:
            path.unlink()
        elif path.is_file() and chance.random() < 0.3:
            path.chmod(0o604)
        elif path.parent.is_dir() and not path.is_dir() and not path.is_symlink():
            path.write_text(f"mine {chance.random()}")
    return differing(before, tree(root))


def differing(one, other):
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


@pytest.mark.parametrize("seed", range(int(os.environ.get("REWIND_SEEDS", 4))))
async def test_an_undo_restores_all_but_what_it_names_and_loses_nothing_of_a_persons(tmp_path, seed):
    chance = random.Random(seed)
    root = lay_out(tmp_path / "workspace", {name: name for name in ("a", "b", "d/a", "d/b", "d/e/a")})
    # The tree with the person's edits and none of the run's. `kept` are those that the run left as they were.
    wanted, kept, causes = tree(root), {}, set()
    for is_last in (False, False, True):
        calls = [one for _ in range(chance.randint(1, 3)) for one in random_call(chance)]
        before = tree(root)
        if not is_last and chance.random() < 0.3:
            dying = call("act", script=random_command(chance), then_die=True)
            assert await in_a_process(go_on, tmp_path, [dying]) == KILLED
            causes |= differing(before, tree(root))
        else:
            await go_on(tmp_path, [*calls, "Done." if is_last else call("ask_question", question="More?")])
        for path in differing(before, tree(root)):
            kept.pop(path, None)
        for path in a_person_edits(root, chance):
            wanted[path] = kept[path] = tree(root).get(path)
            causes.add(path)

    last = tree(root)
    if chance.random() < 0.5:
        assert await in_a_process(undo, tmp_path, chance.randrange(8)) in (KILLED, 0)
    named = {one.path.rstrip("/") for one in (await undo(tmp_path)).left_alone}
    undone = tree(root)

    assert differing(wanted, undone) <= named, "something was neither restored nor named"
    assert not differing(last, undone) & named, "what was named was not left alone"
    assert {path: undone.get(path) for path in kept} == kept, "a person's edit was lost"
    tops = {path.partition("/")[0] for path in causes}
    assert {path.partition("/")[0] for path in named} <= tops, "something was left alone for no reason"
    async with open_agent(tmp_path) as runner:
        await runner.redo("r")
    assert tree(root) == last
