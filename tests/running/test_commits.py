"""A task whose workspace is an old commit."""

import pytest

from support.agents import checked, first_trial, mistake, refreshed, run_suite
from support.coding import ANY, install_claude, link, needs_sandbox
from support.grading import suite_at, write_task
from support.projects import Scratch
from support.provider import FakeProvider, call

EXAM = "grep -q mended cart.txt # the hidden test\n"
PACKAGE = {"node_modules/a.js": ""}
EVERYTHING = "cat cart.txt; find . -path ./.git -prune -o ! -type d -print | sort"
HISTORY = "git cat-file --batch-all-objects --batch | tr -cd '[:print:]\\n'"


def shell(script, **more):
    return {"agent": {"type": "command", "command": ["sh", "-c", script]}} | more


def old_commit(scratch, files=None):
    remote = scratch.with_remote()
    old = scratch.commit({"cart.txt": "broken\n"} | (files or {}))
    scratch.commit({"cart.txt": "mended\n", "hidden/exam.sh": EXAM}, "Mend the cart")
    return old, remote


def at(scratch, commit, config, **task):
    return write_task(scratch, config, workspace={"commit": commit}, **{"outcome": ANY} | task)


def said(scratch):
    trial = first_trial(scratch, {"EVAL_API_KEY": "never used"})
    assert trial["status"] == "pass", trial
    return trial["evidence"]["response"]


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs_sandbox)])
def test_the_agent_gets_the_files_and_no_other_history(scratch, sandbox):
    old, _ = old_commit(scratch, {".gitattributes": "cart.txt export-ignore"})
    script = f"{EVERYTHING}; git status --short; git log --all --format=%s; {HISTORY}"
    response = said(at(scratch, old[:8], shell(script, sandbox=sandbox)))
    assert response.startswith("broken\n./.gitattributes\n./cart.txt\nInitial commit\n")
    assert "mend" not in response.lower()


def test_the_repository_is_the_same_in_every_trial_and_run(scratch):
    old, _ = old_commit(scratch)
    script = "ls -la . .git .git/objects/*; cksum .git/index; git log; git commit -qam x; touch b"
    at(scratch, old, shell(script + "; echo > cart.txt; git commit -qam Edit || exit 1"))
    trials = [each for _ in range(2) for each in run_suite(scratch, trials=2).trials]
    assert [each["status"] for each in trials] == ["pass"] * 4
    assert len({each["evidence"]["response"] for each in trials}) == 1


def test_another_tasks_hidden_tests_do_not_change_the_files(scratch):
    old, _ = old_commit(scratch, {"tests/a.sh": ""})
    other = {
        "id": "u",
        "prompt": "a",
        "outcome": [{"type": "command", "run": ["true"], "hidden": "tests"}],
    }
    at(scratch, old, shell(EVERYTHING)).write({"tasks/u.yaml": other})
    trials = run_suite(scratch, {"EVAL_API_KEY": "never used"}).trials
    assert "./tests/a.sh" in next(e for e in trials if e["task"] == "t")["evidence"]["response"]


def test_the_suite_of_then_and_of_today_is_left_out(scratch):
    check = {"type": "command", "run": "sh {root}/verify.sh", "hidden": "exams"}
    then = {
        "evals/passgate.yaml": {"agent": {}, "tasks": "cases"},
        "evals/cases/a.yaml": {"id": "a", "prompt": "SECRET", "outcome": [check]},
        "evals/exams/a.sh": "SECRET",
        "evals/verify.sh": "SECRET",
        "invalid/passgate.yaml": "SECRET",
        "invalid/tasks/a.yaml": "SECRET",
        "hidden/early.sh": "SECRET",
        "tasks/.old.yaml": "SECRET",
        "assets/logo.txt": "kept",
    }
    link(scratch, {"out": scratch.root / "hidden"})
    old, _ = old_commit(scratch, then)
    outcome = [{"type": "command", "run": "true", "hidden": "hidden"}]
    config, copies = shell(f"{EVERYTHING}; {HISTORY}"), {"logo.txt": "assets/logo.txt"}
    response = said(at(scratch, old, config, outcome=outcome, copies=copies))
    assert response.startswith("broken\n./assets/logo.txt\n./cart.txt\n./logo.txt\n")
    assert "SECRET" not in response


