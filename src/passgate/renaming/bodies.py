"""Go through the texts of a request or a reply, and past those that the provider has signed."""

import json
from collections.abc import Callable, Iterator
from typing import Any

USER_DATA = {
    *("input", "input_schema", "parameters", "schema"),
    *("args", "arguments", "response", "result"),
}
"""Objects under these keys are not the format's own, so no key in them has a meaning here."""
_REASONING = (
    *("thinking", "redacted_thinking", "thought"),
    *("reasoning", "response.reasoning", "compaction"),
)
_SEALED = {
    *("thinking", "thinking_blocks", "reasoning", "reasoning_content", "reasoning_details"),
    *("signature", "thoughtSignature", "thought_signature", "encrypted_content", "encrypted_index"),
    *("model", "modelVersion", "created", "created_at", "completed_at", "createTime", "updated"),
}


def is_sealed(key: str, value: Any) -> bool:
    """Whether it is the model's reasoning, a signature, or what the provider says of itself."""
    if key in _SEALED or not isinstance(value, dict):
        return key in _SEALED
    return key not in USER_DATA and (
        str(value.get("type")).startswith(_REASONING) or value.get("thought") is True
    )


def holds_data(key: str, value: Any) -> bool:
    # An event of a stream has a whole reply under `response`.
    return key in USER_DATA and isinstance(value, dict) and value.get("object") != "response"


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def rewritten(
    value: Any, change: Callable[[str], str], key: str = "", is_data: bool = False
) -> Any:
    """A copy. A number is changed as its text, since an id or a time can be one."""
    if not is_data and is_sealed(key, value):
        return value
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [rewritten(each, change, "", is_data) for each in value]
    if isinstance(value, dict):
        is_data = is_data or holds_data(key, value)
        return {
            change(name) if is_data else name: rewritten(each, change, name, is_data)
            for name, each in value.items()
        }
    if is_data and is_number(value) and (text := change(str(value))) != str(value):
        return json.loads(text) if text.replace(".", "", 1).isdecimal() and text[0] != "0" else text
    return value


def texts_in(value: Any, key: str = "", is_data: bool = False) -> Iterator[str]:
    if not is_data and is_sealed(key, value):
        return
    if isinstance(value, list):
        for each in value:
            yield from texts_in(each, "", is_data)
    elif isinstance(value, dict):
        is_data = is_data or holds_data(key, value)
        for name, each in value.items():
            yield from [name] * is_data
            yield from texts_in(each, name, is_data)
    elif isinstance(value, str) or (is_data and is_number(value)):
        yield str(value)
