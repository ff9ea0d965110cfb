import signal

import pytest
from hypothesis import settings

from support.coding import needs_sandbox
from support.projects import Scratch

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores interrupts, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def scratch(tmp_path, request):
    root = tmp_path / "project"
    root.mkdir()
    found = Scratch(root)
    if needs_sandbox.mark in request.node.iter_markers():
        del found.env["PASSGATE_NO_SANDBOX"]
    return found
