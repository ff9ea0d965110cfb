"""Run the code of an `assertion` check in a worker.

This folder is no package, so that the user's interpreter need not import passgate.
"""

from typing import Any


def run(output: str, context: Any, code: str) -> Any:
    names: dict[str, Any] = {}
    exec(code, names)
    return names["main"](output, context)
