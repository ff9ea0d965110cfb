"""Each text by which a fault is recognised, and what only looks like it."""

import pytest

from passgate.blame.texts import Text
from passgate.blame.trials import is_outage

# An example of each pattern, and then the near misses.
SAMPLES = {
    Text.SPENT_CODE: (
        "insufficient_quota; billing_not_active; billing_error; billing_hard_limit_reached; "
        "credit_balance_exhausted; enforced_spend_limit_reached",
        "rate_limit_exceeded; billing_address; insufficient_system_resource",
    ),
    Text.BAD_KEY_CODE: (
        "invalid_api_key; API_KEY_INVALID; authentication_error",
        "invalid_request_error; invalid_key",
    ),
    Text.FILTER_CODE: (
        "content_filter; content_policy_violation; invalid_prompt; ResponsibleAIPolicyViolation",
        "invalid_content; invalid_parameter",
    ),
    Text.BLOCKED_CODE: (
        "safety; image_recitation; prohibited_content; language; spii; blocklist; content_blocked",
        "image_other; invalid_safety_setting",
    ),
    Text.MISWRITTEN_CODE: (
        "malformed_function_call; malformed_tool_call; unexpected_tool_call; too_many_tool_calls; "
        "missing_thought_signature; no_image",
        "malformed_response",
    ),
    Text.OVERFLOW_CODE: ("context_length_exceeded; request_too_large", "rate_limit_exceeded"),
    Text.SPENT: (
        "Your credit balance is too low; your specified API usage limits; "
        "your specified workspace API usage limits",
        "See your credit balance; your specified limits",
    ),
    Text.BUDGET: (
        "budget_exceeded; ExceededBudget: over; Budget has been exceeded!; Team crossed budget",
        "thinking_budget_exceeded; ExceededBudgets; budget_tokens is too low",
    ),
    Text.BAD_KEY: (
        "Invalid API key; Incorrect API key provided; API key not valid; API key invalid; "
        "API key expired",
        "invalid key in the schema; API key accepted",
    ),
    Text.MODERATED: ("This model requires moderation; Your input was flagged", "unknown flag"),
    Text.OVERFLOW: (
        "code context_length_exceeded; exceeds the available context size; "
        "exceeds the context window; exceed context limit; exceeded model_context_length; "
        "Context size has been exceeded; maximum context length is 8192; maximum prompt length; "
        "maximum model length; prompt is too long; Input is too long; "
        "The input token count (9) exceeds the maximum",
        "context deadline exceeded; the name is too long; maximum output length",
    ),
    Text.BROKEN_CALL: (
        "Failed to parse tool call; error parsing tool call; tool_use_failed",
        "failed to parse tools; tool_use_failed_over",
    ),
    Text.SIGNATURE: (
        "Invalid signature; invalid_encrypted_content; a `thinking` block was changed",
        "the content is too long; thinking is not supported",
    ),
    Text.BROKEN_HISTORY: (
        "no such tool_call_id; tool_use_ids; unknown call_id; without tool_result blocks; "
        "No tool output found",
        "tool_choice is wrong; recall_id; tool_results_limit",
    ),
    Text.OF_ACCESS: (
        "bad key; expired token; no credentials; Unauthenticated; wrong signature; over quota; "
        "rate-limited; not subscribed",
        "That order is another customer's",
    ),
    Text.NO_KEY: (
        "Not logged in; not signed in; Please run /login; please log in; Missing credentials; "
        "API key is missing; OPENAI_API_KEY is not set; The api_key option must be set; "
        "api-key required; apiKey not found; No API key; Did not find openai_api_key; "
        "Missing Anthropic API key; Invalid API key",
        "Logged in; KeyError: 'name'; the API key was accepted",
    ),
    Text.PORT_TAKEN: ("Address already in use; listen EADDRINUSE", "EADDRNOTAVAIL; name in use"),
    Text.CLIENT_MODULE: (
        "openai.A; com.openai.errors.A; anthropic.A; litellm.A; groq.A; mistralai.A; cohere.A; "
        "pydantic_ai.A; langchain_core.A; botocore.A; google.genai.A; google.api_core.A",
        "shop.openai.A; openai_helpers.A; google.protobuf.A",
    ),
    Text.CLIENT_ERROR: (
        "RateLimitError; APIConnectionError; APIConnectionTimeoutError; APITimeoutError",
        "TimeoutError; MyRateLimitError; RateLimitErrors",
    ),
    Text.OUTAGE_ERROR: (
        "RateLimitError; APIConnectionError; APITimeoutError; Timeout; InternalServerError; "
        "ServerError; ServiceUnavailable; OverloadedError; AuthenticationError; Unauthorized; "
        "PermissionDeniedError; BudgetExceededError; ResourceExhausted; ThrottlingException",
        "BadRequestError; ToolTimeout; ServerErrorPage",
    ),
    Text.OUTAGE_MESSAGE: (
        "Error code: 401; status_code: 402; 403 Forbidden; 408; Error code: 429; 529; "
        "it is Overloaded; overloaded_error",
        "Error code: 400; 404; 4290; expected 500; an overloaded method",
    ),
}


@pytest.mark.parametrize("text", Text, ids=lambda text: text.name)
def test_a_text_is_found_in_its_examples_and_not_in_its_near_misses(text):
    examples, misses = (each.split("; ") for each in SAMPLES[text])
    assert list(filter(text.is_in, examples + misses)) == examples


@pytest.mark.parametrize(
    ("exception", "message", "expected"),
    [
        ("openai.RateLimitError", "", True),
        ("RateLimitError", "", True),
        ("shop.RateLimitError", "Error code: 429", False),
        ("AssertionError", "Error code: 429", False),
        ("openai.APIStatusError", "Error code: 503", True),
        ("openai.BadRequestError", "Error code: 400", False),
        ("openai.BadRequestError", "insufficient_quota", True),
        ("anthropic.BadRequestError", "Your credit balance is too low", True),
        ("litellm.BadRequestError", "Budget has been exceeded", True),
    ],
)
def test_another_tools_exception_is_an_outage_only_if_a_client_raised_it(
    exception, message, expected
):
    assert is_outage(exception, message) is expected
