"""OpenAI's Chat Completions, as OpenAI and the many compatible servers speak it."""

from collections.abc import Iterator, Sequence
from typing import Any

from passgate.host.json_text import as_text
from passgate.models import wire
from passgate.models.formats import anthropic, gemini
from passgate.models.results import read_result
from passgate.models.usage import read_usage
from passgate.models.wire import Call, Event, Json, ModelTurn, Result, Said, ToolSpec
from passgate.records import Role
from passgate.suite.model_config import Api

API = Api.OPENAI_CHAT
PATH = "/chat/completions"

_DONE = "[DONE]"
_ROLES = {"system": Role.SYSTEM, "developer": Role.SYSTEM, "user": Role.USER}
_FAILURES = gemini.FAILURES | {
    "LENGTH": wire.CUT_OFF,
    "MODEL_LENGTH": wire.CUT_OFF,
    "CONTENT_FILTER": wire.FILTERED,
    "REFUSAL": wire.REFUSED,
}
_FAULTS = {"ABORT", "NETWORK_ERROR", *gemini.FAULTS}
_COUNTS = ("prompt_tokens", "completion_tokens")
_SENT_WHOLE = {"role", "id", "type", "name"}


def request(system: str | None, messages: list[Json], tools: Sequence[ToolSpec]) -> Json:
    opening = [{"role": "system", "content": system}] if system else []
    body: Json = {"messages": opening + messages}
    if tools:
        body["tools"] = [{"type": "function", "function": tool._asdict()} for tool in tools]
    return body


def follow_up(reply: Json, results: Sequence[Result]) -> list[Json]:
    message = reply["choices"][0]["message"]
    identifiers = iter(result.call_id for result in results)
    calls = [
        call if _call(call).hosted else _repeated(call, next(identifiers))
        for call in message["tool_calls"]
    ]
    answers = [{"role": "tool", "tool_call_id": r.call_id, "content": r.text} for r in results]
    return [message | {"role": "assistant", "tool_calls": calls}, *answers]


def _repeated(call: Json, identifier: str) -> Json:
    function = call.get("function") or {}
    function = function | {"arguments": wire.valid_arguments(function.get("arguments"))}
    return call | {"id": identifier, "type": "function", "function": function}


def history(request: Json) -> Iterator[Said | Result]:
    for message in request["messages"]:
        if message["role"] == "tool":
            yield read_result(message.get("tool_call_id"), message.get("content"))
        elif message["role"] == "function":
            yield read_result(None, message.get("content"))._replace(name=message.get("name"))
        elif role := _ROLES.get(message["role"]):
            yield Said(role, wire.text_of(message.get("content")))


def read(reply: Json) -> ModelTurn:
    choice = reply["choices"][0]
    message = choice["message"]
    # The older `functions` of a request are answered with one `function_call`.
    older = [{"function": message["function_call"]}] if message.get("function_call") else []
    searches = (message.get("provider_specific_fields") or {}).get("web_search_results")
    reasons = _reasons(choice)
    failures = (_FAILURES[each] for each in reasons if each in _FAILURES)
    failure = wire.REFUSED if message.get("refusal") else next(failures, None)
    faults = (wire.ended_with(each) for each in reasons if each in _FAULTS)
    return ModelTurn(
        text=wire.text_of(message.get("content") or message.get("refusal")),
        calls=[_call(call) for call in message.get("tool_calls") or older],
        usage=read_usage(reply.get("usage") or choice.get("usage") or {}, _COUNTS),
        results=list(anthropic.results_in(searches or ())),
        failure=failure,
        fault=None if failure else next(faults, None),
    )


def _reasons(choice: Json) -> list[str]:
    """Gemini's own reason follows a colon here, and proxies keep it beside a plain `stop`."""
    places = (choice, choice.get("provider_specific_fields") or {})
    given = [choice.get("finish_reason"), *(each.get("native_finish_reason") for each in places)]
    return [word.strip().upper() for each in given if each for word in each.split(":")]


def _call(call: Json) -> Call:
    function = call.get("function") or call.get("custom") or {}
    arguments = function.get("arguments", function.get("input"))
    # LiteLLM lists the calls that Anthropic ran among the agent's own.
    hosted = str(call.get("id")).startswith("srvtoolu_")
    return wire.read_call(call.get("id"), function.get("name"), arguments, hosted=hosted)


