"""The base agent runs from a copy of its commit, and excuses a drop only once it is proven."""

import itertools
import json
import os
import venv

from support.courier import Courier, codes
from support.echo import EDIT, Echo, names, task
from support.projects import Scratch
from support.provider import FakeProvider, Raw, Say, embeddings, fail
from support.shop import Shop, tasks

SIX = {"baseline": {"trials": 6}}
MONOREPO = """
    read -r task
    set -e
    cd "${0%/*}/.."
    cat .env data/rows vendor/tool node_modules/other/index.js > /dev/null
    mkdir -p cache
    tee cache/index < libs/words/broken > index
    broken=$(cat dist/broken node_modules/{,@shop/}words/broken "$LIBRARY/broken")
    broken+=$("$1" -c 'import words')
    [[ $broken == *$task* ]] && echo wrong || echo "$task"
"""


def why(result):
    return result["findings"][0]["code"], result["findings"][0]["figures"]["why"]


def edited(*which, **keys):
    return [task(name, **keys) if name in which else task(name) for name in names(4)]


def measure_main(courier, files=None):
    courier.scratch.git("switch", "-q", "main")
    courier.scratch.commit(files)
    assert courier.run("baseline", "refresh")[0] == 0


def test_every_way_to_the_repositorys_code_leads_the_base_agent_to_its_own_commit(scratch):
    """The agent is wrong if its build, a workspace link, a variable or an editable install
    shows it the change's library."""
    python, root = scratch.root.with_name("env") / "bin/python", scratch.root
    venv.create(python.parents[1], symlinks=True)
    [site] = python.parents[1].glob("lib/*/site-packages")
    (site / "words.pth").write_text(str(root / "libs/words/src"))
    vendor = Scratch(root.with_name("vendor")).write({"tool": "1"})
    vendor.git("init", "-q", "-b", "main")
    vendor.commit()
    builds, installed = root.with_name("builds"), root / ".venv/lib/python3.11/site-packages"
    installed.mkdir(parents=True)
    build = f"""mkdir -p dist && cp agent.sh libs/words/broken dist/ && echo "$PWD" >> {builds}
        rm -f {installed}/broken && cp libs/words/broken {installed}"""
    agent = {"type": "command", "command": ["bash", "{root}/dist/agent.sh", str(python)]}
    agent |= {"env": ["LIBRARY"], "build": ["sh", "-c", build]}
    echo = Echo(scratch, tasks=1, agent=agent, **SIX)
    scratch.env["LIBRARY"] = str(root.resolve() / "libs/words")
    ignored = {".env": "1", "data/rows": "1", "node_modules/other/index.js": ""}
    library = {
        "libs/words/broken": "",
        "libs/words/pyproject.toml": "",
        "libs/words/src/words.py": "print(open(__file__.replace('src/words.py', 'broken')).read())",
    }
    names_ignored = ".env data/ node_modules dist/ cache/ index .venv __pycache__ *.jsonl*"
    scratch.write(
        ignored | library | {"agent.sh": MONOREPO, ".gitignore": names_ignored.replace(" ", "\n")}
    )
    for link in (root / "node_modules/words", root / "node_modules/@shop/words"):
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(os.path.relpath(root / "libs/words", link.parent))
    echo.publish()
    scratch.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", vendor.root, "vendor")
    measured = scratch.commit()
    scratch.passgate("baseline", "refresh", expect=0)
    builds.unlink()

    scratch.write({"libs/words/broken": "t0"})
    result = scratch.json("gate", "--live", "--out", "run.jsonl", expect=1)
    assert (result["broken_tasks"], result["runs"]["control"]["commit"]) == (["t0"], measured)
    assert {each["status"] for each in scratch.trials("run.base.jsonl")} == {"pass"}
    written = (root / "dist/broken", root / "cache/index", root / "index", installed / "broken")
    assert {each.read_text() for each in written} == {"t0"}
    assert scratch.git("status", "--porcelain", "-uno") == "M libs/words/broken"
    assert [each == str(root) for each in builds.read_text().split()][:2] == [True, False]


def test_a_provider_that_changed_is_not_blamed_on_the_change(courier):
    courier.drifted = {"t1"}
    courier.scratch.commit({"requirements.txt": "a-new-package"})
    result = courier.scratch.json("gate", "--live", "--fresh", expect=0)
    assert result["drifted_tasks"] == ["t1"]

    with FakeProvider(courier.answer) as other:
        courier.scratch.env |= other.env()
        code, result = courier.gate("--task", "t1")
    assert (code, why(result)) == (3, ("base-agent-unproven", "other-provider"))


