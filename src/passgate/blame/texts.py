"""Every text by which a fault is recognised, with who writes it."""

import re
from enum import Enum


class Text(Enum):
    """Each has its source, and then its patterns. Letter case does not count."""

    def __init__(self, source: str, *patterns: str) -> None:
        self.source = source
        self._pattern = "|".join(patterns)

    def is_in(self, text: str) -> bool:
        return re.search(self._pattern, text, re.IGNORECASE) is not None

    # In the codes of a provider's error.
    SPENT_CODE = (
        "OpenAI, Anthropic",
        *("insufficient_quota", "billing_(not_active|error|hard_limit)"),
        *("credit_balance", "spend_limit"),
    )
    BAD_KEY_CODE = (
        "OpenAI, Gemini, Anthropic",
        *("invalid_api_key", "api_key_invalid", "authentication_error"),
    )
    FILTER_CODE = (
        "OpenAI, Azure",
        *("content_filter", "content_policy", "invalid_prompt", "ResponsibleAI"),
    )
    BLOCKED_CODE = (
        "Gemini's Interactions",
        r"\b(image_)?(safety|recitation|prohibited_content)\b",
        r"\b(language|spii|blocklist|content_blocked)\b",
    )
    MISWRITTEN_CODE = (
        "Gemini's Interactions",
        *("malformed_(function|tool)_call", "unexpected_tool_call", "too_many_tool_calls"),
        *("missing_thought_signature", r"\bno_image\b"),
    )
    OVERFLOW_CODE = "OpenAI, Anthropic", "context_length_exceeded", "request_too_large"

    # Anywhere in a provider's error.
    SPENT = "Anthropic", "credit balance is", "specified (API|workspace API) usage limits"
    BUDGET = (
        "LiteLLM",
        *(r"\bbudget_exceeded\b", r"\bExceededBudget\b"),
        *("budget has been exceeded", "crossed budget"),
    )
    BAD_KEY = "OpenAI, Gemini", "(invalid|incorrect) api key", "api key (not valid|invalid|expired)"
    MODERATED = "OpenRouter", "moderation", "flagged"
    OVERFLOW = (
        "OpenAI, Anthropic, Gemini, vLLM, llama.cpp",
        r"\bcontext_length_exceeded\b",
        "exceed.{0,40}context[ _](length|window|size|limit)",
        "context (length|window|size).{0,20}exceeded",
        "maximum (context|prompt|model) length",
        "(prompt|input) is too long",
        "input token count.{0,40}exceeds",
    )
    BROKEN_CALL = (
        "llama.cpp, Ollama, Groq",
        *("(failed to parse|error parsing) tool call", r"\btool_use_failed\b"),
    )
    BROKEN_HISTORY = (
        "OpenAI, Anthropic",
        *(r"\btool_(call|use)_ids?\b", r"\bcall_id", r"\btool_result\b", "no tool output"),
    )
    SIGNATURE = "Anthropic, Gemini, OpenAI", "signature", "encrypted.content", "thinking.{0,2}block"

    # In a service's 403.
    OF_ACCESS = (
        "any service",
        "key|token|credential|authenticat|signature|quota|rate.?limit|subscri",
    )

    # In what an agent's program printed.
    NO_KEY = (
        "the providers' SDKs, and the coding agents",
        "not (logged|signed) in|please (run /)?log ?in|missing credentials",
        "api[ _-]?key.{0,40}(missing|not set|must be set|required|not found)",
        r"(missing|no|invalid|did not find) \S{0,20} ?api[ _-]?key",
    )
    PORT_TAKEN = "the operating system, Node", "address already in use", "EADDRINUSE"

    # In an exception that another tool's results name.
    CLIENT_MODULE = (
        "the providers' SDKs, and agent frameworks",
        r"^(com\.)?(openai|anthropic|litellm|groq|mistralai|cohere|pydantic_ai|langchain_\w+"
        r"|botocore|google\.(genai|api_core))\.",
    )
    CLIENT_ERROR = (
        "the JavaScript SDKs, whose errors name no module",
        r"^(RateLimitError|API(Connection|(Connection)?Timeout)Error)\Z",
    )
    OUTAGE_ERROR = (
        "the providers' SDKs",
        r"^(RateLimit|API(Connection|Timeout)|Timeout|InternalServer|Server|ServiceUnavailable"
        r"|Overloaded|Authentication|Unauthorized|PermissionDenied|BudgetExceeded"
        r"|ResourceExhausted|Throttling)(Error|Exception)?\Z",
    )
    OUTAGE_MESSAGE = (
        "OpenAI, pydantic-ai; Anthropic inside a stream",
        r"^\s*((Error code|status_code): )?(40[1238]|429|5\d\d)\b",
        r"\b((?-i:Overloaded)|overloaded_error)\b",
    )
