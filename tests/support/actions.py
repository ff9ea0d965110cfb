"""A repository with a small command agent, checked out and run as GitHub Actions would."""

import contextlib
import itertools
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from passgate.cli import main
from support.github import REPOSITORY, TOKEN
from support.projects import Scratch

WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"]
BROKEN = WORDS[:4]
REPOSITORY_FIELDS = {"full_name": REPOSITORY, "default_branch": "main"}


def agent(broken=(), wrong="no idea"):
    """It repeats its prompt, but for the `broken` words, and counts its trials in $SPENT."""
    script = f"""
        read -r word
        echo "$word" >> "${{SPENT:-/dev/null}}"
        case " {" ".join(broken)} " in
          *" $word "*) printf '%s' '{wrong}' ;;
          *) echo "$word" ;;
        esac
    """
    return {"agent.sh": script}


def config(**more):
    command = {"type": "command", "command": ["sh", "{root}/agent.sh"], "env": ["SPENT"]}
    return {"passgate.yaml": {"agent": command, "baseline": {"trials": 6}} | more}


def suite():
    """Eight tasks, of which the last is held out."""
    tasks = [
        {"id": f"say-{word}", "prompt": word, "outcome": [{"type": "equals", "value": word}]}
        for word in WORDS
    ]
    tasks[-1]["split"] = "holdout"
    return config() | agent() | {"tasks/say.yaml": tasks}


def results(broken=(), words=WORDS, file="results.csv"):
    """What another tool's step would write."""
    rows = [f"{word},{'fail' if word in broken else 'pass'}" for word in words * 6]
    return {file: "\n".join(["task,outcome", *rows])}


def push_event(commit, ref="refs/heads/main"):
    return {"ref": ref, "after": commit, "deleted": False, "repository": REPOSITORY_FIELDS}


@dataclass
class Ran:
    code: int
    log: str
    summary: str
    outputs: dict
    spent: int
    variables: dict | None = None

    @property
    def folder(self):
        return Path(self.outputs["folder"])


class Hosted:
    """The developer's clone, its remote, and the jobs that run on depth-1 clones of that."""

    def __init__(self, folder, github, copy_of=None):
        self.folder, self.github = folder, github
        self.work = Scratch(folder / "work")
        if copy_of:
            self.remote = folder / copy_of.remote.name
            shutil.copytree(copy_of.work.root, self.work.root)
            shutil.copytree(copy_of.remote, self.remote)
            self.work.git("remote", "set-url", "origin", self.remote.as_uri())
        else:
            self.work.root.mkdir()
            self.remote = self.work.with_remote()
        self.pull = None
        self._jobs = itertools.count(1)

    def push_main(self, files):
        self.work.git("checkout", "-q", "-B", "main", *(["origin/main"] if self.pull else []))
        commit = self.work.commit(files)
        self.work.git("push", "-q", "origin", "main")
        return push_event(commit)

    def push_pull(self, files, **fields):
        """Open the pull request, or push to it. Either way its test merge is made anew."""
        git, opened = self.work.git, self.pull is None
        if opened:
            self.pull = self.github.add_pull(base=git("rev-parse", "main"), **fields)
        before = None if opened else self.pull.head
        git("checkout", "-q", "--detach", before or "main")
        self.pull.commits.append(self.work.commit(files))
        self.test_merge()
        return self.pull.event("opened" if opened else "synchronize", before=before)

    def rebase(self):
        """Force-push the pull request, as one commit on today's main."""
        git, before = self.work.git, self.pull.head
        git("checkout", "-q", "--detach", "main")
        git("merge", "-q", "--squash", before)
        self.pull.base, self.pull.commits = git("rev-parse", "main"), [self.work.commit()]
        self.test_merge()
        return self.pull.event("synchronize", before=before)

    def test_merge(self):
        git = self.work.git
        git("checkout", "-q", "--detach", "main")
        git("merge", "-q", "--no-ff", "-m", "Test merge", self.pull.head)
        git("push", "-q", "--force", "origin", "HEAD:refs/pull/1/merge")

    def merge(self):
        self.work.git("checkout", "-q", "main")
        self.work.git("merge", "-q", "--squash", self.pull.head)
        event = self.push_main({})
        self.github.merged[event["after"]] = self.pull
        return event

    def checkout(self, ref, url=None):
        clone = Scratch(self.folder / f"job-{next(self._jobs)}" / "checkout", self.work.env)
        clone.root.mkdir(parents=True)
        clone.git("init", "-q")
        clone.git("remote", "add", "origin", url or self.remote.as_uri())
        clone.git("fetch", "-q", "--depth=1", "origin", ref)
        clone.git("checkout", "-q", "--detach", "FETCH_HEAD")
        return clone

    def ci(self, event, *flags, trigger=None, env=None, files=None, process=False):
        """`files` are written as an earlier step would. Without `process` it saves the start-up."""
        is_pull = "pull_request" in event
        group = event.get("merge_group", {})
        clone = self.checkout("refs/pull/1/merge" if is_pull or group else "main").write(
            files or {}
        )
        temp = clone.root.parent
        (temp / "event.json").write_text(json.dumps(event))
        paths = {name: temp / name for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "SPENT")}
        for path in paths.values():
            path.touch()
        variables = paths | {
            "GITHUB_EVENT_NAME": trigger or ("pull_request" if is_pull else "push"),
            "GITHUB_EVENT_PATH": temp / "event.json",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_API_URL": self.github.api_url,
            "GITHUB_SERVER_URL": self.github.server_url,
            "GITHUB_RUN_ID": temp.name.removeprefix("job-"),
            "GITHUB_TOKEN": TOKEN,
            "RUNNER_TEMP": temp,
            "SSL_CERT_DIR": temp,  # The fake needs no certificate, and the system's load slowly.
        }
        variables = {name: str(value) for name, value in variables.items()} | (env or {})
        code, log = (_in_a_process if process else _in_this_process)(
            clone, ["ci", *flags], variables
        )
        summary, outputs, spent = (path.read_text() for path in paths.values())
        outputs = dict(line.split("=", 1) for line in outputs.splitlines())
        if outputs.get("artifact"):
            head = self.pull.head if is_pull else event.get("after") or group.get("head_sha")
            branch = group.get("head_ref", "change").removeprefix("refs/heads/")
            self.github.add_artifact(
                Path(outputs["folder"]), head, int(variables["GITHUB_RUN_ID"]), branch
            )
        return Ran(code, log, summary, outputs, len(spent.split()), variables)

    def link(self, ran, address):
        """The last step of that job, once its page is at `address`. Its exit code and log."""
        words = ["ci-link", "--suite", ran.outputs["suite"], address]
        return _in_this_process(self.work, words, ran.variables)


def _in_a_process(clone, words, variables):
    done = clone.passgate(*words, env=variables)
    return done.returncode, done.stdout + done.stderr


def _in_this_process(clone, words, variables):
    environ = mock.patch.dict(os.environ, clone.env | variables, clear=True)
    with environ, contextlib.chdir(clone.root):
        done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    return done.exit_code, done.output
