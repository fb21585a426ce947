"""A model's original files, in a folder or on the Hugging Face Hub."""

import json
from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iris_domain.errors import IrisModelError
from iris_network.hub import HubError, HubModel

_SHARD_INDEX = "model.safetensors.index.json"
_LISTING_SECONDS = 30


@dataclass(frozen=True)
class ModelFiles:
    name: str
    file_names: Set[str]
    fetch: Callable[[str], Path]

    def has(self, file_name: str) -> bool:
        return file_name in self.file_names

    def path(self, file_name: str) -> Path:
        if not self.has(file_name):
            raise IrisModelError(f"local/{self.name} has no {file_name}.")
        return self.fetch(file_name)

    def json(self, file_name: str) -> dict[str, Any]:
        try:
            value = json.loads(self.path(file_name).read_bytes())
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise IrisModelError(f"The {file_name} of local/{self.name} is not a JSON object.")
        return value

    def weights(self) -> list[Path]:
        if self.has("model.safetensors") or not self.has(_SHARD_INDEX):
            return [self.path("model.safetensors")]
        return [self.path(shard) for shard in sorted(set(self.json(_SHARD_INDEX)["weight_map"].values()))]


def model_folder(name: str, base_dir: Path) -> Path | None:
    """The folder that `name` means, or `None` if it is a hub name. A folder that exists wins."""
    folder = base_dir / Path(name).expanduser()
    if folder.is_dir():
        return folder.resolve()
    if name.startswith((".", "~")) or Path(name).is_absolute() or name.count("/") != 1:
        raise IrisModelError(f"local/{name} is neither a folder ({folder}) nor a hub name like owner/model.")
    return None


def folder_files(name: str, folder: Path) -> ModelFiles:
    return ModelFiles(name, {file.name for file in folder.iterdir() if file.is_file()}, folder.joinpath)


def hub_files(name: str, raise_if_closed: Callable[[], None]) -> ModelFiles:
    """Each file is downloaded only when it is asked for."""
    model = HubModel(name, raise_if_closed)

    def download(file_name: str) -> Path:
        try:
            return model.download(file_name)
        except HubError as error:
            raise _download_error(name, error) from error

    try:
        return ModelFiles(name, model.file_names(_LISTING_SECONDS), download)
    except HubError as error:
        cached = model.cached_folder("config.json")
        if cached and any(cached.glob("*.safetensors")):
            return folder_files(name, cached)
        raise _download_error(name, error) from error


def _download_error(name: str, error: HubError) -> IrisModelError:
    if error.is_gated:
        return IrisModelError(f"local/{name} is gated. Accept its terms on huggingface.co, and set HF_TOKEN.")
    if error.is_missing:
        return IrisModelError(
            f"local/{name} is not a folder, and the Hugging Face Hub offers no such model "
            f"(HTTP {error.status}). Check the name; a private model needs HF_TOKEN."
        )
    return IrisModelError(f"Can't download local/{name}, whose first run needs the network: {error}")
