"""The providers that need only their usual environment variables."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    url: str | None
    """The base of its OpenAI-compatible API. None if every installation has its own."""
    key_variables: tuple[str, ...] = ()
    """Any one of them holds the key."""
    url_variable: str | None = None
    url_path: str = ""
    """What follows the host, if the variable gives only that."""
    port: int | None = None
    """For a local server, whose variable may lack scheme and port."""
    needs_key: bool = True
    strict: bool = False
    """It refuses parameters that OpenAI lacks."""
    takes_schema: bool = False
    """It honours a `response_format` of `json_schema`. Others are told the schema in the prompt."""
    max_tokens: str = "max_tokens"
    litellm: str | None = None
    """For a provider without the OpenAI protocol: its prefix in LiteLLM, which finds the credentials itself."""
    price_list: str | None = None
    """Its id in genai-prices."""


def _hosted(url: str, *key_variables: str, prices: str | None = None, schema: bool = False) -> Preset:
    return Preset(url, key_variables, price_list=prices, takes_schema=schema)


COMPATIBLE = Preset(None, needs_key=False, takes_schema=True)

PRESETS = {
    "openai": Preset(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        url_variable="OPENAI_BASE_URL",
        strict=True,
        takes_schema=True,
        max_tokens="max_completion_tokens",
        price_list="openai",
    ),
    "azure_openai": Preset(
        None,
        ("AZURE_OPENAI_API_KEY",),
        url_variable="AZURE_OPENAI_ENDPOINT",
        url_path="/openai/v1",
        strict=True,
        takes_schema=True,
        max_tokens="max_completion_tokens",
        price_list="azure",
    ),
    "anthropic": Preset(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        url_variable="ANTHROPIC_BASE_URL",
        url_path="/v1",
        strict=True,
        price_list="anthropic",
    ),
    "google": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        strict=True,
        takes_schema=True,
        price_list="google",
    ),
    "ollama": Preset(None, url_variable="OLLAMA_HOST", url_path="/v1", port=11434, needs_key=False, takes_schema=True),
    "bedrock": Preset(
        None,
        ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ROLE_ARN"),
        strict=True,
        litellm="bedrock",
        price_list="aws",
    ),
    "vertex_ai": Preset(
        None, ("GOOGLE_APPLICATION_CREDENTIALS",), strict=True, litellm="vertex_ai", price_list="google"
    ),
    "baichuan": _hosted("https://api.baichuan-ai.com/v1", "BAICHUAN_API_KEY"),
    "cohere": _hosted("https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY", "CO_API_KEY", prices="cohere"),
    "deepseek": _hosted("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", prices="deepseek"),
    "fireworks": _hosted("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", prices="fireworks", schema=True),
    "groq": _hosted("https://api.groq.com/openai/v1", "GROQ_API_KEY", prices="groq"),
    "hunyuan": _hosted("https://api.hunyuan.cloud.tencent.com/v1", "HUNYUAN_API_KEY"),
    "minimax": _hosted("https://api.minimaxi.com/v1", "MINIMAX_API_KEY", prices="minimax"),
    "mistralai": _hosted("https://api.mistral.ai/v1", "MISTRAL_API_KEY", prices="mistral", schema=True),
    "modelscope": _hosted("https://api-inference.modelscope.cn/v1", "MODELSCOPE_API_KEY", "MODELSCOPE_SDK_TOKEN"),
    "moonshot": _hosted("https://api.moonshot.cn/v1", "MOONSHOT_API_KEY", prices="moonshotai"),
    "nvidia": _hosted("https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
    "openrouter": _hosted("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", prices="openrouter"),
    "siliconflow": _hosted("https://api.siliconflow.cn/v1", "SILICONFLOW_API_KEY"),
    "stepfun": _hosted("https://api.stepfun.com/v1", "STEPFUN_API_KEY", "STEP_API_KEY"),
    "togetherai": _hosted("https://api.together.xyz/v1", "TOGETHER_API_KEY", prices="together"),
    "tongyi": _hosted("https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "volcengine_maas": _hosted("https://ark.cn-beijing.volces.com/api/v3", "ARK_API_KEY", "VOLCENGINE_API_KEY"),
    "wenxin": _hosted("https://qianfan.baidubce.com/v2", "QIANFAN_API_KEY"),
    "x": _hosted("https://api.x.ai/v1", "XAI_API_KEY", prices="x-ai", schema=True),
    "yi": _hosted("https://api.lingyiwanwu.com/v1", "YI_API_KEY"),
    "zhipuai": _hosted("https://open.bigmodel.cn/api/paas/v4", "ZHIPUAI_API_KEY", prices="zhipuai"),
}

_ALIASES = {"azure": "azure_openai", "gemini": "google", "volcengine": "volcengine_maas", "xai": "x"}


def short_name(provider: str) -> str:
    """Dify spells a provider `openai`, or with its plugin, `langgenius/openai/openai`."""
    name = provider.rpartition("/")[2].strip().lower()
    return _ALIASES.get(name, name)
