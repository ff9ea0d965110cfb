import gc
import signal
import sys

import pytest
from hypothesis import settings

from support.coding import needs_sandbox
from support.projects import Scratch

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores interrupts, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Without bytecode, each worker of each run would compile every test and rewrite its assertions.
sys.dont_write_bytecode = False
# Looking through modules and tests for garbage finds none, and takes seconds.
gc.set_threshold(20_000)


@pytest.fixture
def scratch(tmp_path, request):
    root = tmp_path / "project"
    root.mkdir()
    found = Scratch(root)
    if needs_sandbox.mark in request.node.iter_markers():
        del found.env["PASSGATE_NO_SANDBOX"]
    return found
