import asyncio
import csv
import io
import os
import signal
import zipfile
from contextlib import asynccontextmanager
from datetime import date
from pathlib import Path

import docx
import pptx
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from tailrace_engine.core.behaviour import NodeError
from tailrace_engine.tools import Tools
from tailrace_files import Owner, Storage
from tailrace_rpc.channels import Peer
from tailrace_settings import Settings
from tailrace_tools.documents.plain import read_csv, read_text
from tailrace_tools.service import host
from tests.support.apps import app, end, node, start
from tests.support.server import USER, eventually
from tests.support.web import Web

OWNER = Owner("app", "ada")
ROWS = [["tea", "price"], ["thé|vert", "2"]]
TABLE = "| tea | price |\n| --- | --- |\n| thé\\|vert | 2 |"


def saved(document):
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def fill(table):
    for y, row in enumerate(ROWS):
        for x, text in enumerate(row):
            table.cell(y, x).text = text


def word():
    document = docx.Document()
    run = document.add_paragraph("Menu").add_run(" today").element
    inserted = docx.oxml.OxmlElement("w:ins")
    run.addprevious(inserted)
    inserted.append(run)
    fill(document.add_table(2, 2))
    document.add_paragraph("End")
    return saved(document)


def slides():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Menu"
    fill(slide.shapes.add_table(2, 2, 0, 0, 9, 9).table)
    slide.notes_slide.notes_text_frame.text = "Smile"
    return saved(deck)


def workbook(**sheets):
    """Each sheet maps a cell to the values from there rightwards."""
    with xlsxwriter.Workbook(stream := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for cell, row in rows.items():
                sheet.write_row(cell, row)
    return stream.getvalue()


def pdf(trailer=b""):
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R>>endobj\n"
        b"4 0 obj<<>>stream\nBT /F 9 Tf 9 9 Td (Green tea) Tj ET\nendstream endobj\ntrailer<</Root 1 0 R%s>>" % trailer
    )


def bomb():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.filelist[0].file_size = 2**30
    return stream.getvalue()


@asynccontextmanager
async def extractor(folder, **options):
    settings = Settings(data_dir=folder, tools_address=f"unix:{folder}/s", **options)
    peer = Peer(settings.tools_address, settings.secret("service_token"))

    async def extract(name, content, mime_type="", reader=OWNER):
        return await Tools(peer).extract_text(reader, await Storage(settings).put(OWNER, name, mime_type, content))

    async with host(settings), peer.channel:
        yield extract


def children(pid):
    return [int(n) for path in Path(f"/proc/{pid}/task").glob("*/children") for n in path.read_text().split()]


def worker_and_child():
    (worker,) = [pid for pid in children(os.getpid()) if "documents.worker" in proc(pid, "cmdline")]
    return worker, eventually(lambda: [pid for pid in children(worker) if proc(pid, "cmdline")])[0]


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


async def test_each_format_gives_its_text(tmp_path):
    teas = {"B2": ["Menu"], "B4": ROWS[0], "B5": ["thé|vert", 2]}
    files = {
        "a.TXT": ("thé\r\nvert".encode("utf-16"), "thé\nvert"),
        "old.txt": ("The crème brûlée is “good”.".encode("cp1252"), "The crème brûlée is “good”."),
        "nul.txt": (b"tea\0", "tea"),
        "series.csv": (b",n\na,1", "|  | n |\n| --- | --- |\n| a | 1 |"),
        "empty.md": (b"", ""),
        "a.html": ('<meta charset="gbk"><p>绿茶'.encode("gbk"), '<meta charset="gbk"><p>绿茶'),
        "a.json": (b'{"a":"\\u00e9"}', '{\n  "a": "é"\n}'),
        "a.csv": ("sep=;\r\ntea;price;\r\n;;\r\nthé|vert;2;".encode("utf-8-sig"), TABLE),
        "a.pdf": (pdf(), "Green tea"),
        "a.docx": (word(), f"Menu today\n\n{TABLE}\n\nEnd"),
        "a.pptx": (slides(), f"Menu\n\n{TABLE}\n\nSmile"),
        "a.xlsx": (workbook(a=teas, empty={}), f"Menu\n\n{TABLE}"),
        "b.xlsx": (
            workbook(a={"A1": [date(2024, 2, 1)]}, b={"A1": [0.1 + 0.2]}),
            "## a\n\n| 2024-02-01 |\n| --- |\n\n## b\n\n| 0.3 |\n| --- |",
        ),
    }
    async with extractor(tmp_path) as extract:
        texts = await asyncio.gather(*(extract(name, content) for name, (content, _) in files.items()))
        assert texts == [text for _, text in files.values()]
        assert await extract("report.php", pdf(), "application/pdf") == "Green tea"


