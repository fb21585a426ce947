"""The ports for which a configuration can name anyone's adapter, and building what it names."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from iris._loading.agent_files import AgentFiles
from iris._loading.python_objects import call_factory, installed_adapters, load_callable, module_places
from iris_domain.config.access import CommandMode, SessionBackend
from iris_domain.config.decision import DecisionProvider
from iris_domain.config.features import MemoryBackend
from iris_domain.config.fields import Section
from iris_domain.config.hosting import SpeechAdapter, TraceExporter
from iris_domain.config.model import Transport
from iris_domain.config.source import KeyLines
from iris_domain.errors import IrisConfigError
from iris_domain.ports.commands import CommandEnv
from iris_domain.ports.decider import Decider
from iris_domain.ports.factories import AdapterContext
from iris_domain.ports.memory import MemoryStore
from iris_domain.ports.model import ModelClient
from iris_domain.ports.speech import ASR
from iris_domain.ports.store import Store
from iris_domain.ports.tracing import Exporter


class _Port(NamedTuple):
    key: str
    protocol: type
    built_in: type[StrEnum]
    adapters_keys: tuple[str, ...]
    """The keys beside it that only an adapter reads."""


PORTS = {
    "store": _Port("session.backend", Store, SessionBackend, ("path",)),
    "memory_store": _Port("memory.backend", MemoryStore, MemoryBackend, ("path",)),
    "model_client": _Port("model.transport", ModelClient, Transport, ("base_url", "api_style")),
    "command_env": _Port("command.mode", CommandEnv, CommandMode, ("docker", "bubblewrap", "pass_env")),
    "asr": _Port("speech.adapter", ASR, SpeechAdapter, ("model", "language", "device", "compute_type")),
    "exporter": _Port("observability.exporter", Exporter, TraceExporter, ()),
    "decider": _Port("provider", Decider, DecisionProvider, ("model",)),
}


@dataclass
class Origin:
    built_in: str | None = None
    """The name of the built-in adapter that it is, or that it wraps."""
    factory: str | None = None
    package: str | None = None


class Choice(NamedTuple):
    """One port's place in a configuration."""

    port: str
    section: Section
    keys: KeyLines
    folder: Path
    workspace: Path

    @classmethod
    def of(cls, port: str, files: AgentFiles) -> "Choice":
        config, paths = files.config, files.paths
        if port == "decider" and files.decision:
            keys = files.decision_keys
            return cls(port, files.decision, keys, Path(keys.file or "").parent, paths.workspace)
        section = getattr(config, PORTS[port].key.partition(".")[0])
        keys = config.source.keys
        return cls(port, section, keys, keys.folder_of(PORTS[port].key, paths.declared_in), paths.workspace)

    @property
    def name(self) -> str:
        return str(getattr(self.section, PORTS[self.port].key.rpartition(".")[2]))

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(dict(self.section)["options"])

    @property
    def is_built_in(self) -> bool:
        return self.name in tuple(PORTS[self.port].built_in)

    def factory(self) -> Origin:
        if ":" in self.name:
            return Origin(factory=self.name)
        entries = installed_adapters(self.port).get(self.name, [])
        packages = [f"{entry.dist.name} {entry.dist.version}" for entry in entries if entry.dist]
        if len(entries) != 1:
            owners = " and ".join(packages) or "no installed package"
            raise self.refusal(f"'{self.name}' is registered by {owners}. Write it as module:factory.")
        return Origin(factory=f"{entries[0].module}:{entries[0].attr}", package=packages[0])

    def refusal(self, message: str, beside: str | None = None) -> IrisConfigError:
        section, dot, own = PORTS[self.port].key.rpartition(".")
        return IrisConfigError(self.keys.problem(f"{section}{dot}{beside or own}", message))


class Adapters:
    """Builds and remembers a runner's configured adapters. Each is put on `closing`."""

    def __init__(self, closing: AsyncExitStack) -> None:
        self._closing = closing
        self._made: list[tuple[object, Origin]] = []

    def origin_of(self, adapter: object) -> Origin:
        """Empty for one that was injected."""
        return next((origin for made, origin in self._made if made is adapter), Origin())

    def build(self, choice: Choice, built_in: Callable[[str], Any], **more: Any) -> Any:
        """`more` is for the `AdapterContext`."""
        origin = Origin() if choice.is_built_in else choice.factory()

        def make_built_in(name: str) -> Any:
            origin.built_in = PORTS[choice.port].built_in(name)
            return self._own(built_in(origin.built_in), origin)

        if not choice.is_built_in:
            context = AdapterContext(choice.section, choice.folder, choice.workspace, make_built_in, **more)
            return self._own(_from_factory(choice, origin, context), origin)
        if choice.options:
            raise choice.refusal(f"are for a factory of your own, and {choice.name} takes none", "options")
        return make_built_in(choice.name)

    def _own(self, adapter: object, origin: Origin) -> object:
        if all(adapter is not made for made, _ in self._made):
            self._made.append((adapter, origin))
            if close := getattr(adapter, "aclose", None):
                self._closing.push_async_callback(close)
        return adapter


def factory_modules(files: AgentFiles) -> Iterator[Path]:
    choices = [Choice.of(port, files) for port in PORTS if port != "decider" or files.decision]
    choices += [
        Choice.of("model_client", files)._replace(section=one) for one in files.config.model.fallbacks
    ]
    for choice in choices:
        if not choice.is_built_in:
            # Building it says what is wrong.
            with suppress(IrisConfigError):
                yield from module_places(choice.factory().factory or "", choice.folder)


def _from_factory(choice: Choice, origin: Origin, context: AdapterContext) -> object:
    port, section = PORTS[choice.port], choice.section
    factory = load_callable(
        origin.factory or "", None if origin.package else choice.folder, choice.keys, port.key
    )
    if name := _context_parameter(factory):
        factory = partial(factory, **{name: context})
    else:
        for key in port.adapters_keys:
            if getattr(section, key) != type(section).model_fields[key].get_default(
                call_default_factory=True
            ):
                raise choice.refusal(
                    "would do nothing, as the factory takes no AdapterContext. Use options.", key
                )
    members = [member for member in vars(port.protocol) if not member.startswith("_")]
    return call_factory(factory, choice.options, members, choice.keys, port.key)


def _context_parameter(factory: Callable[..., Any]) -> str | None:
    with suppress(ValueError):  # A class that is written in C may have no signature.
        for parameter in inspect.signature(factory).parameters.values():
            # As text, since annotations may be strings.
            if AdapterContext.__name__ in str(parameter.annotation):
                return parameter.name
    return None
