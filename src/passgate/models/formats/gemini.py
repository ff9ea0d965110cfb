"""Google's generateContent. The model and the choice of a stream are in the path."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from passgate.blame.refusals import BROKEN_CALL
from passgate.models import wire
from passgate.models.results import read_result
from passgate.models.wire import Call, Event, Json, ModelTurn, Result, Said, ToolSpec
from passgate.records import Role, Usage
from passgate.suite.model_config import Api

API = Api.GEMINI
PATH = "/v1beta/models/-:generateContent"

_FILTERS = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "ESCALATION"),
    *("MODEL_ARMOR", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
FAILURES = {
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), wire.CUT_OFF),
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"), BROKEN_CALL),
    **dict.fromkeys(_FILTERS, wire.FILTERED),
    "TOO_MANY_TOOL_CALLS": "the model made more tool calls than the provider allows in one reply",
    "MISSING_THOUGHT_SIGNATURE": "the agent did not send the model's thought signatures back",
    "NO_IMAGE": "the model made no image",
}
"""The reasons that lie in what the agent asked or the model wrote."""
_NO_REASON = "FINISH_REASON_UNSPECIFIED"
FAULTS = ("OTHER", "IMAGE_OTHER", "MALFORMED_RESPONSE", "PUP_LIMITED_DISABLED", _NO_REASON)
"""The provider's. In this format, so is any reason that is not known."""
MEDIA = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
_MEDIA_COUNTS = {
    "promptTokensDetails": "input_{}_tokens",
    "toolUsePromptTokensDetails": "input_{}_tokens",
    "cacheTokensDetails": "cache_{}_read_tokens",
    "candidatesTokensDetails": "output_{}_tokens",
}


def request(system: str | None, messages: list[Json], tools: Sequence[ToolSpec]) -> Json:
    body: Json = {
        "contents": [
            each
            if "parts" in each
            else {
                "role": "model" if each["role"] == "assistant" else "user",
                "parts": [{"text": each["content"]}],
            }
            for each in messages
        ]
    }
    if system:
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if tools:
        declared = [
            {"name": name, "description": description, "parametersJsonSchema": parameters}
            for name, description, parameters in tools
        ]
        body["tools"] = [{"functionDeclarations": declared}]
    return body


def follow_up(reply: Json, results: Sequence[Result]) -> list[Json]:
    parts = _parts(reply)
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    answers = [
        {key: call[key] for key in ("id", "name") if key in call}
        | {"response": {"error" if result.is_error else "output": result.text}}
        for call, result in zip(calls, results, strict=True)
    ]
    return [
        {"role": "model", "parts": parts},
        {"role": "user", "parts": [{"functionResponse": each} for each in answers]},
    ]


def history(request: Json) -> Iterator[Said | Result]:
    if system := _either(request, "systemInstruction", "system_instruction"):
        yield Said(Role.SYSTEM, system if isinstance(system, str) else _text(system["parts"]))
    waiting: list[Json] = []
    for content in _listed(request["contents"]):
        if content.get("role") == "model":
            calls = (
                _either(e, "functionCall", "function_call")
                for e in _listed(content.get("parts") or [])
            )
            waiting += filter(None, calls)
            continue
        parts = _listed(content["parts"])
        for part in parts:
            if answer := _either(part, "functionResponse", "function_response"):
                yield _result(answer)._replace(args=_answered(answer, waiting))
        yield Said(Role.USER, _text(parts))


def _answered(answer: Json, waiting: list[Json]) -> Any:
    """The arguments of the call that it answers, which is taken out of `waiting`."""
    named = [each for each in waiting if each.get("name") == answer.get("name")]
    call = min(named, key=lambda each: each.get("id") != answer.get("id"), default=None)
    if call is None:
        return None
    waiting.remove(call)
    return call.get("args")


def _either(fields: Json, name: str, other_spelling: str) -> Any:
    return fields.get(name) or fields.get(other_spelling)


def _listed(value: Any) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _text(parts: Any) -> str:
    return "".join(part.get("text") or "" for part in _listed(parts) if not part.get("thought"))


def _result(answer: Json) -> Result:
    # The format takes only an object, so clients wrap what the tool returned.
    response = answer.get("response") or {}
    wrapped = response.keys() - {"name"}
    if len(wrapped) == 1 and wrapped <= {"output", "result", "content"}:
        response = response[wrapped.pop()]
    return read_result(answer.get("id"), response)._replace(name=answer.get("name"))


def read(reply: Json) -> ModelTurn:
    blocked = _blocked(reply)
    parts = [] if blocked else _parts(reply)
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    reason = "SAFETY" if blocked else reply["candidates"][0].get("finishReason") or _NO_REASON
    own = [wire.read_call(each.get("id"), each.get("name"), each.get("args")) for each in calls]
    hosted = [] if blocked else list(_hosted(reply))
    return ModelTurn(
        text=_text(parts),
        calls=[*(call for call, _ in hosted), *own],
        results=[result for _, result in hosted],
        usage=_usage(reply),
        failure=FAILURES.get(reason),
        fault=None if reason == "STOP" or reason in FAILURES else wire.ended_with(reason),
    )