async def test_a_bad_file_fails_with_its_name_and_the_cause(tmp_path):
    locked = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>" % (b"0" * 64, b"0" * 64)
    files = {
        "a.exe": (b"MZ", "not supported"),
        "a.txt": (bytes(range(32)) * 9, "not text"),
        "long.txt": (b"a" * 1001, "value_bytes"),
        "a.json": (b"{\n?", "line 2"),
        "a.csv": (b'a,b\n1,"2\n3,4\n', "quote"),
        "a.pdf": (b"%PDF-", "damaged"),
        "locked.pdf": (pdf(locked), "password"),
        "a.docx": (word()[:-99], "damaged"),
        "locked.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        "bomb.docx": (bomb(), "unpacks"),
        "wide.xlsx": (workbook(a={"A1": [1], "ALL11000": [1]}), "cells"),
        "vast.xlsx": (workbook(a={"A1": [1], "XFD1048576": [1]}), "too large"),
    }
    async with extractor(tmp_path, limits={"value_bytes": 1000}) as extract:
        for name, (content, cause) in files.items():
            with pytest.raises(NodeError, match=f"{name}: .*{cause}"):
                await extract(name, content)
        with pytest.raises(NodeError, match="no such file"):
            await extract("a.txt", b"tea", reader=("app", "bob"))
        assert await extract("a.txt", b"tea") == "tea"


@pytest.mark.parametrize("ending", ["time", "cancel"])
async def test_a_stuck_reader_is_killed(tmp_path, monkeypatch, ending):
    monkeypatch.setenv("SOME_KEY", "hunter2")
    async with extractor(tmp_path, documents={"seconds": 3 if ending == "time" else 100}) as extract:
        await extract("a.txt", b"warm")
        await asyncio.sleep(0.1)
        worker, child = worker_and_child()
        assert "hunter2" not in proc(worker, "environ")
        os.kill(child, signal.SIGSTOP)
        with pytest.raises((NodeError, TimeoutError), match=r"documents\.seconds" if ending == "time" else None):
            await asyncio.wait_for(extract("a.txt", b"tea"), None if ending == "time" else 0.5)
        await asyncio.to_thread(eventually, lambda: not proc(child, "cmdline"))
        assert await extract("a.txt", b"tea") == "tea"


def test_the_node_reads_arrays_and_nothing(server):
    def run(selector):
        nodes = (
            node("http", "http-request", url=web.url + "/a.pdf"),
            node("read", "document-extractor", variable_selector=selector.split(".")),
        )
        return server.add(app(start(none="paragraph"), *nodes, end(text="read.text"))).run()

    with Web(lambda exchange: exchange.reply(200, pdf(), content_type="application/pdf")) as web:
        assert run("http.files").outputs == {"text": ["Green tea"]}
        assert run("start.none").outputs == {"text": []}
        assert "not a file" in run("http.status_code").error
        assert "does not exist" in run("http.missing").error


def read_upload(server, name, content):
    read = node("read", "document-extractor", variable_selector=["start", "doc"])
    workflow = server.add(app(start(doc="file"), read, end(text="read.text")))
    stored = server.http.post(
        "/v1/files/upload", files={"file": (name, content)}, data={"user": USER}, headers=workflow.headers
    )
    return workflow.run(inputs={"doc": {"transfer_method": "local_file", "upload_file_id": stored.json()["id"]}})


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("Menu.PDF", pdf(), "Green tea"),
        ("empty.txt", b"\xef\xbb\xbf", ""),
        ("menu.csv", "茶,价格\r\n绿茶,2".encode() + b"\xff\r\n", "| 茶 | 价格 |\n| --- | --- |\n| 绿茶 | 2\ufffd |"),
    ],
    ids=["pdf", "empty", "damaged csv"],
)
def test_the_node_gives_a_string_for_one_uploaded_file(server, name, content, text):
    assert read_upload(server, name, content).outputs == {"text": text}


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", "张三,北京,喜欢喝绿茶和乌龙茶,每天早上去公园跑步锻炼身体"),
        ("cp932", "山田,東京,毎朝お茶を飲んでから会社へ行きます"),
        ("cp1251", "Иван,Москва,каждое утро пьёт зелёный чай и читает газету"),
        ("utf-16", "茶,水"),
    ],
)
def test_other_encodings_are_not_taken_for_damaged_utf8(encoding, text):
    assert read_text(text.encode(encoding)) == text


def test_the_node_names_an_uploaded_file_that_it_cannot_read(server):
    assert "Cannot read menu.docx: it is damaged" in read_upload(server, "menu.docx", b"tea").error


@pytest.mark.parametrize("text", ["thé, café", "茶,水", "Иван пьёт чай", "tea 🍵 or 🥛", "\ufeffgreen tea, é"])
def test_utf8_with_any_one_byte_damaged_stays_utf8(text):
    content = text.encode()
    for place in range(3 if text[0] == "\ufeff" else 0, len(content)):
        for damage in b"\xff", b"\x80", b"\xe9", b"":
            damaged = content[:place] + damage + content[place + 1 :]
            assert read_text(damaged) == damaged.decode("utf-8-sig", "replace")


@given(st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_characters="\ufeff")))
def test_utf8_is_never_taken_for_another_encoding(text):
    assert read_text(text.encode()) == text


@given(st.lists(st.lists(st.text('ab,;"é', min_size=1), min_size=2, max_size=2)), st.sampled_from(",;\t"))
def test_a_csv_reads_the_same_with_any_delimiter(rows, delimiter):
    csv.writer(stream := io.StringIO(), delimiter=delimiter).writerows([["x", "y"], *rows])
    lines = read_csv(stream.getvalue().encode()).split("\n")
    assert [line[2:-2].split(" | ") for line in lines] == [["x", "y"], ["---", "---"], *rows]
