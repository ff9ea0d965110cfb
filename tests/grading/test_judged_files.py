"""The judge gets the text of documents, and is never left to score what it did not see."""

import io
import json
import zipfile

import pytest
from openpyxl import Workbook
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from support.agents import first_trial
from support.grading import grade, write_task
from support.provider import FakeProvider

JUDGE = {"type": "judge", "rubric": "The report is right."}
PICTURE = b"\x89PNG\xff"


def zipped(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, body in parts.items():
            archive.writestr(name, f'<document xmlns="urn:office">{body}</document>')
    return content.getvalue()


def workbook():
    book = Workbook()
    book.active.append(["Sales", 12, "=B1*2"])
    book.save(content := io.BytesIO())
    return content.getvalue()


def pdf(text):
    def entries(**values):
        return DictionaryObject({NameObject(f"/{key}"): each for key, each in values.items()})

    writer, stream = PdfWriter(), DecodedStreamObject()
    stream.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
    font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page = writer.add_blank_page(99, 99)
    page.update(entries(Resources=entries(Font=entries(F=font))))
    page.replace_contents(stream)
    writer.write(content := io.BytesIO())
    return content.getvalue()


def reply(score=5, **more):
    return json.dumps({"reason": "so it is", "score": score} | more)


def judged(scratch, files, *replies):
    def act(workspace):
        for name, content in files.items():
            (workspace / name).write_bytes(content)

    with FakeProvider(*replies) as provider:
        result = grade(scratch, JUDGE, act=act, env=provider.env())
    return result, json.loads(provider.requests[0].prompt)


WORD = "<p><t>Sal</t><t>es</t></p><tr><tc><p><t>May</t></p></tc><tc><p><t>12</t></p></tc></tr>"
SLIDES = {f"ppt/slides/slide{n}.xml": f"<p><t>Sales {n}</t></p>" for n in (10, 2)}


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.docx", lambda: zipped({"word/document.xml": WORD}), "Sales\nMay | 12"),
        ("a.pptx", lambda: zipped(SLIDES), "[slide2]\nSales 2\n[slide10]\nSales 10"),
        ("a.xlsx", workbook, "A1: Sales | B1: 12 | C1: =B1*2"),
        ("a.PDF", lambda: pdf("Sales rose"), "[page 1]\nSales rose"),
    ],
)
def test_the_judge_reads_a_documents_text(scratch, name, content, text):
    result, material = judged(scratch, {name: content()}, reply(needs_unseen=False))
    assert result.status == "pass"
    assert material["files_the_agent_changed"].endswith(text)
    assert material["not_shown"] == [
        f"{name}: its layout, formatting and pictures; its text is shown"
    ]


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("a.png", PICTURE, "binary, or not UTF-8"),
        ("a.docx", PICTURE, "cannot be read as .docx"),
        ("a.pdf", PICTURE, "cannot be read as .pdf"),
        ("a.txt", b"x" * 100_001, "all but its first 99,996 characters"),
        ("a.txt", b"x" * 2_000_000, "too large to keep"),
    ],
    ids=range(5),
)
def test_it_is_told_what_it_does_not_get_and_still_gets_the_rest(scratch, name, content, told):
    result, material = judged(scratch, {name: content, "z.txt": b"last"}, reply(needs_unseen=True))
    [unseen] = material["not_shown"]
    assert told in unseen
    assert material["files_the_agent_changed"].endswith("--- z.txt (created)\nlast")
    assert (result.status, result.error.kind) == ("error", "grader")
    assert unseen in result.error.message


@pytest.mark.parametrize(
    ("said", "status"),
    [
        (reply(5, needs_unseen=False), "pass"),
        (reply(1, needs_unseen=False), "fail"),
        (reply(1, needs_unseen=True), "error"),
        (reply(5), "error"),
        (reply(1), "error"),
    ],
)
def test_a_score_counts_only_if_it_does_not_hang_on_the_unseen(scratch, said, status):
    assert judged(scratch, {"a.png": PICTURE}, said)[0].status == status


def test_what_the_fixtures_git_ignores_is_no_work_to_judge(scratch):
    command = ["sh", "-c", "mkdir node_modules; touch a.pdf node_modules/cache"]
    with FakeProvider(reply(needs_unseen=False)) as provider:
        config = {"agent": {"type": "command", "command": command}}
        config["judge"] = {"name": "j", "base_url": provider.url}
        write_task(scratch, config, files={".gitignore": "*.pdf\nnode_modules"}, outcome=[JUDGE])
        first_trial(scratch, {"EVAL_API_KEY": "key"})
    material = json.loads(provider.requests[0].prompt)
    assert material.keys() == {"task", "agent_response"}
