import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailrace_tools.catalog.sources import local_names
from tailrace_tools.errors import ToolError
from tailrace_tools.plugins import package
from tailrace_tools.plugins.declaration import read_declaration
from tailrace_tools.plugins.package import Package
from tests.support.plugins import NAME, files, packed

FILES = files()
WHOLE = packed(FILES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version: 1", "no zip file"),
        (packed({"a.txt": ""}), "no manifest.yaml"),
        (packed(FILES | {"../outside.py": ""}), "../outside.py lies outside"),
        (packed(FILES | {"a\\..\\..\\outside.py": ""}), "lies outside"),
        (packed(FILES | {"/outside.py": ""}), "lies outside"),
        (packed(FILES | {"tools.yaml": "a: ["}), "tools.yaml is not YAML"),
        (packed(files(name="../a")), "manifest.yaml: name: "),
        (packed(files(plugins={"tools": ["../absent.yaml"]})), "no ../absent.yaml"),
        (packed(files(plugins={"models": ["a.yaml"]})), "Models need no plugin"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_package_is_refused_with_the_cause(content, message):
    with pytest.raises(ToolError, match=message):
        read_declaration(Package(content))


def test_a_package_that_expands_too_far_is_refused_unread(monkeypatch):
    monkeypatch.setattr(package, "_MOST_BYTES", 1_000_000)

    with pytest.raises(ToolError, match="1,000,000 bytes"):
        Package(packed(FILES | {"zeros": bytes(1_000_000)}))


def test_a_link_is_unpacked_as_a_plain_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("manifest.yaml", "")
        (link := zipfile.ZipInfo("link")).external_attr = 0o120777 << 16
        archive.writestr(link, "..")

    Package((tmp_path / "a.zip").read_bytes()).unpack(tmp_path / "out")

    assert (tmp_path / "out/link").read_text() == ".."


def test_a_zipped_folder_with_windows_text_is_the_same_plugin():
    saved = {f"agent/{name}": "\ufeff" + text.replace("\n", "\r\n") for name, text in FILES.items()}

    declared = read_declaration(Package(packed(saved | {"__MACOSX/agent/._manifest.yaml": ""})))

    assert declared == read_declaration(Package(WHOLE))
    assert declared.name == NAME


def test_parameters_are_read_as_dify_reads_them():
    written = """
    identity: {name: echo}
    parameters:
      - {name: language, type: select, required: yes, default: no, options: [{value: no}, {value: 1.5}]}
      - {name: size, type: number, default: '', required: true, form: form, min: 1}
      - {name: tags, type: select, multiple: true, options: [{value: a}], llm_description: Tags}
      - name: shape
        type: select
        default: 16:9
        options: [{value: '16:9', label: Wide}, {value: True, label: Any}]
    """
    tools = read_declaration(Package(packed(FILES | {"tools/echo.yaml": written}))).tools

    assert [one.parameter()[1:] for one in tools[0][1].parameters] == [
        ({"type": "string", "enum": ["no", "1.5"], "description": "", "default": "no"}, False, True),
        ({"type": "number", "description": ""}, True, False),
        ({"type": "array", "items": {"type": "string", "enum": ["a"]}, "description": "Tags"}, False, True),
        ({"type": "string", "enum": ["16:9", "True"], "description": "", "default": "16:9"}, False, True),
    ]


@given(st.integers(0, len(WHOLE) - 1), st.binary(max_size=4))
def test_a_damaged_package_is_read_or_refused(place, damage):
    try:
        declared = read_declaration(Package(WHOLE[:place] + damage + WHOLE[place + len(damage) :]))
    except ToolError as error:
        declared = error
    assert getattr(declared, "name", None) == NAME or declared.failure.type == "InvalidPlugin"


@pytest.mark.parametrize(
    ("provider", "plugin"),
    [
        ("acme/search/web", "acme/search"),
        ("acme/search", "acme/search"),
        ("tavily", "langgenius/tavily"),
        ("aws", "langgenius/aws_tools"),
        ("jina", "langgenius/jina_tool"),
        ("langgenius/jina/jina", "langgenius/jina_tool"),
        ("00000000-0000-4000-8000-000000000000/aws_tools/aws_tools", "langgenius/aws_tools"),
    ],
)
def test_a_files_provider_names_a_plugin(provider, plugin):
    assert local_names(provider)[1] == plugin
