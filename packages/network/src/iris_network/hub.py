"""Downloads from the Hugging Face Hub, into the hub's own cache. Its client is imported only when used."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from iris_domain.errors import IrisError, describe_exception
from iris_network.proxies import needs_bypass

HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)


class UnusableModelError(Exception):
    """Its text completes "The model can't be used: ..."."""


class HubError(Exception):
    def __init__(self, cause: str, status: int | None = None, is_gated: bool = False) -> None:
        super().__init__(cause)
        self.status, self.is_gated = status, is_gated
        # The hub answers alike for a model that is private and one that doesn't exist.
        self.is_missing = status in (401, 403, 404)


class HubModel:
    """Its methods block, and raise `HubError`. `raise_if_stopped` ends a download with an `IrisError`."""

    def __init__(self, name: str, raise_if_stopped: Callable[[], None]) -> None:
        self._name, self._raise_if_stopped = name, raise_if_stopped

    def cached_folder(self, file: str) -> Path | None:
        """The folder into which this file was downloaded before. It causes no request."""
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self._name, file)
        return Path(path).parent if isinstance(path, str) else None

    def file_names(self, timeout_seconds: float) -> set[str]:
        return set(self._ask(timeout=timeout_seconds))

    def download(self, file: str) -> Path:
        return Path(self._ask(file=file))

    def folder(self, needed_files: Callable[[Callable[[str], bool]], list[str]], notice: str = "") -> Path:
        """A folder with the files that `needed_files` picks, of which tokenizer.json must be one.

        A model that was downloaded before causes no request at all, and no `notice`.
        """
        if cached := self.cached_folder("tokenizer.json"):
            with suppress(UnusableModelError):
                needed_files(lambda file: (cached / file).is_file())
                return cached
        wanted = needed_files(self.file_names(timeout_seconds=15).__contains__)
        if notice:
            print(notice, file=sys.stderr, flush=True)
        return {file: self.download(file) for file in wanted}["tokenizer.json"].parent

    def _ask(self, **request: Any) -> Any:
        from huggingface_hub.constants import ENDPOINT

        if needs_bypass(ENDPOINT):
            return self._ask_in_a_child(ENDPOINT, request)
        return _ask_the_hub(self._name, self._raise_if_stopped, **request)

    def _ask_in_a_child(self, mirror: str, request: dict[str, Any]) -> Any:
        """The hub's one HTTP client is the host's too, so only another process can give it other settings."""
        exempt = [os.environ.get("no_proxy"), os.environ.get("NO_PROXY"), urlsplit(mirror).hostname]
        variables = {
            "no_proxy": ",".join(filter(None, exempt)),
            "HF_ENDPOINT": mirror,
            "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)),
        }
        command = [sys.executable, "-P", "-m", __name__, str(os.getpid()), self._name, json.dumps(request)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=os.environ | variables, start_new_session=True
        ) as child:
            try:
                output = None
                while output is None:
                    self._raise_if_stopped()
                    with suppress(subprocess.TimeoutExpired):
                        output, _ = child.communicate(timeout=0.1)
            finally:
                child.kill()
        if child.returncode:
            raise HubError(f"the download's process exited with code {child.returncode}")
        answer = json.loads(output.splitlines()[-1])
        if "error" in answer:
            raise HubError(*answer["error"])
        return answer["value"]


def _ask_the_hub(
    name: str, raise_if_stopped: Callable[[], None], file: str | None = None, timeout: float | None = None
) -> str | list[str]:
    """The path of a downloaded `file`, or else the names of all the files."""
    from huggingface_hub import hf_hub_download, model_info
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
    from huggingface_hub.utils.tqdm import tqdm

    class Interruptible(tqdm):
        """The hub's own bar, which shows only on a terminal."""

        def update(self, n: float | None = 1) -> Any:
            raise_if_stopped()
            return super().update(n)

    try:
        if file:
            return hf_hub_download(name, file, tqdm_class=Interruptible)
        # Unlike the hub's other listings, this one fails at once when there is no network.
        return [sibling.rfilename for sibling in model_info(name, timeout=timeout).siblings or ()]
    except IrisError:
        raise
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        raise HubError(describe_exception(error), status, isinstance(error, GatedRepoError)) from error


def _answer_as_a_child(host: str, name: str, request: str) -> None:
    def raise_if_orphaned() -> None:
        if os.name == "posix" and os.getppid() != int(host):
            sys.exit(1)

    try:
        print(json.dumps({"value": _ask_the_hub(name, raise_if_orphaned, **json.loads(request))}))
    except HubError as error:
        print(json.dumps({"error": [str(error), error.status, error.is_gated]}))


if __name__ == "__main__":
    _answer_as_a_child(*sys.argv[1:])
