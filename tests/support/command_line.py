"""The `iris` command, in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

IRIS = [sys.executable, "-m", "iris_cli"]

# Forked from a process that has done the imports, which take most of a command's time.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["pytest", "iris_cli.app", "iris_cli.driving", "iris_direct", "iris_files", "iris_sqlite"]
)


def environment(**variables):
    # Compiling every import again would double the time of each of these tests.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return inherited | {"COLUMNS": "160"} | variables


def iris(*arguments, cwd=None, stdin=b"", **variables):
    with ExitStack() as stack:
        streams = [stack.enter_context(tempfile.NamedTemporaryFile()) for _ in range(3)]
        streams[0].write(stdin)
        streams[0].flush()
        words = list(map(str, arguments))
        names = [stream.name for stream in streams]
        process = FORKS.Process(
            target=_become_iris, args=(words, cwd, environment(**variables), names), daemon=True
        )
        process.start()
        process.join(120)
        done = subprocess.CompletedProcess(
            words, process.exitcode, *(file.read().decode() for file in streams[1:])
        )
    # One that a command printed is not Iris's.
    assert "--debug" in arguments or "Traceback" not in done.stderr.replace("│ Traceback", ""), done.stderr
    return done


def _become_iris(arguments, cwd, variables, streams):
    from iris_cli import main

    for descriptor, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(os.open(path, os.O_RDWR), descriptor)
        setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", encoding="utf-8"))
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(variables)
    sys.argv, sys.dont_write_bytecode = ["iris", *arguments], False
    main()
