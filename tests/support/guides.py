"""Do what a page of the manual says."""

import re
import shlex
import subprocess

from support.projects import REPOSITORY


def blocks(page):
    """The language and the text of each."""
    text = (REPOSITORY / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def follow(scratch, page, provider):
    """Write its files and run its commands. The last must block, and print what the page quotes.

    The provider is a fake one, and nothing is installed. Returns each passgate command's requests.
    """
    parts = blocks(f"docs/{page}.md")
    lines = [line for language, text in parts if language == "sh" for line in text.splitlines()]
    paid, printed, done = [], "", 0
    for language, text in parts:
        if language == "text":
            assert text.strip() in " ".join(printed.split())
        elif name := re.match(r"# (\S+)\n", text):
            # An agent that slips at random would make this test do so too.
            scratch.write({name[1]: text.replace("random.random()", "1")})
        for line in text.splitlines() if language == "sh" else ():
            done += 1
            program, *words = shlex.split(line)
            if program == "export":
                scratch.env |= dict(word.split("=") for word in words)
                is_anthropic = "EVAL_PROVIDER" not in scratch.env
                scratch.env["EVAL_BASE_URL"] = provider.root if is_anthropic else provider.url
            elif program == "passgate":
                before = len(provider.requests)
                printed = scratch.passgate(*words, expect=int(done == len(lines))).stdout
                paid.append(len(provider.requests) - before)
            elif program == "git":
                scratch.git(*words)
            elif "install" not in words:
                subprocess.run(["sh", "-c", line], cwd=scratch.root, check=True)
    assert "Regression" in printed
    return paid
