"""Do once what every passgate command would do at its start. The forked ones inherit it."""

import encodings.utf_8_sig  # noqa: F401
import gc
import importlib
import pkgutil

import httpcore  # noqa: F401
import jsonschema  # noqa: F401
import pytest  # noqa: F401
import regex  # noqa: F401
import tqdm  # noqa: F401
import wcmatch.glob  # noqa: F401
from anyio._backends import _asyncio  # noqa: F401
from pydantic import BaseModel

import passgate
from passgate.host import reaper
from passgate.models.list_prices import list_prices


def _build(model):
    if model.__module__.startswith("passgate."):
        model.model_rebuild()
    for each in model.__subclasses__():
        _build(each)


for module in pkgutil.walk_packages(passgate.__path__, "passgate."):
    if not module.name.endswith(("_main", "__main__")):
        importlib.import_module(module.name)
_build(BaseModel)
list_prices("unknown", "http://127.0.0.1", "openai")
# They share one reaper, which is a Python of its own and acts only if a command is killed.
reaper._pipe()
gc.freeze()
