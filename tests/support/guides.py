"""Do what a page of the manual says."""

import re
import shlex
import subprocess

from support.projects import REPOSITORY

_BLOCK = re.compile(r"(?:as\s`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def text_of(place):
    """Of a page such as `tasks`, or of a section such as `tasks#checks`."""
    page, _, section = place.partition("#")
    text = (REPOSITORY / "docs" / f"{page}.md").read_text()
    if not section:
        return text
    [found] = [e for e in text.split("\n## ") if anchor(e.partition("\n")[0]) == section]
    return found


def blocks(text):
    """The language and the text of each, and the name of its file if it has one.

    That stands in a comment on its first line, or else in "Save this as `NAME`:".
    """
    for announced, language, body in _BLOCK.findall(text):
        named = re.match(r"# (\S+)\n", body)
        yield language, body, named[1] if named else announced


def save(scratch, place):
    return scratch.write({name: text for _, text, name in blocks(text_of(place)) if name})


def follow(scratch, place, provider=None):
    """Write its files and run its commands. Each must exit as its comment says, or else with 0.

    A block of text must be part of what the command before it printed. The provider is a fake one,
    and nothing is installed. Returns the number of requests that each passgate command made.
    """
    paid, printed = [], ""
    for language, text, name in blocks(text_of(place)):
        if language == "text":
            assert text.strip() in " ".join(printed.split())
        elif name:
            # An agent that slips at random would make this test do so too.
            scratch.write({name: text.replace("random.random()", "1")})
        for line in text.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            if program == "export":
                scratch.env |= dict(word.split("=") for word in words)
                is_anthropic = "EVAL_PROVIDER" not in scratch.env
                scratch.env["EVAL_BASE_URL"] = provider.root if is_anthropic else provider.url
            elif program == "passgate":
                before = len(provider.requests) if provider else 0
                code = int(line.partition("# exits with ")[2] or 0)
                printed = scratch.passgate(*words, expect=code).stdout
                paid.append(len(provider.requests) - before if provider else 0)
            elif program == "git":
                scratch.git(*words)
            elif "install" not in words:
                subprocess.run(["sh", "-c", line], cwd=scratch.root, check=True)
    return paid
