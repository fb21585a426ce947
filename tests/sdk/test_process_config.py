"""`init_config`, dotenv files, providers and the search for a key."""

import os
import sys

import pytest

from iris import IrisConfigError, ProviderConfig, get_config, init_config, reset
from iris._assembly.adapters import litellm_providers
from iris._process.model_access import resolve_model_access
from iris._process.providers import builtin_names
from iris._process.settings import current_settings
from iris.agents import load_agent_config
from iris.testing import ScriptedModel


@pytest.fixture
def dotenv(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "keys.env").write_bytes(text.encode(encoding))
        return str(tmp_path / "keys.env")

    return write


@pytest.fixture
def access(agents):
    """The endpoint that a runner would use. No request is made."""

    def access(provider, api_key=None, **model):
        config = load_agent_config(agents.declare(model={"provider": provider, "base_url": None} | model))
        return resolve_model_access(
            config, current_settings(), api_key, litellm_providers, config.model.transport
        )

    return access


def test_the_process_is_configured_once_until_reset():
    with pytest.raises(IrisConfigError, match="init_config"):
        get_config()
    config = init_config()
    assert get_config() is config
    assert (config.api_key, config.provider_api_keys, config.providers) == (None, {}, {})
    assert (config.observability.service_name, config.observability.timeout_seconds) == ("iris", 5)
    with pytest.raises(IrisConfigError, match="already"):
        init_config()
    reset()
    assert init_config(api_key="k").api_key == "k"


def test_arguments_beat_the_environment_which_beats_the_dotenv_file(dotenv, monkeypatch):
    path = dotenv(
        "".join(f"IRIS_PROVIDER_API_KEYS__{name}=file\n" for name in "ABC") + "IRIS_OTHER=1\nPLANTED=1"
    )
    monkeypatch.setenv("IRIS_PROVIDER_API_KEYS__A", "env")
    monkeypatch.setenv("iris_provider_api_keys__b", "12345678")
    monkeypatch.setenv("IRIS_PROVIDER_API_KEYS__C", "")
    monkeypatch.setenv("IRIS_OBSERVABILITY__TRACES_ENDPOINT", "http://127.0.0.1:1/v1/traces")
    config = init_config(env_file=path, provider_api_keys={"a": "argument"})
    assert config.provider_api_keys == {"a": "argument", "b": "12345678", "c": "file"}
    assert config.observability.traces_endpoint == "http://127.0.0.1:1/v1/traces"
    assert "PLANTED" not in os.environ and "argument" not in repr(config)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "line", ["IRIS_API_KEY=k$1", "export iris_api_key = 'k$1' # 注释", 'IRIS_API_KEY="${PART}$1"']
)
def test_a_dotenv_file_reads_however_it_was_saved(dotenv, encoding, line):
    assert init_config(env_file=dotenv(f"PART=k\r\n\r\n# 注释\r\n{line}\r\n", encoding)).api_key == "k$1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A=1\n\nA=2", r"keys\.env:3: A: repeats line 1"),
        ("\nIRIS_API_KEY='sk-planted", r"keys\.env:2: is not NAME=value"),
        ("sk-planted", r"keys\.env:1: is not NAME=value"),
        ("$env:IRIS_API_KEY=sk-planted", r"keys\.env:1: has a name with"),
        (
            "A0=sk-planted\n" + "".join(f"A{n + 1}={f'${{A{n}}}' * 9}\n" for n in range(20)),
            "env:8: .* 16 MiB",
        ),
        ("IRIS_PROVIDERS=sk-planted", "IRIS_PROVIDERS: must be a JSON object"),
        ("IRIS_PROVIDERS__GW__BASEURL=sk-planted", "IRIS_PROVIDERS__GW__BASEURL: .*Did you mean 'base_url'"),
        (
            "IRIS_PROVIDERS__GW__BASE_URL=sk-planted",
            r"keys\.env:1: IRIS_PROVIDERS__GW__BASE_URL: must be an http",
        ),
    ],
)
def test_a_bad_dotenv_file_is_reported_without_its_values(dotenv, text, message):
    with pytest.raises(IrisConfigError, match=message) as caught:
        init_config(env_file=dotenv(text))
    assert "sk-planted" not in str(caught.value)


def test_a_missing_dotenv_file_or_unknown_argument_is_an_error(tmp_path):
    with pytest.raises(IrisConfigError, match="no such file"):
        init_config(env_file=str(tmp_path / "absent"))
    with pytest.raises(IrisConfigError, match="Did you mean 'providers'"):
        init_config(provider={})


