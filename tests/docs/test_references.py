"""What the manual names exists, and what exists is in the manual."""

import re
from typing import get_args, get_origin

import pytest
import typer
from pydantic import BaseModel

from tailrace_cli.main import app
from tailrace_dsl.graphs import NODE_TYPES
from tailrace_settings import Settings
from tests.docs.pages import PAGES, ROOT

CLI = typer.main.get_command(app)
SPANS = {span for page in PAGES.values() for span in page.spans}
CODE = [*SPANS, *(block.text for page in PAGES.values() for block in (*page.blocks, *page.untested))]
# They look like settings, and are not.
OTHER_NAMES = {
    "tools.dify_tools",
    "tools.cli_tools",
    "tools.db",
    "models.env",
    "models.existingSecret",
    "sandbox.packages",
}
OTHER_VARIABLES = {"CONFIG", "URL", "API_KEY", "GRPC", "WATCH", "TEST_APPS"}
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "hour": 3600, "hours": 3600, "days": 86400}


def fields_of(model, prefix=""):
    """By dotted name. A table that the user names is NAME."""
    for name, field in model.model_fields.items():
        is_table = get_origin(field.annotation) is dict
        inner = get_args(field.annotation)[1] if is_table else field.annotation
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            yield from fields_of(inner, f"{prefix}{name}{'.NAME' * is_table}.")
        else:
            yield prefix + name, field


def commands_of(group, *path):
    for name, command in group.commands.items():
        yield from commands_of(command, *path, name) if hasattr(command, "commands") else [" ".join((*path, name))]


SETTINGS = dict(fields_of(Settings))


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_links_resolve(page):
    for link in [link for link in page.links if "://" not in link]:
        path, _, anchor = link.partition("#")
        target = (page.path.parent / path).resolve() if path else page.path.resolve()
        assert target.exists(), link
        assert not anchor or anchor in PAGES[str(target.relative_to(ROOT.resolve()))].anchors, link


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {"README.md"} - set(PAGES["README.md"].links) == set()


def test_every_node_is_documented():
    assert set(NODE_TYPES) - set(PAGES["docs/nodes.md"].spans) == set()


def test_every_setting_is_documented():
    def is_documented(name):
        if "NAME" in name or name.startswith("quota."):  # They are listed under their table's name.
            return any(re.search(rf"\b{name.rpartition('.')[2]}\b", text) for text in CODE)
        return name in SPANS

    assert [name for name in SETTINGS if not is_documented(name)] == []


def test_documented_settings_exist():
    sections = {name.partition(".")[0] for name in SETTINGS if "." in name}
    dotted = {span for span in SPANS if re.fullmatch(r"\w+\.\w+", span) and span.partition(".")[0] in sections}
    variables = {name for text in CODE for name in re.findall(r"TAILRACE_(\w+)", text)} - OTHER_VARIABLES
    assert (dotted - OTHER_NAMES | {name.lower().replace("__", ".") for name in variables}) - set(SETTINGS) == set()


def test_tables_of_settings_give_the_real_defaults():
    tables = [table for page in PAGES.values() for table in page.tables if table[0][0] == "Setting"]
    for heads, row in [(table[0], row) for table in tables for row in table[1:]]:
        for name in re.findall(r"`(.+?)`", row[0]):
            field = SETTINGS.get(name) or SETTINGS[f"quota.{name}"]
            if heads[1] != "Default":
                continue
            if amount := re.fullmatch(r"([\d,]+) ?(\w*)", row[1]):
                assert field.default == int(amount[1].replace(",", "")) * UNITS[amount[2]], name
            elif row[1].lower() == "none":
                assert not field.default, name
            elif isinstance(field.default, str | bool):
                assert row[1].strip("`").lower() == str(field.default).lower(), name


def test_every_command_is_documented():
    spans = PAGES["docs/cli.md"].spans
    assert [name for name in commands_of(CLI) if not any(f"{span} ".startswith(f"{name} ") for span in spans)] == []


def test_documented_commands_and_their_options_exist():
    rows = [row for table in PAGES["docs/cli.md"].tables if table[0][0] == "Command" for row in table[1:]]
    lines = [line for row in rows for line in re.findall(r"`(.+?)`", row[0])]
    lines += [line for text in CODE for line in re.findall(r"^(?:\$ )?tailrace ([a-z][^#\n]*)", text, re.MULTILINE)]
    for line in lines:
        command, words = CLI, line.partition(" -- ")[0].split()
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if re.fullmatch(r"--?[a-z-]+", word)} <= options, line
