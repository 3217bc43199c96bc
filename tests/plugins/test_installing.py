import asyncio
import json

import pytest

from tailrace_tools.plugins import builds
from tailrace_tools.plugins.package import Package
from tests.support.agents import agent
from tests.support.apps import answer, app, chat, end, start, tool_node
from tests.support.plugins import FOR_UV, NAME, PROVIDER, files, packed
from tests.support.server import alive, eventually, free_port, run_command

ECHO = app(start(), tool_node(PROVIDER, "echo", text="a"), end(seen="tool.json"))


def built(data_dir):
    return {path.name for path in (data_dir / "plugins").iterdir() if path.is_dir()}


def test_the_list_has_the_form_of_credentials_and_none_of_their_values(host):
    listed = host.admin("GET", "/plugins")

    (plugin,) = listed.json()["plugins"]
    assert (plugin["name"], plugin["version"], plugin["label"]) == (NAME, "0.1.0", "Text")
    assert "echo" in [tool["name"]["name"] for tool in plugin["tools"]]
    assert [(one["provider"], one["name"]) for one in plugin["strategies"]][-1] == (PROVIDER, "function_calling")
    assert [(one["name"], one["required"], one["is_set"], one["default"]) for one in plugin["credentials"]] == [
        ("careful", False, False, None),
        ("key", True, True, None),
        ("region", False, False, "eu"),
    ]
    assert "good-key" not in listed.text
    assert host.http.get("/admin/v1/plugins").status_code == 401


def test_credentials_are_checked_changed_one_by_one_and_needed(host):
    def put(**credentials):
        return host.put_source(NAME, "plugin", credentials=credentials)

    assert "refuses these credentials: ****** is not known" in put(key="wrong-key").json()["message"]
    assert 'region must be one of ["eu", "us"]' in put(region="mars").json()["message"]
    assert "no credential kee. It has: careful, key" in put(kee="a").json()["message"]
    assert put(key="", careful="yes").status_code == 200
    echo = host.add(ECHO)
    assert f"`tailrace plugins credentials {NAME} key=VALUE`" in echo.needs[0]["fix"]
    assert put(key=" good-key\n").status_code == 200
    assert echo.run().outputs["seen"][0]["credentials"] == {"key": "good-key", "region": "eu", "careful": True}
    assert put(careful=None).status_code == 200


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"main.py": "import absent_module"}, "No module named 'absent_module'"),
        ({"requirements.txt": "./absent.whl"}, "environment cannot be built"),
    ],
)
def test_an_upgrade_that_does_not_start_changes_nothing(host, changes, message):
    before = built(host.data_dir)

    refused = host.admin("POST", "/plugins", packed(files(version="0.2.0") | {"requirements.txt": ""} | changes))

    assert (refused.status_code, message in refused.json()["message"]) == (400, True), refused.text
    assert host.admin("GET", "/plugins").json()["plugins"][0]["version"] == "0.1.0"
    assert built(host.data_dir) == before


def test_the_commands_need_no_server_and_a_run_finds_the_plugin(tmp_path, model):
    def tailrace(*arguments, **settings):
        return run_command(
            tmp_path, *arguments, TAILRACE_PORT=port, TAILRACE_MODEL_BASE_URL=model.base_url, **FOR_UV, **settings
        )

    port, project = free_port(), '[project]\nname = "a"\nversion = "1"\ndependencies = ["dify-plugin==0.9.0"]'
    for name, content in (files() | {"pyproject.toml": project, ".env": "SECRET=1"}).items():
        (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    (tmp_path / "echo.yml").write_bytes(ECHO)
    (tmp_path / "agent.yml").write_bytes(chat(start(), agent(), answer("{{#agent.text#}}")))

    installed = tailrace("plugins", "install", "source", "--credential", "key=good-one")

    assert f"Installed {NAME} 0.1.0: echo," in installed.stdout, installed.stderr
    assert "your own trusted program" in installed.stderr
    assert list(tmp_path.glob(".tailrace/plugins/*/venv/lib/*/site-packages/dify_plugin-0.9.0*"))
    assert not list(tmp_path.glob(".tailrace/plugins/*/code/.env"))
    (seen,) = json.loads(tailrace("run", "echo.yml").stdout)["seen"]
    assert seen["credentials"]["key"] == "good-one"
    eventually(lambda: not alive(seen["pid"]))
    assert "took more than 1 s" in tailrace("run", "agent.yml", "-q", "hang", TAILRACE_TOOLS__SECONDS=1).stderr
    assert tailrace("plugins", "remove", NAME).returncode == 0
    assert not built(tmp_path / ".tailrace")


async def test_a_build_is_made_once_and_is_not_removed_while_in_use(tmp_path, monkeypatch):
    async def make_environment(code, venv, python):
        made.append(await real(code, venv, python))

    made, real, package = [], builds.make_environment, Package(packed(files() | {"requirements.txt": ""}))
    monkeypatch.setattr(builds, "make_environment", make_environment)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    folder = builds.Builds(tmp_path)

    # There is no such Python, so another is taken.
    one, other = await asyncio.gather(folder.use(package, "3.99"), builds.Builds(tmp_path).use(package, "3.99"))

    assert (len(made), one.is_ready) == (1, True)
    one.lock.close()
    folder.remove([package.digest])
    assert other.is_ready
    other.lock.close()
    folder.remove([package.digest])
    assert not folder.digests()
