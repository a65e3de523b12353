"""The table of providers. docs/prices.md gives the source of each billing rule."""

from datetime import date
from decimal import Decimal
from typing import Any

from runtally.projections.providers._row import Premium, Provider, Terms

_A_TENTH_MORE = Decimal("1.1")
_SEARCH_FEE = ".*-search-", "has a fee for each call, which is not listed"
_DEARER_REGIONS = r"us-gov\.|(eu|apac|au|ca|jp)\.(?!anthropic|amazon\.nova-2|openai)"
_CLAUDE_SINCE_4_5 = r"claude-[a-z]+-(4-[5-9]|[5-9])"


def _compatible(
    vendor: str, host: str, *aliases: str, url: str | None = None, **rest: Any
) -> Provider:
    """A provider that speaks OpenAI's Chat Completions, and bills under its own name.

    With a base `url` it can play, and its variables default to the names that LiteLLM reads.
    """
    if url:
        prefix = vendor.upper()
        variables = {"key_variable": f"{prefix}_API_KEY", "url_variable": f"{prefix}_API_BASE"}
        rest = variables | rest
    return Provider(
        name=vendor,
        aliases=aliases,
        vendor=vendor,
        apis=("chat_completions",),
        hosts=(host,),
        base_url=url,
        **rest,
    )


