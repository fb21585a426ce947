"""What needs neither the extra nor a model."""

import json
import subprocess
import sys

import pytest

from iris_domain.errors import IrisConfigError
from iris_embeddings import EmbeddingDecider
from iris_embeddings.layout import needed_files, read_layout
from iris_embeddings.unknown_text import unknown_text_scores

BARE = {"onnx/model.onnx": "", "tokenizer.json": ""}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def test_making_a_decider_imports_none_of_the_extra():
    code = "import sys, iris_embeddings; iris_embeddings.EmbeddingDecider(None, None); print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "iris_embeddings.decider" in modules
    assert not {"onnxruntime", "numpy", "tokenizers", "huggingface_hub"} & set(modules)


def test_only_the_needed_files_are_chosen_and_the_graph_last():
    offered = {*BARE, "model.safetensors", "onnx/model_quantized.onnx", "1_Pooling/config.json", "vocab.txt"}

    assert needed_files(offered.__contains__) == [
        "1_Pooling/config.json",
        "tokenizer.json",
        "onnx/model.onnx",
    ]


@pytest.mark.parametrize(
    ("files", "field", "value"),
    [
        ({}, "pooling", "mean"),
        (
            {"1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}},
            "pooling",
            "cls",
        ),
        ({"1_Pooling/config.json": {"pooling_mode": "lasttoken"}}, "pooling", "lasttoken"),
        ({"tokenizer_config.json": {"model_max_length": 10**30}}, "max_tokens", 256),
        ({"sentence_bert_config.json": {"max_seq_length": 128}}, "max_tokens", 128),
        (
            {"modules.json": [{"type": "models.Pooling"}, {"type": "models.Dense"}]},
            "further_layers",
            ("Dense",),
        ),
        ({"config_sentence_transformers.json": {"prompts": {"query": "q: "}}}, "query_prefix", "q: "),
        ({"config_sentence_transformers.json": {"prompts": {"passage": "p: "}}}, "candidate_prefix", "p: "),
    ],
)
def test_the_models_files_say_how_it_is_used(tmp_path, files, field, value):
    assert getattr(read_layout(write(tmp_path, BARE | files)), field) == value


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"model.safetensors": "", "tokenizer.json": ""}, "it has no onnx/model.onnx or model.onnx"),
        ({"model.onnx": ""}, "it has no tokenizer.json"),
        (BARE | {"1_Pooling/config.json": "{"}, "its 1_Pooling/config.json is damaged"),
    ],
)
async def test_an_unsuitable_folder_is_refused_with_the_cause(tmp_path, files, cause):
    write(tmp_path / "models" / "mine", files)

    with pytest.raises(IrisConfigError, match=f"'models/mine' can't be used: {cause}"):
        await EmbeddingDecider("models/mine", tmp_path).aprepare()


@pytest.mark.parametrize("name", ["./gone", "../gone", "~/gone", "/gone", "gone", "a/b/gone"])
async def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path, name):
    with pytest.raises(IrisConfigError, match=r"neither a folder \(.*gone\) nor a hub name"):
        await EmbeddingDecider(name, tmp_path).aprepare()


def test_unknown_text_counts_by_its_rarity_and_its_share_of_the_query():
    texts = ["查询天气", "查询股票", "查询航班", "Send mail"]

    weather, stock, flight, mail = unknown_text_scores("查询天气", [(0, 1), (1, 2), (3, 4)], texts)

    assert 1 == weather > stock == flight > mail == 0
    assert unknown_text_scores("Oslo weather 气", [(13, 14)], texts) == [pytest.approx(2 / 14), 0, 0, 0]
    assert unknown_text_scores("Send", [], texts) == [0] * 4
