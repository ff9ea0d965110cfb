import csv
import io
import json

import pytest

from support.loading import load, mistake

TEMPLATE = """
rows: ROWS
template:
  id: "{{id}}"
  prompt: "Q: {{ Question }}"
  outcome:
    - {type: equals, value: "{{answer}}"}
"""
CLEAN = "id,question,answer\n1,Two and two?,4\n2,Où?,ici\n"
ROW = '{"id": 1, "question": "Two and two?", "answer": 4}'
AWKWARD = [
    "007",
    "1.10",
    "no",
    "null",
    "{{id}}",
    "{% raw %}",
    "a: [b]\n# c",
    '"',
    " x",
    r"\1",
    "=A1",
]


def files(rows, name="rows.csv", template=TEMPLATE):
    return {"tasks/a.yaml": template.replace("ROWS", name), name: rows.encode()}


def summary(suite):
    return [(task.id, task.prompt, task.outcome[0].value) for task in suite.tasks.values()]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("rows.csv", CLEAN),
        ("rows.csv", "\ufeffMy cases;;\r\n;;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n")),
        ("rows.tsv", "ANSWER\tNote\tQuestion\tID\n4\tx\tTwo and two?\t1\n\n\nici\t\tOù?\t2"),
        (
            "rows.jsonl",
            '\ufeff{"id": 1, "Question": "Two and two?", "answer": 4}\r\n\r\n'
            '{"id": "2", "question": "O\\u00f9?", "answer": "ici", "more": []}',
        ),
        ("rows.json", f'\n[\n {ROW},\n {{"id": 2,\n"question": "Où?", "answer": "ici"}}\n]\n'),
    ],
)
def test_each_row_is_a_task(scratch, name, rows):
    suite = load(scratch, files(rows, name))
    assert summary(suite) == [("1", "Q: Two and two?", "4"), ("2", "Q: Où?", "ici")]
    assert scratch.root / name in suite.task_files


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_cell_text_stays_text(scratch, name):
    rows = [{"id": f"0{n}", "question": cell, "answer": cell} for n, cell in enumerate(AWKWARD)]
    table = io.StringIO()
    csv.writer(table).writerows([rows[0].keys(), *(row.values() for row in rows)])
    text = table.getvalue() if name == "rows.csv" else "\n".join(map(json.dumps, rows))
    expected = [(row["id"], f"Q: {row['question']}", row["answer"]) for row in rows]
    assert summary(load(scratch, files(text, name))) == expected


def test_a_cell_is_a_value_only_on_request(scratch):
    template = TEMPLATE.replace('equals, value: "{{answer}}"', 'json, value: "{{answer | json}}"')
    suite = load(scratch, files('id,question,answer\na,b,"{""n"": [1]}"\n', template=template))
    assert suite.tasks["a"].outcome[0].value == {"n": [1]}
    message = mistake(scratch, files("id,question,answer\na,b,one\n", template=template))
    assert message.startswith("rows.csv:2: the cell 'answer' is not JSON")


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json"])
@pytest.mark.parametrize("written", ["19.90", "1E3", "-0", "1e999", '{"a": [0.10, null, "é"]}'])
def test_a_number_stays_as_written(scratch, name, written):
    row = ROW.replace("4", written)
    suite = load(scratch, files(f"[{row}]" if name == "rows.json" else row, name))
    assert summary(suite) == [("1", "Q: Two and two?", written)]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("r.jsonl", '{"id": 1, "question": "q", "a": {"B": [0, {"c": 1.50}]}}'),
        ("r.jsonl", '{"id": 1, "question": "q", "a": {"b": []}, "a.b.1.c": 1.50}'),
        ("r.csv", 'id,question,a\n1,q,"{""b"": [0, {""c"": 1.50}]}"'),
        ("r.csv", "id,question,a.b.1.c\n1,q,1.50"),
    ],
)
def test_a_dot_reaches_into_a_cell_unless_a_column_has_that_name(scratch, name, rows):
    suite = load(scratch, files(rows, name, TEMPLATE.replace("answer", "a.b.1.c")))
    assert summary(suite) == [("1", "Q: q", "1.50")]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("{{x | literal}}", "{{x}}"),
        ("{{ x | upper | literal }} {{id|literal}}={{id}}", "{{ x | upper }} {{id}}=1"),
    ],
)
def test_braces_can_stay(scratch, written, text):
    suite = load(scratch, files(CLEAN, template=TEMPLATE.replace("{{answer}}", written)))
    assert suite.tasks["1"].outcome[0].value == text


def test_null_is_an_empty_cell(scratch):
    suite = load(scratch, files('{"id": "a", "question": null, "answer": true}', "rows.jsonl"))
    assert summary(suite) == [("a", "Q: ", "true")]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            files(CLEAN + "1,a,b\n"),
            "rows.csv:4: the id '1' is repeated; it is already at rows.csv:2",
        ),
        (files(CLEAN + ",a,b\n"), "visible text (through the template at tasks/a.yaml:3)"),
        (files("id,question\n"), "(missing: answer); to keep {{x}} as text"),
        (files("id,question,answer\n"), "rows.csv: the file has no rows"),
        (
            files('\n{"id": 1}', "r.jsonl"),
            "r.jsonl:2: the row has no 'question'; to keep {{x}} as text",
        ),
        (files("\n\n{", "r.jsonl"), "r.jsonl:3: invalid JSON"),
        (files("[1]", "r.jsonl"), "r.jsonl:1: each line must hold one JSON object"),
        (files("[]", "r.json"), "r.json: the file has no rows"),
        (files(f"[\n{ROW},\n\n{ROW}]", "r.json"), "r.json:4: the id '1' is repeated"),
        (files(f"[\n{ROW}\n{ROW}]", "r.json"), "r.json:3: invalid JSON: Expecting ','"),
        (files(f"[{ROW}]\n[]", "r.json"), "r.json:2: invalid JSON: Extra data"),
        (files(f"[{ROW},\n", "r.json"), "r.json:2: invalid JSON"),
        (files("[" * 200_000, "r.json"), "nested too deeply"),
        (files(CLEAN, template=TEMPLATE.replace("answer", "answer.a")), "has no 'answer.a'"),
        (files('{"id": 1, "ID": 2}', "r.jsonl"), "r.jsonl:1: two keys differ only in letter case"),
        (files("", "r.xlsx"), "a.yaml:1: a .xlsx file is not read; save it as CSV"),
        ({"tasks/a.yaml": TEMPLATE}, "a.yaml:1: there is no file 'ROWS'"),
        ({"tasks/a.yaml": TEMPLATE.replace("ROWS", "x" * 5000)}, "a.yaml:1: rows: String should"),
        (
            files(CLEAN, template=TEMPLATE.replace("id}", "id|upper}")),
            "only json or literal can follow",
        ),
        (files(CLEAN, template="rows: ROWS\ntemplate: {id: a}"), "a.yaml:2: the template uses no"),
    ],
)
def test_a_mistake_is_named(scratch, given, message):
    assert message in mistake(scratch, given)
