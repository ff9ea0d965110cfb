"""A refresh in a job: forced, refused or cancelled."""

import re
import shlex
import shutil

from support.actions import suite
from support.projects import OF_A_BASELINE, refuse_pushes

CANCELLED_AFTER_FIVE = """
    read -r word
    echo "$word" >> "$SPENT"
    if [ "$(wc -l < "$SPENT")" = 6 ] && [ -n "$CANCEL" ]; then kill -INT "$PPID"; sleep 60; fi
    echo "$word"
"""


def test_a_cancelled_refresh_says_what_it_spent_and_how_to_store_it(hosted, tmp_path):
    files = suite() | {"agent.sh": CANCELLED_AFTER_FIVE}
    files["passgate.yaml"]["agent"]["env"].append("CANCEL")
    files["passgate.yaml"] |= {"run": {"concurrency": 1}, "baseline": {"trials": 1}}
    ran = hosted.ci(hosted.push_main(files), env={"CANCEL": "yes"}, process=True)
    assert (ran.code, ran.outputs["verdict"], ran.outputs["trials"]) == (130, "inconclusive", "5")
    assert ran.outputs["artifact"] in ran.summary
    assert "5 graded trials" in ran.summary

    elsewhere = hosted.checkout("main")
    shutil.copytree(ran.folder, elsewhere.root, dirs_exist_ok=True)
    command = shlex.split(re.search("`passgate (.*?)`", ran.summary)[1])
    spent = tmp_path / "spent"
    variables = {"SPENT": str(spent), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert elsewhere.json(*command, env=variables, expect=0)["outcome"] == "stored"
    assert len(spent.read_text().split()) == 3


def test_a_forced_refresh_whose_push_is_refused_is_uploaded_and_used_by_the_next_job(measured):
    event, force = measured.push_main({"README.md": "new"}), {"PASSGATE_FORCE": "true"}
    hook = refuse_pushes(measured.remote, when=OF_A_BASELINE)
    ran = measured.ci(event, env=force)
    assert (ran.code, ran.spent) == (3, 48)
    assert "48 graded trials" in ran.summary
    assert len((ran.folder / "run.jsonl").read_text().splitlines()) == 49
    hook.unlink()
    again = measured.ci(event, env=force)
    assert (again.code, again.spent, again.outputs["verdict"]) == (0, 0, "refreshed")
