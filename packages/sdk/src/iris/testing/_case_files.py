"""Writing a run down as a test case."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from iris._loading.cases import SUFFIXES
from iris._loading.paths import absolute
from iris._process.credential_signs import credentials_in
from iris_domain.cleaning import MASK, Cleaner
from iris_domain.documents import MAX_DOCUMENT_BYTES
from iris_domain.errors import IrisInputError
from iris_domain.secret_files import has_secret_name, may_be_private_key
from iris_runtime.arguments import check_id
from iris_runtime.reruns.case_from_run import case_from_run
from iris_runtime.service import Runner
from iris_runtime.sessions.owners import Owner

_SETTING = re.compile(r"""(?:^|[=:])[ \t]*["']?([^\s"'=]{8,}=*)["',]*[ \t]*$""", re.MULTILINE)
_FILE_PATH = re.compile(r'"file_path":\s*"([^"]+)"')


async def save_case(runner: Runner, run_id: str, path: str | os.PathLike[str]) -> Path:
    """Write a finished run as a case, to a new file or into a folder. Returns the file."""
    agent, run_id = runner.service.open_agent, check_id("run_id", run_id)
    owner = Owner(agent.store, runner.owner) if runner.owner else None
    with owner.errors() if owner else nullcontext():
        declared, images = await case_from_run(agent, await owner.run_id(run_id) if owner else run_id)
    secrets = {*agent.cleaner.secrets, *_take_out_secret_files(declared), *_credentials(declared)}
    declared = Cleaner(secrets).value(declared)
    _ignore_masked_arguments(declared["turns"][0])
    data = yaml.dump(declared, Dumper=_Readable, allow_unicode=True, sort_keys=False, width=110).encode()
    if len(data) > MAX_DOCUMENT_BYTES:
        raise IrisInputError(f"Run '{run_id}' would make a case of over 1 MiB. Choose a shorter one.")
    return await asyncio.to_thread(
        _write, absolute(path), declared["turns"][0].get("input", ""), data, images
    )


def _write(path: Path, asked: str, data: bytes, images: dict[str, bytes]) -> Path:
    if path.suffix.lower() not in SUFFIXES:
        stem = "-".join(re.findall(r"\w+", asked.lower())[:6])[:50] or "case"
        names = (f"{stem}-{number}.yaml" if number > 1 else f"{stem}.yaml" for number in count(1))
        path = next(path / name for name in names if not os.path.lexists(path / name))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
        for name, image in images.items():
            (path.parent / name).parent.mkdir(exist_ok=True)
            (path.parent / name).write_bytes(image)
    except OSError as error:
        raise IrisInputError(f"{error.filename} can't be written: {error.strerror}.") from None
    return path


def _take_out_secret_files(declared: dict[str, Any]) -> Iterator[str]:
    """Yields the values that they held, since an answer may quote one."""
    secret_calls = set[str]()
    for holder in _mappings(declared):
        arguments, texts = holder.get("arguments"), list[tuple[dict[str, Any], str]]()
        if "tool" in holder and isinstance(arguments, dict) and _is_secret(arguments.get("file_path")):
            versions = (arguments, holder.get("edit", {}))
            texts = [
                (holder, "result"),
                *((one, key) for one in versions for key in one if key != "file_path"),
            ]
        elif "function" in holder and (named := _FILE_PATH.search(str(holder["function"].get("arguments")))):
            if _is_secret(named[1]):
                secret_calls.add(holder["id"])
                holder["function"]["arguments"] = f"{{{named[0]}}}"
        elif holder.get("tool_call_id") in secret_calls:
            texts = [(holder, "content")]
        for mapping, key in texts:
            if isinstance(text := mapping.get(key), str):
                yield from _SETTING.findall(text)
                mapping[key] = MASK


def _ignore_masked_arguments(turn: dict[str, Any]) -> None:
    """A live model doesn't write the mask."""

    def masked(values: dict[str, Any]) -> list[str]:
        return [key for key, value in values.items() if MASK in str(value)]

    calls, expect = list(turn.get("calls", ())), turn["expect"]
    for call in calls:
        calls += call.get("calls", ())
        if keys := masked(call.get("arguments", {})):
            call["ignore"] = list(dict.fromkeys([*call.get("ignore", ()), *keys]))
    wanted = [pattern["arguments"] for pattern in expect.get("calls", ()) if isinstance(pattern, dict)]
    for values in (*wanted, expect.get("output", {})):
        for key in masked(values):
            del values[key]


def _is_secret(file_path: object) -> bool:
    path = PurePosixPath(str(file_path).replace("\\", "/"))
    return has_secret_name(path.parent.name, path.name) or may_be_private_key(path.parent.name, path.name)


def _credentials(declared: dict[str, Any]) -> Iterator[str]:
    for mapping in _mappings(declared):
        for key, value in mapping.items():
            for text in value if isinstance(value, list) else [value]:
                if isinstance(text, str):
                    yield from credentials_in(f'{key}="{text}"' if "\n" not in text else text)


def _mappings(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _mappings(item)


class _Readable(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        # YAML 1.2 reads more as numbers than the version that PyYAML writes, such as 1e3.
        is_numeric = tag.endswith(":str") and re.match(r"[-+.]?[0-9][\w.+-]*$", value)
        style = "|" if "\n" in value else "'" if is_numeric else style
        # Unescaped, these would be read back as plain line breaks.
        return super().represent_scalar(tag, value, '"' if re.search("[\x85\u2028\u2029]", value) else style)

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        node = super().represent_mapping(tag, mapping, flow_style)
        for key, value in node.value:
            if key.value in ("arguments", "edit", "ignore", "approvals", "never") and _length(value) < 80:
                value.flow_style = True
        return node


def _length(node: yaml.Node) -> int:
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + (80 if "\n" in node.value else 2)
    return sum(_length(part) for item in node.value for part in (item if isinstance(item, tuple) else [item]))
