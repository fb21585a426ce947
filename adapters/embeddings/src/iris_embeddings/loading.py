"""From a model's name to a ranker that is ready."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from iris_domain.errors import IrisConfigError, describe_exception
from iris_embeddings.layout import needed_files, read_layout
from iris_network.hub import HUB_NAME, HubError, HubModel, UnusableModelError

if TYPE_CHECKING:
    from iris_embeddings.ranker import Ranker


def load_ranker(model: str, base: Path, raise_if_closed: Callable[[], None]) -> "Ranker":
    """Blocks. The extra's libraries are imported only here, and only once they are needed."""
    try:
        layout = read_layout(_folder_of(model, base, raise_if_closed))
        from iris_embeddings.ranker import Ranker

        return Ranker(layout, raise_if_closed)
    except Exception as error:  # The libraries have no common error type for a damaged file.
        cause = str(error) if isinstance(error, UnusableModelError) else describe_exception(error)
        raise IrisConfigError(f"The embedding model '{model}' can't be used: {cause.rstrip('.')}.") from error


def _folder_of(model: str, base: Path, raise_if_closed: Callable[[], None]) -> Path:
    folder = base / Path(model).expanduser()
    if folder.is_dir():
        return folder
    if not HUB_NAME.fullmatch(model):
        raise UnusableModelError(f"it is neither a folder ({folder}) nor a hub name like owner/model")
    try:
        notice = f"Downloading the embedding model {model}. This happens once."
        return HubModel(model, raise_if_closed).folder(needed_files, notice)
    except HubError as error:
        raise UnusableModelError(
            f"it is not a folder, and the Hugging Face Hub offers no such model (HTTP {error.status}). "
            "Check the name. A private or gated model needs HF_TOKEN"
            if error.is_missing
            else f"its first use needs a download, which failed ({error})"
        ) from error