def compose(identifier: str, text: str, calls: Sequence[Call]) -> Json:
    message: Json = {"role": "assistant", "content": (text or None) if calls else text}
    if calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": as_text(call.args)},
            }
            for call in calls
        ]
    reason = "tool_calls" if calls else "stop"
    return {
        "id": identifier,
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def events(reply: Json) -> Iterator[Event]:
    def chunk(choices: list[Json], usage: Json | None = None) -> Event:
        fields = {"object": "chat.completion.chunk", "choices": choices, "usage": usage}
        return Event(None, wire.dump(reply | fields))

    for index, choice in enumerate(reply["choices"]):
        for delta in _deltas(choice["message"]):
            yield chunk([{"index": index, "delta": delta, "finish_reason": None}])
        yield chunk([{"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}])
    if reply.get("usage"):
        yield chunk([], reply["usage"])
    yield Event(None, _DONE)


def _deltas(message: Json) -> Iterator[Json]:
    content = message.get("content")
    opening = {key: value for key, value in message.items() if key != "tool_calls"}
    yield opening | {"content": None if content is None else ""}
    for piece in wire.halves(wire.text_of(content)):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        function = call.get("function") or {}
        yield {"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]}
        for piece in wire.halves(as_text(function.get("arguments") or "")):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def relayed(event: Event, request: Json) -> list[Event]:
    """An agent that did not ask for the chunk with the usage may fail on its empty `choices`."""
    options = request.get("stream_options")
    wants_usage = isinstance(options, dict) and options.get("include_usage")
    return [event] if wants_usage or not _only_usage(event) else []


def is_blank(payload: Json) -> bool:
    deltas = (choice.get("delta") or {} for choice in payload.get("choices") or ())
    return not any(value for delta in deltas for key, value in delta.items() if key != "role")


def closes(event: Event, payload: Json) -> bool:
    return event.data.strip() == _DONE


def finishes(payload: Json) -> bool:
    return any(choice.get("finish_reason") for choice in payload.get("choices") or ())


def _only_usage(event: Event) -> bool:
    """Whether this is the chunk without choices that `include_usage` adds to a stream."""
    chunk = wire.as_value(event.data)
    return isinstance(chunk, dict) and bool(chunk.get("usage")) and not chunk.get("choices")


def assemble(payloads: Sequence[Json]) -> Json:
    reply: Json = {}
    choices: dict[int, Json] = {}
    for chunk in payloads:
        reply |= {key: value for key, value in chunk.items() if value is not None}
        for part in chunk.get("choices") or ():
            choice = choices.setdefault(part.get("index") or 0, {"message": {"role": "assistant"}})
            choice |= {key: value for key, value in part.items() if key != "delta" and value}
            _merge(choice["message"], part.get("delta") or {})
    for choice in choices.values():
        for call in choice["message"].get("tool_calls", ()):
            call.pop("index", None)
    whole = [choices[index] | {"index": index} for index in sorted(choices)]
    return reply | {"object": "chat.completion", "choices": whole}


def _merge(whole: Json, delta: Json) -> None:
    for key, piece in delta.items():
        before = whole.get(key)
        if key == "tool_calls":
            for call in piece or ():
                _merge(_call_for(call, whole.setdefault(key, [])), call)
        elif isinstance(piece, dict):
            whole[key] = before if isinstance(before, dict) else {}
            _merge(whole[key], piece)
        elif isinstance(piece, str | list) and before and key not in _SENT_WHOLE:
            same = type(before) is type(piece)
            whole[key] = before + piece if same else _parts(before) + _parts(piece)
        elif piece or before is None:
            whole[key] = piece


def _parts(content: str | list[Json]) -> list[Json]:
    """Some servers stream text and lists of typed parts in turn."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def _call_for(piece: Json, calls: list[Json]) -> Json:
    """The call that a piece continues, or a new one. Some servers omit or repeat `index`."""
    index: Any = piece.get("index")
    last = next((call for call in reversed(calls) if index in (None, call.get("index"))), None)
    if last is not None:
        named = (piece.get("function") or {}).get("name")
        same = piece["id"] == last.get("id") if piece.get("id") else index is not None
        if same or not named:
            return last
    calls.append({})
    return calls[-1]