def test_a_runner_reads_the_environment_for_itself_and_no_unnamed_dotenv_file(access, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("IRIS_PROVIDER_API_KEYS__OPENAI=stray")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IRIS_API_KEY", "from-env")
    assert access("openai").endpoint.api_key == "from-env"
    with pytest.raises(IrisConfigError):
        get_config()


def test_keys_are_looked_up_in_order(access, monkeypatch, dotenv):
    names = ["IRIS_PROVIDER_API_KEYS__DEEPSEEK", "IRIS_API_KEY", "DEEPSEEK_API_KEY"]
    for name in names:
        monkeypatch.setenv(name, f"{name.lower()}\n")
    assert access("deepseek", api_key="explicit").endpoint.api_key == "explicit"
    for name in names:
        assert access("deepseek").endpoint.api_key == name.lower()
        monkeypatch.delenv(name)
    init_config(env_file=dotenv("DEEPSEEK_API_KEY=from-file"))
    assert access("deepseek").endpoint.api_key == "from-file"


@pytest.mark.parametrize("transport", ["direct", "litellm"])
async def test_the_vendors_key_goes_to_no_other_endpoint(agents, monkeypatch, transport):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-vendor")
    agents.declare(model={"transport": transport})
    assert (await agents.runner("done").start("go")).text == "done"
    assert "sk-for-the-vendor" not in str(agents.server.headers)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            {"provider": "anthropic", "base_url": None},
            "Set IRIS_PROVIDER_API_KEYS__ANTHROPIC or ANTHROPIC_API_KEY",
        ),
        (
            {"provider": "my-gateway", "base_url": "https://gateway.invalid"},
            r"Set IRIS_PROVIDER_API_KEYS__MY_GATEWAY\.$",
        ),
        ({"base_url": "https://gateway.invalid"}, "OPENAI_API_KEY is sent only to the vendor"),
    ],
)
async def test_a_missing_key_names_the_variable_to_set(agents, model, message):
    agents.declare(model=model)
    with pytest.raises(IrisConfigError, match=message):
        await agents.runner().start("go")


def test_ollama_and_loopback_endpoints_need_no_key(access):
    assert access("ollama").obstacle is access("box", base_url="http://[::1]:1/v1").obstacle is None


async def test_an_injected_model_needs_no_key_and_no_known_provider(agents):
    agents.declare(model={"provider": "nobody-knows", "base_url": None})
    assert (await agents.runner(model_client=ScriptedModel("done")).start("go")).text == "done"


async def test_a_missing_extra_names_the_install_command(agents, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    agents.declare(model={"provider": "local", "base_url": None})
    with pytest.raises(IrisConfigError, match="uv sync --extra local"):
        await agents.runner().start("go")


async def test_a_custom_provider_gets_its_address_key_and_headers(agents, monkeypatch):
    monkeypatch.setenv("IRIS_PROVIDER_API_KEYS__MY_GATEWAY", "gateway-key")
    init_config(providers={"my-gateway": {"base_url": agents.server.url, "headers": {"X-Team": "red"}}})
    agents.declare(model={"provider": "my-gateway", "base_url": None, "api_style": "chat_completions"})
    await agents.runner("done").start("go")
    (headers,) = agents.server.headers
    assert (headers["authorization"], headers["x-team"]) == ("Bearer gateway-key", "red")
    assert agents.server.paths == ["/v1/chat/completions"]


@pytest.mark.parametrize("provider", ["gateway", "antropic"])
def test_a_provider_that_is_not_built_in_needs_a_base_url(access, provider):
    init_config(providers={"gateway": {"base_url": "", "headers": {"a": "b"}}})
    with pytest.raises(IrisConfigError, match=f"IRIS_PROVIDERS__{provider.upper()}__BASE_URL") as caught:
        access(provider)
    assert provider == "gateway" or caught.value.problems[0].suggestion == "anthropic"


def test_an_override_of_a_built_in_provider_changes_only_what_it_sets(access):
    init_config(
        providers={
            "anthropic": ProviderConfig(base_url="https://proxy.invalid"),
            "deepseek": {"headers": {"a": "b"}},
        }
    )
    anthropic, deepseek = access("anthropic").endpoint, access("deepseek").endpoint
    assert (anthropic.litellm_provider, anthropic.base_url) == ("anthropic", "https://proxy.invalid")
    assert (deepseek.litellm_provider, deepseek.base_url) == ("deepseek", "https://api.deepseek.com")
    assert access("anthropic", base_url="https://own.invalid").endpoint.base_url == "https://own.invalid"


@pytest.mark.parametrize(
    ("provider", "model", "transport"),
    [
        ("openai", {}, "direct"),
        ("openai", {"transport": "litellm"}, "litellm"),
        ("vllm", {"base_url": "http://127.0.0.1:1"}, "direct"),
        ("ollama", {}, "litellm"),
        ("xai", {}, "litellm"),
        *(
            (name, {}, "direct")
            for name in ("anthropic", "deepseek", "openrouter", "groq", "mistral", "cerebras")
        ),
    ],
)
def test_auto_means_direct_for_the_main_vendors(access, provider, model, transport):
    assert access(provider, **model).transport == transport


def test_the_list_of_providers_is_litellms():
    # Users give these two names to their own OpenAI-compatible servers.
    assert builtin_names() - {"local"} == litellm_providers() - {"custom", "vllm"}