def test_a_resumed_gate_does_not_take_an_earlier_gates_base_agent_for_its_own(courier):
    scratch, courier.drifted = courier.scratch, {"t1"}
    arguments = ("--fresh", "--task", "t1", "--out", "run.jsonl")
    assert courier.gate(*arguments)[1]["drifted_tasks"] == ["t1"]
    base = scratch.root / "run.base.jsonl"
    header, trials = base.read_text().split("\n", 1)
    older = json.loads(header) | {"created": "2020-01-01T00:00:00Z"}
    base.write_text(f"{json.dumps(older)}\n{trials}")
    courier.drifted = set()
    assert courier.gate(*arguments, "--resume")[1]["broken_tasks"] == ["t1"]


def test_a_model_or_a_timeout_that_the_change_sets_is_no_drift(courier):
    courier.provider.replies = [lambda seen: "no" if seen.model == "weak" else courier.answer(seen)]
    environment = courier.scratch.env
    courier.scratch.env = environment | {"EVAL_MODEL": "weak"}
    code, result = courier.gate("--task", "t0")
    assert (code, result["drifted_tasks"]) == (1, [])
    assert {seen.model for seen in courier.provider.requests} == {"weak", "fake-model"}

    courier.scratch.env = environment
    courier.configure(run={"timeout": 0.001}, **SIX)
    code, result = courier.gate("--fresh", "--task", "t0")
    assert (code, result["drifted_tasks"]) == (1, [])


def test_an_alias_that_moves_to_a_better_model_hides_no_drop(scratch, provider):
    def serving(name, passes):
        """Of ten trials of a task, so many pass with each system prompt."""
        turns = {}

        def reply(seen):
            turn = next(
                turns.setdefault((seen.system, seen.prompt), itertools.count(int(seen.prompt[1:])))
            )
            text = seen.prompt if turn * 3 % 10 < passes[seen.system] else "no"
            return Say(text, edit=lambda body: body.update(model=name))

        provider.replies = [reply]

    scratch.env |= provider.env()
    scratch.git("init", "-q", "-b", "main")
    config = {"agent": {"system": "Think."}, "baseline": {"trials": 10}}
    scratch.commit({"passgate.yaml": config, "tasks/a.yaml": list(map(task, names(10)))})
    serving("fake-model-1", {"Think.": 7})
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.write({"passgate.yaml": config | {"agent": {"system": "Guess."}}})
    serving("fake-model-2", {"Think.": 10, "Guess.": 7})
    result = scratch.json("gate", "--live", expect=1)
    assert (result["runs"]["control"]["pass_rate"], "model-renamed" in codes(result)) == (1, True)


def test_a_base_agent_that_lacks_a_build_is_not_proven_even_by_the_changes_masks(courier):
    courier.set_world("needs-build", "t1")
    courier.drifted = {"t1"}
    courier.configure(replay={"mask": [" tool-missing|$"]}, **SIX)
    code, result = courier.gate("--fresh", "--task", "t1")
    assert (code, why(result)) == (3, ("base-agent-unproven", "requests-differ"))
    assert "tool-missing" in result["findings"][0]["details"]["t1"]


def test_a_package_that_breaks_a_tool_of_most_recordings_is_no_drift(scratch, provider):
    courier = Courier(scratch, provider, tasks=1, run={"concurrency": 1}, baseline={"trials": 10})
    courier.set_world("package", "works")
    provider.replies = ["t0", lambda e: {"t0": "use-tool", "t0 works": "t0"}.get(e.prompt, "sorry")]
    courier.start()
    assert [seen.prompt for seen in provider.requests].count("t0 works") == 9
    del provider.replies[0]
    courier.set_world("package", "raises")
    scratch.commit({"requirements.txt": "tool==2"})
    code, result = courier.gate()
    assert (code, why(result)) == (3, ("base-agent-unproven", "requests-differ"))


