"""The items of Responses, the steps of Interactions and Gemini's contents, which are no chat
messages. Calls and results are read as the gateway reads them."""

from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_camel

from passgate.drafting.conversation import Entry, LoggedReply
from passgate.models.formats import gemini, interactions, responses
from passgate.models.wire import Json, Result, Said, read_call
from passgate.records import Role

_SPEAKERS = {"user_input": Role.USER, "system_input": Role.SYSTEM, "model_output": Role.ASSISTANT}
_UNSPOKEN = ("reasoning", "thought", "compaction", "mcp_list_tools", "processing_")
_ENDS = ("_call", "_call_output", "_result")
_ABOUT_A_PART = {"text", "thoughtSignature", "functionCall", "functionResponse", "thought"}


def is_item(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    if isinstance(parts := data.get("parts"), list):
        # OpenTelemetry's parts have a type.
        return bool(parts) and all(isinstance(e, dict) and "type" not in e for e in parts)
    kind = str(data.get("type"))
    return "role" not in data and (
        kind in _SPEAKERS or kind.startswith(_UNSPOKEN) or kind.endswith(_ENDS)
    )


def read_item(data: Json) -> Iterator[Entry]:
    """Raises one of MISSHAPEN."""
    item = _given(data)
    if "parts" in item:
        yield from _content(item)
    elif role := _SPEAKERS.get(item["type"]):
        blocks = item.get("content", [])
        texts = [e["text"] if e["type"] == "text" else f"[{e['type']}]" for e in blocks]
        yield from _spoken(role, texts)
    elif item["type"].startswith(_UNSPOKEN):
        return
    elif item["type"].endswith("_result"):
        yield interactions.read_step_result(item)
    elif item["type"].endswith("_call") and not item.keys() & {"call_id", "status", "output"}:
        yield LoggedReply("", [interactions.read_step_call(item)])
    else:
        turn = responses.read({"output": [item]})
        yield from [LoggedReply("", list(turn.calls))] if turn.calls else ()
        yield from turn.results


def _content(content: Json) -> Iterator[Entry]:
    parts = [{to_camel(key): e for key, e in _given(part).items()} for part in content["parts"]]
    texts = [
        part.get("text") or "".join(f"[{key}]" for key in part if key not in _ABOUT_A_PART)
        for part in parts
        if not part.get("thought")
    ]
    if content.get("role") == "model":
        calls = (part["functionCall"] for part in parts if "functionCall" in part)
        made = [read_call(each.get("id"), each["name"], each.get("args")) for each in calls]
        yield LoggedReply("".join(texts), made)
    else:
        told = gemini.history({"contents": {"parts": parts}})
        yield from (each for each in told if isinstance(each, Result))
        yield from _spoken(Role.USER, texts)


def _spoken(role: Role, texts: list[str]) -> Iterator[Entry]:
    if role is Role.ASSISTANT:
        yield LoggedReply("".join(texts), [])
    elif any(texts):
        yield Said(role, "\n".join(filter(None, texts)))


def _given(fields: Json) -> Json:
    """The clients' objects, when they are dumped, list all that they lack too."""
    return {key: value for key, value in fields.items() if value is not None}
