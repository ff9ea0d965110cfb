import asyncio
import sys
from contextlib import aclosing

import pytest

from passgate.errors import RunnerError
from passgate.host.workers import FunctionRaised, Workers

FUNCTIONS = '''
    import os, sys, time
    from typing import Literal, Optional
    from helper import WORD

    def pid():
        print("noise", flush=True)
        os.system("echo more noise")
        return [os.getpid(), WORD, sys.stdin.read()]

    async def later(a):
        return {"a": a, "cwd": os.getcwd()}

    def raises():
        sys.exit("no")

    def hangs():
        time.sleep(600)

    def dies():
        os._exit(1)

    def floods(length):
        return "x" * length

    def typed(
        name: str, sizes: list[int], mode: Literal["a", "b"] = "a", n: Optional[float] = None, x=1
    ):
        """Does things."""
'''


@pytest.fixture
def use(scratch):
    scratch.write({"lib/f.py": FUNCTIONS, "lib/helper.py": "WORD = 'hi'", "lib/bad.py": "def ("})

    def run(steps):
        async def main():
            async with aclosing(Workers(sys.executable, scratch.root, scratch.env)) as workers:

                def call(name, file="lib/f.py", timeout=30, **kwargs):
                    return workers.call(
                        file, name, [], kwargs, cwd=scratch.root / "lib", timeout=timeout
                    )

                return await steps(call, workers)

        return asyncio.run(main())

    return run


def test_a_worker_is_reused_whatever_its_function_prints_or_raises(use):
    async def steps(call, _):
        first = await call("pid")
        with pytest.raises(FunctionRaised, match="SystemExit: no"):
            await call("raises")
        return first, await call("pid")

    first, second = use(steps)
    assert first == second
    assert first[1:] == ["hi", ""]


def test_a_coroutine_is_awaited_in_the_given_folder(use, scratch):
    assert use(lambda call, _: call("later", a=1)) == {"a": 1, "cwd": str(scratch.root / "lib")}


def test_the_pool_goes_on_after_a_function_that_is_unusable(use):
    longest = 4 * 2**20 - len('{"value": ""}\n')

    async def steps(call, _):
        for name, keys, message in [
            ("absent", {}, "f.py has no function absent"),
            ("f", {"file": "lib/bad.py"}, "cannot be loaded: SyntaxError"),
            ("f", {"file": "lib/bad.py"}, "cannot be loaded: SyntaxError"),
            ("hangs", {"timeout": 0.2}, "did not return within 0.2 s"),
            ("dies", {}, "ended while it ran lib/f.py:dies"),
            ("floods", {"length": longest + 1}, "returned more than 4 MB"),
        ]:
            with pytest.raises(RunnerError, match=message):
                await call(name, **keys)
        return await call("floods", length=longest)

    assert len(use(steps)) == longest


def test_packages_and_files_of_the_same_name_are_kept_apart(use, scratch):
    code = "from .. import TOP\nfrom .words import WORD\ndef f(): return TOP + WORD"
    for each in "ab":
        scratch.write({f"{each}/json/__init__.py": f"TOP = '{each}'\ndef f(): return TOP"})
        scratch.write({f"{each}/json/in/__init__.py": "", f"{each}/json/in/check.py": code})
        scratch.write({f"{each}/json/in/words.py": "WORD = '!'"})
        scratch.write({f"{each}/f.py": f"def f(): return '{each}.'"})

    async def steps(call, _):
        names = ("json/in/check.py", "json/__init__.py", "f.py")
        return [await call("f", f"{each}/{name}") for name in names for each in "ab"]

    assert use(steps) == ["a!", "b!", "a", "b", "a.", "b."]


def test_a_signature_becomes_a_schema(use):
    assert use(lambda _, workers: workers.describe("lib/f.py", "typed", timeout=30)) == {
        "description": "Does things.",
        "parameters": {
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "sizes": {"type": "array", "items": {"type": "integer"}},
                "mode": {"enum": ["a", "b"]},
                "n": {"anyOf": [{"type": "number"}, {"type": "null"}]},
                "x": {},
            },
            "required": ["name", "sizes"],
        },
    }
