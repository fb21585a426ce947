"""The files of a Whisper model in CTranslate2's form."""

from collections.abc import Callable

from iris_network.hub import UnusableModelError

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
