import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.errors import InputError
from passgate.host.tables import SEPARATORS, read_table


def rows(folder, text):
    path = folder / "table.csv"
    path.write_bytes(text.encode())
    return list(read_table(path, ["id", "Long Name"], 1024 * 1024))


def test_rows_know_their_lines(tmp_path):
    text = 'sep=;\nA title, of sorts\n\n ID ;long  NAME\na;"two\nlines"\n;\n\nb\n'
    assert rows(tmp_path, text) == [
        (5, {"id": "a", "long name": "two\nlines"}),
        (9, {"id": "b", "long name": ""}),
    ]


@pytest.mark.parametrize("header", ['id,"long\nname",x\n', '"a\r\nb";"id";"long\nname"\n'])
def test_a_quoted_name_can_hold_a_line_break(tmp_path, header):
    row = "a,b,c\n" if "," in header else "c;a;b\n"
    read = rows(tmp_path, f"Title\n{header}{row}{header}{row}")
    step = header.count("\n") + 1
    assert [(line, row["id"], row["long name"]) for line, row in read] == [
        (1 + step, "a", "b"),
        (1 + 2 * step, "a", "b"),
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("id,long name\na,  indented \n", "  indented "),
        ('id, long name\na, "x, y"\n', "x, y"),
        ('id,long name\na,5" disk\n', '5" disk'),
        ('id,long name,"a\nnote"\na,x,y\n', "x"),
        ('"A title\nid,long name,"note\na,x,y\n', "x"),
        ("id;long name\na;1,5\n", "1,5"),
        ("id,long name\ra,old Mac\r", "old Mac"),
        ("id,long name,,\na,x,,\n", "x"),
        pytest.param(f"id,long name\na,{'x' * 200_000}\n", "x" * 200_000, id="long"),
    ],
)
def test_a_cell_is_read_as_it_was_meant(tmp_path, text, cell):
    assert [row["long name"] for _, row in rows(tmp_path, text)] == [cell]


@given(
    cells=st.lists(st.text(' ,;|\t\n"aé\u2028\\', max_size=8), max_size=4),
    separator=st.sampled_from(SEPARATORS),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, cells, separator):
    text = io.StringIO()
    table = [["id", "long name"], *(["a", cell] for cell in cells)]
    csv.writer(text, delimiter=separator).writerows(table)
    read = rows(tmp_path_factory.getbasetemp(), text.getvalue())
    assert [row["long name"] for _, row in read] == cells


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,long name\na,b\nc,d,e\n", ":3: the row has 3 cells, and the header has 2"),
        ('id,long name\na,"b\nc,d\n', ":2: the row's quotes do not pair up"),
        ("id,long name,ID\n", ":1: the column 'id' is there twice"),
        ("id,name\n", "(missing: long name)"),
        ("", "no header row"),
        pytest.param("x" * 2_000_000, "the limit is 1 MB", id="large"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError) as caught:
        rows(tmp_path, text)
    assert message in str(caught.value)


def test_the_header_starts_in_the_first_twenty_lines(tmp_path):
    assert len(rows(tmp_path, "\n" * 19 + "id,long name\na,b")) == 1
    with pytest.raises(InputError, match="no header row"):
        rows(tmp_path, "\n" * 20 + "id,long name\na,b")
