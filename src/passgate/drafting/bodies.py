"""Conversations that are logged as a request's body, with or without its reply."""

from collections.abc import Iterator, Sequence
from typing import Any

from passgate.drafting.conversation import Entry
from passgate.drafting.messages import entries_of
from passgate.drafting.reading import Value
from passgate.models.formats import interactions
from passgate.models.requests import goes_on_from
from passgate.models.wire import MISSHAPEN, Json, Said
from passgate.records import Role

KEYS = ("messages", "input", "contents", "steps")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")


def chains(values: Sequence[Value]) -> list[list[Value]]:
    """One that names the last of an earlier chain by its id is put at its end."""
    found: list[list[Value]] = []
    ends: dict[str | None, list[Value]] = {}
    for value in values:
        body = value.data if isinstance(value.data, dict) else {}
        if not (chain := ends.pop(goes_on_from(body), [])):
            found.append(chain)
        chain.append(value)
        if body.get("id"):
            ends[str(body["id"])] = chain
    return found


def read_chain(chain: Sequence[Value]) -> list[Entry]:
    return [entry for value in chain for entry in read_body(value)]


def read_body(value: Value) -> list[Entry]:
    if isinstance(value.data, list):
        return entries_of(value)
    if not value.has(*KEYS):
        raise value.mistake(f"expected a conversation: a list, or an object with {', '.join(KEYS)}")
    body = value.data
    system: list[Entry] = [Said(Role.SYSTEM, "")] if any(map(body.get, _SYSTEM)) else []
    try:
        messages = _chat(body) if "messages" in body else list(_items(body))
    except MISSHAPEN:
        raise value.mistake("this is no request of Responses, Gemini or Interactions") from None
    return system + entries_of(value._replace(data=messages))


def read_reply(value: Value) -> list[Entry]:
    """Of a reply that is logged apart from its request. A request that failed has none."""
    match value.data or None:
        case None | {"output": None}:
            return []
        case {"output": list(made)} | {"steps": list(made)}:
            return entries_of(value._replace(data=made))
    if made := _reply(value.data):
        return entries_of(value._replace(data=made))
    raise value.mistake("this is no reply of a format that passgate reads")


def _chat(body: Json) -> Any:
    match body["messages"]:
        # LangChain sends a batch of one.
        case [list(messages)] | list(messages):
            return messages + _reply(body)
    return body["messages"]


def _reply(body: Any) -> list[Any]:
    """Its message, if it is of Chat Completions, Gemini, Bedrock, LangChain or Anthropic."""
    match body:
        case (
            {"choices": [{"message": message}, *_]}
            | {"candidates": [{"content": message}, *_]}
            | {"output": {"message": {"role": _} as message}}
            | {"generations": [[{"message": message}, *_]]}
            | ({"role": "assistant"} as message)
        ):
            return [message]
    return []


def _items(body: Json) -> Iterator[Any]:
    given = body.get("input") or body.get("contents") or []
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    given = given if isinstance(given, list) else [given]
    if all("type" in each for each in given):
        given = interactions.steps_of(given)
    made = body.get("steps") or body.get("output") or []
    # An interaction that is fetched by its id starts with its input.
    if not (made and made[0]["type"] in ("user_input", "function_result")):
        yield from given
    yield from made
    yield from _reply(body)
