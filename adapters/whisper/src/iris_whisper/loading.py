"""From the configuration to a recognizer that is ready."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from iris_domain.config.hosting import SpeechConfig
from iris_domain.errors import ConfigProblem, IrisConfigError, IrisError, describe_exception, nearest
from iris_network.hub import HUB_NAME, HubError, HubModel, UnusableModelError

WEIGHTS = "model.bin"
_VOCABULARIES = ("vocabulary.json", "vocabulary.txt")
_TRANSFORMERS_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_CONVERT = (
    "ct2-transformers-converter --model MODEL --output_dir FOLDER "
    "--copy_files tokenizer.json preprocessor_config.json"
)


def needed_files(exists: Callable[[str], bool]) -> list[str]:
    """The weights are last, so a download that has them is complete."""
    if not exists(WEIGHTS) and any(exists(n) or exists(f"{n}.index.json") for n in _TRANSFORMERS_WEIGHTS):
        raise UnusableModelError(
            f"it is in Transformers' format. Name a size such as base, or convert it with `{_CONVERT}`"
        )
    vocabulary = next(filter(exists, _VOCABULARIES), _VOCABULARIES[0])
    # Without tokenizer.json, faster-whisper would fetch another model's at every start.
    required = ["config.json", "tokenizer.json", vocabulary, WEIGHTS]
    if missing := [name for name in required if not exists(name)]:
        raise UnusableModelError(
            f"it has no {', '.join(missing)}. Name a size such as base, or a folder made by `{_CONVERT}`"
        )
    return [*filter(exists, ["preprocessor_config.json"]), *required]


if TYPE_CHECKING:
    from iris_whisper.recognizer import Recognizer


@contextmanager
def missing_extra_explained() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise IrisConfigError(
            f"Speech recognition needs the speech extra ({error}). Run: uv sync --extra speech"
        ) from error


def load_recognizer(config: SpeechConfig, base: Path, raise_if_stopped: Callable[[], None]) -> "Recognizer":
    """Blocks. Whatever can be checked without the model is checked before its download."""
    # The voice detector's ONNX Runtime reports to Microsoft unless this is set before it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with missing_extra_explained():
        from iris_whisper.options import SIZES, check_options
        from iris_whisper.recognizer import Recognizer
    check_options(config)
    try:
        folder = _folder_of(config.model, base, SIZES, raise_if_stopped)
        needed_files(lambda name: (folder / name).is_file())
        return Recognizer(folder, config)
    except IrisError:
        raise
    except Exception as error:  # The libraries have no common error type for a damaged file.
        cause = (
            str(error)
            if isinstance(error, UnusableModelError)
            else f"it failed to load ({describe_exception(error)}). If it is damaged, delete and get it again"
        )
        raise IrisConfigError(f"The speech model '{config.model}' can't be used: {cause}.") from error


def _folder_of(model: str, base: Path, sizes: dict[str, str], raise_if_stopped: Callable[[], None]) -> Path:
    folder = base / Path(model).expanduser()
    # A project may well have a folder called base or small that has nothing to do with speech.
    if (folder / WEIGHTS).is_file() if model in sizes else folder.is_dir():
        return folder
    if not HUB_NAME.fullmatch(name := sizes.get(model, model)):
        message = (
            f"'{model}' is not a folder ({folder}), a hub name like owner/model, "
            f"or one of the sizes {', '.join(sizes)}."
        )
        raise IrisConfigError(
            ConfigProblem(key="speech.model", message=message, suggestion=nearest(model, sizes))
        )
    try:
        return HubModel(name, raise_if_stopped).folder(needed_files)
    except HubError as error:
        raise UnusableModelError(
            f"it is not a folder, and the Hugging Face Hub doesn't offer {name} (HTTP {error.status}). "
            "Check the name. A private or gated model needs HF_TOKEN"
            if error.is_missing
            else f"its first use needs a download, which failed ({error}). "
            "Check the connection, or name a folder that has the model"
        ) from error
