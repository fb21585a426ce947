"""What the factory of an adapter can know of the agent that names it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class AdapterContext:
    """A factory gets this in a parameter that is annotated with it."""

    section: Any
    """The section that names the factory, such as a `ModelConfig`."""
    folder: Path
    """Of the file that has that section."""
    workspace: Path
    built_in: Callable[[str], Any]
    """Makes the built-in adapter of this name, as that section configures it. The runner closes it."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For commands: those that `command.pass_env` names."""
    hidden: tuple[Path, ...] = ()
    """For commands: the files and folders that they should not see."""
    guarded: tuple[Path, ...] = ()
    """For commands: those that they should not change."""
