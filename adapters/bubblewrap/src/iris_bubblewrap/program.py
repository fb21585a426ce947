"""Finding `bwrap`, and saying what to do when it can't start."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from iris_disk.private_files import real_path
from iris_domain.errors import IrisConfigError

_OR_DOCKER = "Or set command.mode: docker."
# A kernel setting, the value at which it forbids a sandbox, and the remedy.
_OBSTACLES = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces here, as on Ubuntu since 24.04. To allow them for bubblewrap, "
        "save this as /etc/apparmor.d/iris-bwrap and run `sudo apparmor_parser -r` on it:\n"
        "  abi <abi/4.0>,\n"
        "  profile iris-bwrap {program} flags=(unconfined) {{\n"
        "    userns,\n"
        "  }}\n",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "User namespaces are turned off. Run `sudo sysctl kernel.unprivileged_userns_clone=1`. ",
    ),
    (
        "user/max_user_namespaces",
        "0",
        "User namespaces are turned off. Run `sudo sysctl user.max_user_namespaces=15000`. ",
    ),
)
_SIGNS_OF_A_BAN = ("namespace", "uid map", "gid map", "RTM_NEW", "Operation not permitted")


def find_program(workspace: Path) -> Path:
    if sys.platform != "linux":
        raise IrisConfigError("command.mode: bubblewrap works only on Linux. Set command.mode: docker.")
    for folder in filter(os.path.isabs, os.get_exec_path()):
        # Never one that a command could have put there, as in the project's own virtual environment.
        if not real_path(Path(folder)).is_relative_to(workspace) and (
            found := shutil.which("bwrap", path=folder)
        ):
            return real_path(Path(found))
    raise IrisConfigError(
        "command.mode is bubblewrap, but `bwrap` is not on the PATH. Install the package `bubblewrap`, "
        f"as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`. {_OR_DOCKER}"
    )


def start_failure(program: Path, said: str, settings: Path = Path("/proc/sys")) -> IrisConfigError:
    problem = f"The bubblewrap sandbox could not start ({said.strip().rstrip('.') or 'no answer'})."
    if not any(sign in said for sign in _SIGNS_OF_A_BAN):
        return IrisConfigError(
            f"{problem} It needs a user who may enter the workspace and "
            f"run {sys.executable} without root's privileges. {_OR_DOCKER}"
        )
    for name, forbidding, remedy in _OBSTACLES:
        with suppress(OSError):
            if (settings / name).read_text().strip() == forbidding:
                return IrisConfigError(f"{problem} {remedy.format(program=program)}{_OR_DOCKER}")
    return IrisConfigError(
        f"{problem} It needs user namespaces and a /proc of its own, which most containers forbid. "
        f"Run Iris outside the container. {_OR_DOCKER}"
    )
