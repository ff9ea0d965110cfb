"""The shop with a model whose answers vary, so that drawing a trial again would show."""

import random

from support.agents import bot
from support.shop import CODE, model, tasks

PROMPT = ("Help.", "Be helpful.")
HARM = ("Help.", "Be careless.")
TOOL = ('"cancelled"', '"cancelled it"')
COMMENT = ("def look_up", "# It only reads.\n    def look_up")


def careless(seed=0, share=0.5):
    """Under a careless prompt it gives up on so many of the trials."""
    luck = random.Random(seed).random

    def answer(seen):
        said = model(seen)
        is_careless = "careless" in seen.body["messages"][0]["content"]
        return "no" if said == "yes" and is_careless and luck() < share else said

    return answer


def shop_files(*edits, suite=None, **config):
    code = CODE
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    config = {"run": {"concurrency": 2}} | config
    files = bot("function", code, **config)
    return files | {"tasks/all.yaml": suite or tasks(2, 4), ".gitignore": "__pycache__"}


def starts(requests):
    """How many trials began at the provider."""
    return sum(not seen.results for seen in requests)