def test_todays_instructions_take_the_place_of_the_old_ones(scratch):
    names = ("CLAUDE.md", "src/CLAUDE.md", ".claude/skills/gone/SKILL.md", "docs/rules.md")
    old, _ = old_commit(scratch, dict.fromkeys(names, "OLD"))
    scratch.git("rm", "-rq", "src", ".claude")
    scratch.commit({"CLAUDE.md": "See @docs/rules.md\n", "docs/rules.md": "NEW\n"})
    script = f"git checkout -q .; cat docs/rules.md; {EVERYTHING}; git rev-parse HEAD; {HISTORY}"
    install_claude(scratch, f"os.system({script!r})")
    response = said(at(scratch, old, {"agent": {"preset": "claude-code"}}))
    assert response.startswith("NEW\nbroken\n./CLAUDE.md\n./cart.txt\n./docs/rules.md\n")
    assert "OLD" not in response
    assert said(scratch.write({"docs/rules.md": "NEWER\n"})) == response.replace("NEW", "NEWER")


def test_changes_are_told_by_the_commits_own_rules(scratch):
    scratch.write({"kept.log": "was\n"}).git("init", "-q", "-b", "main")
    scratch.git("add", "kept.log")
    old = scratch.commit({".gitignore": "*.log"})
    scratch.commit({"kept.log": "later\n"})
    evidence = first_trial(at(scratch, old, shell("echo is | tee kept.log new.log")))["evidence"]
    assert (evidence["originals"], evidence["ignored"]) == ({"kept.log": "was\n"}, ["new.log"])


@pytest.mark.parametrize("written", ["1234567", "1234e56", "12e45678", "00ce9cf1", "'0123456'"])
def test_an_id_that_looks_like_a_number_keeps_its_spelling(scratch, written):
    text = f"id: t\nprompt: a\noutcome: [type: no_tools]\nworkspace: {{commit: {written}}}"
    write_task(scratch).write({"tasks/t.yaml": text})
    assert suite_at(scratch).tasks["t"].workspace.commit == written.strip("'")


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("{commit: 0123456}", "put it in quotes"),
        ("{commit: main}", "a branch or a tag can move"),
        ("{commit: abcdef12}", "the commit abcdef12 is neither here nor at origin"),
        (f"{{commit: {'a' * 40}}}", "is neither here nor at origin"),
        ("{shared: [a]}", "either a `folder` or a `commit`"),
        ("{folder: hidden, shared: [a]}", "there is no folder 'a' to share in hidden"),
        ("{folder: ., shared: [tasks]}", "tasks holds the suite's own files"),
        ("{folder: ., shared: [.git]}", "history cannot be shared"),
        ("{folder: ., shared: [a, a/b]}", "'a/b' is already shared"),
    ],
)
def test_a_mistake_is_named_at_its_line(scratch, written, cause):
    old_commit(scratch)
    scratch.git("push", "-q", "origin", "main")
    text = f"id: t\nprompt: a\nworkspace: {written}\noutcome: [type: no_tools]"
    found = mistake(write_task(scratch, shell("true")).write({"tasks/t.yaml": text}))
    assert "t.yaml:3: " in found
    assert cause in found


def test_writing_the_id_out_keeps_the_fingerprint_and_another_commit_does_not(scratch):
    old, _ = old_commit(scratch)
    short, whole, other = (
        run_suite(at(scratch, each, shell("echo a"))).header["fingerprints"]["tasks"]
        for each in (old[:8], old, scratch.git("rev-parse", "HEAD"))
    )
    assert short == whole != other


@pytest.mark.parametrize("digits", [8, 40])
def test_a_shallow_clone_fetches_the_commit_but_not_in_an_offline_check(scratch, digits):
    old, remote = old_commit(scratch)
    at(scratch, old[:digits], shell("cat cart.txt")).commit()
    scratch.git("push", "-q", "origin", "main")
    clone = Scratch(scratch.root.with_name("clone"))
    scratch.git("clone", "-q", "--depth=1", remote.as_uri(), clone.root)
    refs = clone.git("for-each-ref")
    assert "--fetch gets it" in clone.passgate("check", expect=2).stderr
    assert said(clone).strip() == "broken"
    assert clone.git("for-each-ref") == refs
    assert checked(clone).passed


def test_a_replay_of_git_commands_is_the_same(scratch):
    old, _ = old_commit(scratch, PACKAGE)
    look = call("shell", command="git log; git status; ls -la . node_modules")
    config = {"agent": {"tools": ["shell"]}, "baseline": {"trials": 2}}
    write_task(scratch, config, workspace={"commit": old, "shared": ["node_modules"]}, outcome=ANY)
    scratch.commit()
    with FakeProvider(lambda request: "Done." if "Initial" in str(request.body) else look) as fake:
        refreshed(scratch, fake.env())
    assert [each.state for each in checked(scratch).replays] == ["same"]