def _hosted(reply: Json) -> Iterator[tuple[Call, Result]]:
    """The tools that Google runs leave only traces. Each is named as in a request's `tools`."""

    def ran(name: str, args: Json, output: Any, failed: bool = False) -> tuple[Call, Result]:
        return Call(name, name, args, hosted=True), read_result(name, output, failed)

    candidate, parts = reply["candidates"][0], _parts(reply)
    grounds = candidate.get("groundingMetadata") or {}
    if queries := grounds.get("webSearchQueries"):
        yield ran("google_search", {"queries": queries}, grounds.get("groundingChunks"))
    for page in (candidate.get("urlContextMetadata") or {}).get("urlMetadata") or ():
        status = page.get("urlRetrievalStatus", "")
        yield ran("url_context", {"url": page.get("retrievedUrl")}, status, "SUCCESS" not in status)
    ends = (part["codeExecutionResult"] for part in parts if "codeExecutionResult" in part)
    for code in filter(None, (part.get("executableCode") for part in parts)):
        end: Json = next(ends, {})
        yield ran("code_execution", code, end.get("output"), end.get("outcome") != "OUTCOME_OK")


def _blocked(reply: Json) -> bool:
    return bool((reply.get("promptFeedback") or {}).get("blockReason"))


def _parts(reply: Json) -> list[Json]:
    return (reply["candidates"][0].get("content") or {}).get("parts") or []


def _usage(reply: Json) -> Usage | None:
    usage = reply.get("usageMetadata") or {}
    if usage.get("promptTokenCount") is None:
        return None
    details = Counter(web_searches=_searches(reply))
    for key, name in _MEDIA_COUNTS.items():
        for each in usage.get(key) or ():
            if medium := MEDIA.get(each.get("modality")):
                details[name.format(medium)] += each.get("tokenCount", 0)
    return Usage(
        input_tokens=usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0),
        output_tokens=usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0),
        cached_tokens=usage.get("cachedContentTokenCount", 0),
        details=+details,
    )


def _searches(reply: Json) -> int:
    grounds = (each.get("groundingMetadata") or {} for each in reply.get("candidates") or ())
    queries = sum(bool(query) for each in grounds for query in each.get("webSearchQueries") or ())
    return paid_searches(queries, reply.get("modelVersion", ""))


def paid_searches(queries: int, model: str) -> int:
    """Before Gemini 3, the fee was for the request and not for each query."""
    return min(queries, 1) if model.startswith("gemini-2") else queries


def compose(identifier: str, text: str, calls: Sequence[Call]) -> Json:
    parts: list[Json] = [{"text": text}] if text or not calls else []
    parts += [{"functionCall": {"name": call.name, "args": call.args}} for call in calls]
    content = {"role": "model", "parts": parts}
    return {
        "responseId": identifier,
        "modelVersion": "scripted",
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0},
    }


def events(reply: Json) -> Iterator[Event]:
    if not _blocked(reply) and (parts := _parts(reply)):
        if parts[0].keys() == {"text"} and parts[0]["text"]:
            parts = [{"text": piece} for piece in wire.halves(parts[0]["text"])] + parts[1:]
        for part in parts[:-1]:
            candidate = {"index": 0, "content": {"role": "model", "parts": [part]}}
            yield Event(None, wire.dump({"candidates": [candidate]}))
        first, *others = reply["candidates"]
        last = first | {"content": {"role": "model", "parts": parts[-1:]}}
        reply = reply | {"candidates": [last, *others]}
    yield Event(None, wire.dump(reply))


def relayed(event: Event, request: Json) -> list[Event]:
    return [event]


def is_blank(payload: Json) -> bool:
    return not (payload.get("candidates") and any(any(each.values()) for each in _parts(payload)))


def closes(event: Event, payload: Json) -> bool:
    return False


def finishes(payload: Json) -> bool:
    candidates = payload.get("candidates") or ()
    return _blocked(payload) or any(each.get("finishReason") for each in candidates)


def assemble(payloads: Sequence[Json]) -> Json:
    reply: Json = {}
    candidates: dict[int, Json] = {}
    for payload in payloads:
        reply |= payload
        for piece in payload.get("candidates") or ():
            whole = candidates.setdefault(piece.get("index", 0), {})
            parts = whole.get("content", {}).get("parts", [])
            for part in (piece.get("content") or {}).get("parts") or ():
                if parts and part.keys() == parts[-1].keys() == {"text"}:
                    part = {"text": parts.pop()["text"] + part["text"]}
                parts.append(part)
            whole |= piece | {"content": {"role": "model", "parts": parts}}
    return reply | {"candidates": [candidates[index] for index in sorted(candidates)]}