def test_a_service_is_called_again_and_the_judge_is_asked_in_a_proof(scratch, provider):
    code = """
        def reply(prompt):
            post({"input": "a"}, "/v1/embeddings").read()
            return ask(prompt)["content"] + post({}, "/providers/search/find").read().decode()
    """

    def reply(seen):
        if "embed" in seen.path:
            return embeddings(seen)
        return (
            json.dumps({"score": 1 if "rude" in seen.prompt else 5})
            if seen.model == "judge"
            else "yes"
        )

    provider.replies, shop = [reply], Shop(scratch, provider)
    with FakeProvider(Raw(" thanks")) as search:
        shop.publish(
            code=code,
            suite=tasks(0, 1, outcome=[{"type": "judge", "rubric": "It is polite."}]),
            judge={"name": "judge"},
            providers={"search": {"base_url": search.root, "url_env": "SEARCH_URL"}},
            run={"concurrency": 1},
        )
        touch = shop.check()["touch"]
        assert (touch["touched"], touch["services"], touch["same"]) == (0, True, False)
        assert (shop.gate()["verdict"], shop.paid, len(search.requests) > 6) == ("pass", [], True)
        search.replies = [Raw(" rude")]
        assert why(shop.gate()) == ("base-agent-unproven", "grades-worse")
        assert {seen.model for seen in shop.paid} >= {"judge"}


def test_an_edited_task_is_replayed_as_the_baselines_commit_defined_it(courier):
    courier.scratch.git("switch", "-q", "main")
    courier.tasks(task("t0") | {"prompt": "other"}, *map(task, names(4)[1:]))
    courier.scratch.commit()
    courier.drifted = {"t0"}
    code, comment = courier.run("gate", "--live", "--base", "main", "--format", "markdown")
    assert (code, "Details (1 task no longer guarded" in comment, "`t0`" in comment) == (
        0,
        True,
        True,
    )
    alone = courier.run("gate", "--live", "--base", "none", "--format", "json")[1]
    assert "in --base" in json.dumps(json.loads(alone)["notes"])


def test_harmful_instructions_that_reach_both_agents_are_no_drift(courier):
    scratch, prepare = courier.scratch, ["sh", "{root}/prepare.sh"]
    courier.tasks(task("t0", workspace="fixture"), task("t1", prepare=prepare))
    copying = {"prepare.sh": 'cp "$(dirname "$0")/CLAUDE.md" .'}
    (scratch.root / "review").unlink()
    courier.configure(baseline={"trials": 4})
    measure_main(courier, copying | dict.fromkeys(["CLAUDE.md", "fixture/CLAUDE.md"], "Be kind."))
    scratch.write({"fixture/CLAUDE.md": "HARM"})
    result = courier.gate()[1]
    assert (result["lost_tasks"], result["drifted_tasks"]) == (["t0"], [])
    scratch.write({"fixture/CLAUDE.md": "Be kind.", "CLAUDE.md": "HARM"})
    code, result = courier.gate()
    assert (code, why(result)) == (3, ("base-agent-unproven", "requests-differ"))


def test_an_edit_hides_no_break_from_a_base_agent_that_is_retired_or_of_another_commit(courier):
    courier.break_code("t1")
    courier.scratch.commit()
    courier.tasks(*edited("t1", behavior=EDIT))
    chosen = ("--task", "t0", "--task", "t1")
    assert courier.run("gate", "--live", "--base", "HEAD", "--out", "run.jsonl", *chosen)[0] == 3
    code, result = courier.gate("--out", "run.jsonl", "--resume", *chosen)
    assert (code, result["broken_tasks"], result["changes"]["remeasured"]) == (1, ["t1"], ["t1"])

    courier.scratch.env["EVAL_MODEL"] = "newer"
    courier.provider.replies = [lambda e: courier.answer(e) if e.model == "newer" else fail(403)]
    code, result = courier.gate("--fresh", *chosen)
    assert (code, codes(result)[0], result["acceptable"]) == (3, "edited-tasks-fell", True)
    courier.break_code()
    assert courier.gate("--fresh", *chosen)[0] == 0


def test_what_a_crashing_base_agent_says_of_a_holdout_task_stays_out_of_the_comment(scratch):
    needs_build = """
        test -e "${0%/*}/built" || { cat >&2; exit 1; }
        cat - "${0%/*}/broken"
    """
    echo = Echo(scratch, tasks=1, **SIX)
    scratch.write({"agent.sh": needs_build})
    echo.publish()
    scratch.write({"built": ""}).passgate("baseline", "refresh", expect=0)
    echo.tasks(task("held-out", split="holdout") | {"id": "t0"})
    echo.break_code("all")
    result = scratch.json("gate", "--live", expect=3)
    assert "held-out" in result["findings"][0]["details"]["t0"]
    comment = scratch.passgate("gate", "--live", "--format", "markdown", expect=3).stdout
    assert "held-out" not in comment