# Where several rows fit a name, an address or an API, the first is taken. A vendor's terms are
# those of its first row.
PROVIDERS = [
    Provider(
        name="anthropic",
        aliases=("anthropic-completions", "anthropic-direct"),
        vendor="anthropic",
        terms=Terms(
            half_price_tiers=("batch",),
            premiums=(Premium("us", _CLAUDE_SINCE_4_5, _A_TENTH_MORE),),
            unbilled_refusals=("cyber", "cryptanalysis", "general_harms", None),
            billed_refusals=("bio", "frontier_llm", "reasoning_extraction"),
        ),
        apis=("messages",),
        hosts=(r"api\.anthropic\.com", r"claude\.googleapis\.com"),
        models="claude[^@]*$",
        closed_models=True,
        base_url="https://api.anthropic.com",
        tiers=("auto", "standard_only"),
        key_variable="ANTHROPIC_API_KEY",
        url_variable="ANTHROPIC_BASE_URL",
        other_url_variables=(("ANTHROPIC_API_BASE", ""), ("ANTHROPIC_API_URL", "")),
    ),
    Provider(
        name="openai",
        vendor="openai",
        terms=Terms(
            half_price_tiers=("batch", "flex"),
            premiums=(Premium("us|eu", r"gpt-(5\.[4-9]|[6-9])", _A_TENTH_MORE),),
            cache_write_12h=Decimal("2.5"),
            dearer_models=(_SEARCH_FEE,),
        ),
        apis=("chat_completions", "responses"),
        hosts=(r"((?P<region>[a-z]+)\.)?api\.openai\.com",),
        models=r"(ft:)?(gpt(?!-oss)|chatgpt|codex|computer-use|o\d|text-embedding-(3|ada))",
        closed_models=True,
        base_url="https://api.openai.com/v1",
        tiers=("auto", "default", "flex", "scale", "priority", "fast"),
        key_variable="OPENAI_API_KEY",
        url_variable="OPENAI_BASE_URL",
        other_url_variables=(("OPENAI_API_BASE", "/v1"),),
    ),
    Provider(
        name="gemini",
        aliases=("google-gla", "google-genai", "google-generative-ai", "gcp.gemini"),
        vendor="google",
        terms=Terms(
            half_price_tiers=("batch", "flex"),
            premiums=(
                Premium(".*", rf"{_CLAUDE_SINCE_4_5}|gemini-(3\.[5-9]|[4-9])", _A_TENTH_MORE),
                Premium(".*", r"claude|gemini-[12]\.", Decimal(1)),
            ),
            priced_as_input=("input_audio",),
            priced_as_cache_read=("cache_read_audio",),
            cloud_keeps_prices=((r"gemini-2\.5-(pro|flash$)", date(2026, 11, 30)),),
        ),
        apis=("chat_completions", "generate_content"),
        hosts=(r"generativelanguage\.googleapis\.com",),
        models="gemini",
        closed_models=True,
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variable="GEMINI_API_KEY",
        url_variable="GEMINI_OPENAI_BASE_URL",
        gateway_url="https://generativelanguage.googleapis.com",
        other_url_variables=(("GOOGLE_GEMINI_BASE_URL", ""), ("GEMINI_API_BASE", "/v1beta")),
    ),
    Provider(
        name="vertex",
        aliases=("vertex-ai", "vertex-ai-beta", "google-vertex", "gcp.vertex-ai"),
        vendor="google",
        apis=("generate_content", "messages"),
        hosts=(
            r"((?P<region>[a-z0-9-]+)-)?aiplatform\.googleapis\.com",
            r"aiplatform\.(?P<region>[a-z]+)\.rep\.googleapis\.com",
        ),
        models="claude.*@",
        billing_modes=("cloud",),
    ),
    Provider(
        name="bedrock",
        aliases=("amazon-bedrock", "aws-bedrock", "bedrock-converse", "bedrock-mantle"),
        vendor="aws",
        terms=Terms(
            priced_as_input=(),
            bills_model_asked_for=True,
            dearer_models=((_DEARER_REGIONS, "is listed only at the price in the US"),),
        ),
        apis=("converse", "messages"),
        hosts=(r"bedrock-(runtime|mantle)(-fips)?\.[a-z0-9-]+\.(amazonaws\.com|api\.aws)",),
        models=r"arn:aws|([a-z-]+\.)?(anthropic|amazon|meta|mistral|openai|deepseek|qwen)\.[a-z]",
        billing_modes=("cloud",),
    ),
    Provider(
        name="azure",
        aliases=("azure-openai", "azure-ai", "azure.ai.openai", "azure.ai.inference"),
        vendor="azure",
        terms=Terms(half_price_tiers=("batch",), dearer_models=(_SEARCH_FEE,)),
        apis=("chat_completions", "responses", "messages"),
        hosts=(r"[^/]+\.((openai|cognitiveservices|services\.ai)\.azure\.com|azure-api\.net)",),
        billing_modes=("cloud",),
    ),
    Provider(
        name="openrouter",
        vendor="openrouter",
        terms=Terms(charge_field="cost", routes=True),
        apis=("chat_completions",),
        hosts=(r"([a-z]+\.)?openrouter\.ai",),
        models=".*/.*:free$",
        base_url="https://openrouter.ai/api/v1",
        key_variable="OPENROUTER_API_KEY",
        url_variable="OPENROUTER_BASE_URL",
        other_url_variables=(("OPENROUTER_API_BASE", "/api/v1"),),
        streams_usage=True,
    ),
    Provider(
        name="xai",
        vendor="x-ai",
        terms=Terms(charge_field="cost_in_usd_ticks"),
        apis=("chat_completions", "responses"),
        hosts=(r"([a-z0-9-]+\.)?api\.x\.ai",),
        models="grok",
        closed_models=True,
        base_url="https://api.x.ai/v1",
        key_variable="XAI_API_KEY",
        url_variable="XAI_API_BASE",
    ),
    Provider(
        name="cohere",
        aliases=("cohere-chat",),
        vendor="cohere",
        apis=("cohere",),
        hosts=(r"api\.cohere\.(ai|com)",),
        models="command-[^:]*$",
        gateway_url="https://api.cohere.com",
        other_url_variables=(("CO_API_URL", ""),),
    ),
    _compatible(
        "groq",
        r"api\.groq\.com",
        url="https://api.groq.com/openai/v1",
        other_url_variables=(("GROQ_BASE_URL", ""),),
        streams_usage=True,
    ),
    _compatible(
        "cerebras",
        r"api\.cerebras\.ai",
        url="https://api.cerebras.ai/v1",
        other_url_variables=(("CEREBRAS_BASE_URL", ""),),
        terms=Terms(priced_as_input=("cache_read",)),
    ),
    _compatible(
        "mistral",
        r"(api|codestral)\.mistral\.ai",
        "mistral-ai",
        models=r"(open-|labs-)?((mi|code|dev|magi|mini)stral|(mix|pix|vox)tral)[^/:]*$",
        terms=Terms(half_price_tiers=("batch",)),
        url="https://api.mistral.ai/v1",
        streams_usage=True,
    ),
    _compatible(
        "deepseek",
        r"api\.deepseek\.com",
        models="deepseek[^/:]*$",
        terms=Terms(by_time_of_day=True, weekends_off_peak_from=date(2026, 8, 23)),
        url="https://api.deepseek.com",
        url_variable="DEEPSEEK_BASE_URL",
        other_url_variables=(("DEEPSEEK_API_BASE", "/beta"),),
    ),
    _compatible(
        "perplexity",
        r"api\.perplexity\.ai",
        models="pplx-|sonar",
        terms=Terms(charge_field="cost"),
        url="https://api.perplexity.ai",
    ),
    _compatible("arcee", r"api\.arcee\.ai", gateway_url="https://api.arcee.ai"),
    _compatible("avian", r"api\.avian\.io", gateway_url="https://api.avian.io"),
    _compatible("baseten", r"inference\.baseten\.co", url="https://inference.baseten.co/v1"),
    _compatible(
        "cloudflare",
        r"api\.cloudflare\.com",
        models="@cf/",
        gateway_url="https://api.cloudflare.com",
    ),
    _compatible(
        "cursor",
        r"api\.cursor\.com",
        models="composer-",
        terms=Terms(charge_field="cost"),
        gateway_url="https://api.cursor.com",
    ),
    _compatible(
        "databricks", r"[^/]+\.(databricks\.com|azuredatabricks\.net)", models="databricks-"
    ),
    _compatible("doubleword", r"api\.doubleword\.ai", gateway_url="https://api.doubleword.ai"),
    _compatible(
        "elevenlabs", r"api\.([a-z.]+\.)?elevenlabs\.io", gateway_url="https://api.elevenlabs.io"
    ),
    _compatible(
        "fireworks",
        r"api\.fireworks\.ai",
        "fireworks-ai",
        models="accounts/fireworks/",
        url="https://api.fireworks.ai/inference/v1",
    ),
    _compatible(
        "github-copilot",
        r"api\.([a-z]+\.)?githubcopilot\.com",
        gateway_url="https://api.githubcopilot.com",
    ),
    _compatible("meta", r"api\.meta\.ai", models="muse-", url="https://api.meta.ai/v1"),
    _compatible(
        "minimax",
        r"api\.minimaxi?\.(com|io)",
        models="minimax-[^:]*$",
        url="https://api.minimax.io/v1",
        url_variable="MINIMAX_BASE_URL",
    ),
    _compatible("modal", r"[^/]+\.modal\.(run|direct)"),
    _compatible(
        "moonshotai",
        r"api\.moonshot\.(ai|cn)",
        "moonshot",
        models="(kimi|moonshot-)[^:]*$",
        url="https://api.moonshot.ai/v1",
        key_variable="MOONSHOT_API_KEY",
        url_variable="MOONSHOT_API_BASE",
    ),
    _compatible("novita", r"api\.novita\.ai", url="https://api.novita.ai/v3/openai"),
    _compatible(
        "ovhcloud",
        r"oai\.endpoints\.kepler\.ai\.cloud\.ovh\.net",
        url="https://oai.endpoints.kepler.ai.cloud.ovh.net/v1",
    ),
    _compatible(
        "quicksilverpro", r"api\.quicksilverpro\.io", gateway_url="https://api.quicksilverpro.io"
    ),
    _compatible(
        "together",
        r"((?P<region>[a-z]+)-)?api\.together\.(xyz|ai)",
        "together-ai",
        url="https://api.together.ai/v1",
        url_variable="TOGETHER_AI_API_BASE",
    ),
    _compatible(
        "typesafe", r"api\.typesafe\.ai", models="jev-", gateway_url="https://api.typesafe.ai"
    ),
    _compatible(
        "voyageai",
        r"api\.voyageai\.com",
        "voyage",
        models="voyage-",
        gateway_url="https://api.voyageai.com",
    ),
    _compatible("zai", r"api\.z\.ai", url="https://api.z.ai/api/paas/v4"),
    _compatible(
        "zhipuai",
        r"open\.bigmodel\.cn",
        models="glm-[^:]*$",
        gateway_url="https://open.bigmodel.cn",
    ),
    # Hugging Face bills, at the prices of the partner in the path.
    *(
        _compatible(f"huggingface_{partner}", rf"router\.huggingface\.co/{partner}")
        for partner in (
            *("cerebras", "fireworks-ai", "groq", "hyperbolic", "nebius", "novita"),
            *("nscale", "ovhcloud", "publicai", "sambanova", "together"),
        )
    ),
    _compatible(
        "huggingface",
        r"router\.huggingface\.co",
        url="https://router.huggingface.co/v1",
        key_variable="HF_TOKEN",
        url_variable="HF_ROUTER_BASE_URL",
    ),
    Provider(
        name="anthropic-agent",
        vendor="anthropic",
        apis=("messages",),
        key_variable="ANTHROPIC_API_KEY",
        url_variable="ANTHROPIC_BASE_URL",
        billing_modes=("subscription", "api-key", "cloud"),
        is_agent=True,
        cloud_switches=(
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_USE_FOUNDRY",
            "CLAUDE_CODE_USE_BEDROCK",
        ),
        cloud_options=(
            "AWS_REGION",
            "AWS_PROFILE",
            "CLOUD_ML_REGION",
            "ANTHROPIC_VERTEX_PROJECT_ID",
            "ANTHROPIC_FOUNDRY_RESOURCE",
            "ANTHROPIC_MODEL",
            "ANTHROPIC_DEFAULT_OPUS_MODEL",
            "ANTHROPIC_DEFAULT_SONNET_MODEL",
            "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        ),
    ),
    Provider(
        name="openai-agent",
        vendor="openai",
        apis=("responses",),
        key_variable="CODEX_API_KEY",
        billing_modes=("subscription", "api-key"),
        is_agent=True,
    ),
    SIMULATED := Provider(name="simulated", vendor="simulated", apis=("messages",)),
]
