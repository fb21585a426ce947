"""The CPU of `list_files` and `grep_search`, beside `find` and `grep -r`, on real Python sources."""

import asyncio
import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from itertools import count, islice
from pathlib import Path
from statistics import median

from iris_domain.cleaning import Cleaner
from iris_domain.config.tools import BuiltinTool
from iris_domain.state_files import database_files
from iris_domain.tools import ToolContext
from iris_files import FileTools, Workspace

REPEATS, PLANTED = 5, 50
NEEDLE = "\ndef quokka_handler():  # 袋鼠 Quokka 555-0123456789\n"
# As long as a usual project's, with each kind of rule.
RULES = [
    form.format(n) for n in range(25) for form in ("*.ext{}", "out{}/", "/top{}", "docs/**/tmp{}", "cache{}*")
]
# Each finds the planted files and no others, so the whole tree is read.
CASES = [
    (["find", ".", "-name", "*_planted.py"], "list_files", {"pattern": "*_planted.py"}),
    (["grep", "-rn", "quokka_handler", "."], "grep_search", {"pattern": "quokka_handler"}),
    (["grep", "-rn", "袋鼠 Q", "."], "grep_search", {"pattern": "袋鼠 Q"}),
    (["grep", "-rnE", r"\bdef \w+ka_handler\(", "."], "grep_search", {"pattern": r"\bdef \w+ka_handler\("}),
    (["grep", "-rnE", "[0-9]{3}-0123456789$", "."], "grep_search", {"pattern": "[0-9]{3}-0123456789$"}),
    (
        ["grep", "-rniE", "QUOKKA_H|NUMBAT_H", "."],
        "grep_search",
        {"pattern": "QUOKKA_H|NUMBAT_H", "ignore_case": True},
    ),
]
# It is tried on every line, and would meet the time limit in the larger tree.
RARE = (["grep", "-rnP", "(?s)quokka.handler", "."], "grep_search", {"pattern": "(?s)quokka.handler"})


def make_tree(root, size):
    """The installed packages' sources, as many times over as it takes."""
    packages = Path(sysconfig.get_path("purelib"))
    sources = sorted(packages.rglob("*.py"))
    copies = ((root / str(n) / file.relative_to(packages), file) for n in count() for file in sources)
    for number, (copy, file) in enumerate(islice(copies, size)):
        copy.parent.mkdir(parents=True, exist_ok=True)
        if number % (size // PLANTED):
            copy.write_bytes(file.read_bytes())
        else:
            copy.with_name(f"{copy.stem}_planted.py").write_bytes(file.read_bytes() + NEEDLE.encode())
    (root / ".gitignore").write_text("\n".join([*RULES, "!keep.ext1"]))


def cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def compare(root, command, name, arguments):
    hidden, cleaner = database_files(root / ".iris/session.db"), Cleaner(["sk-" + "a1B2c3" * 7])
    tools = FileTools(
        Workspace(root, hidden=hidden, cleaner=cleaner), [BuiltinTool.FILE_LIST, BuiltinTool.FILE_GREP]
    )
    context = ToolContext(session_id="s", run_id="r", call_id="c", workspace=root)
    theirs, ours = [], []
    for _ in range(REPEATS):
        began = cpu()
        printed = subprocess.check_output(
            command, cwd=root, env=os.environ | {"LC_ALL": "C.UTF-8"}, text=True
        )
        between = cpu()
        result = await tools.call(name, arguments, context)
        ours.append(cpu() - between)
        theirs.append(between - began)
        found = [line for line in result.text.splitlines() if not line.startswith("[Not searched")]
        assert sorted(found) == sorted(line[2:] for line in printed.splitlines()), result.text[-300:]
        assert len(found) == PLANTED
    bare, mine = median(theirs) * 1e3, median(ours) * 1e3
    print(f"  {' '.join(command)}: {bare:.0f} ms, Iris {mine:.0f} ms: {mine / bare:.1f} times", end="")
    print(f" (first call {ours[0] * 1e3:.0f} ms)")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            make_tree(root := Path(folder).resolve(), size)
            megabytes = sum(file.stat().st_size for file in root.rglob("*.py")) / 1e6
            print(f"{size:,} files, {megabytes:,.0f} MB")
            for case in (*CASES, RARE) if size <= 10_000 else CASES:
                asyncio.run(compare(root, *case))
