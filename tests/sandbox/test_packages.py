import os
import subprocess

import pytest

from tailrace_engine.nodes.python_source import packages
from tests.sandbox.building import code_app, python
from tests.support.server import COMMAND


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import os.path, a.b as c\ndef f():\n from d.e import g\nfrom . import h", ["a", "d"]),
        ("try:\n import a\nexcept (KeyError, ImportError):\n import b", []),
        ("try:\n import a\nexcept:\n pass", []),
        ("try:\n import a\nexcept KeyError:\n pass", ["a"]),
        ("with suppress(ImportError):\n import a", []),
        ("if typing.TYPE_CHECKING:\n import a", []),
        ("'import a' # import b", []),
        ("import a\ndef (", []),
    ],
)
def test_which_imports_are_needs(source, expected):
    assert packages(source) == expected


def test_an_absent_package_is_a_need(box):
    (need,) = box.add(code_app("import requests, httpx, yaml")).needs
    assert (need["kind"], need["name"], need["fix"]) == ("package", "yaml", "Run: tailrace packages add pyyaml")
    assert "No module named 'yaml'" in python(box, "__import__('yaml')").error


def test_packages_come_and_go_without_a_restart(box):
    def manage(*arguments):
        environment = os.environ | {"TAILRACE_SANDBOX__PACKAGES_DIR": str(box.folder / "packages")}
        return subprocess.check_output([*COMMAND, "packages", *arguments], env=environment, cwd=box.folder, text=True)

    source = """
        import numpy, pandas
        def main():
            table = pandas.DataFrame({'k': ['a', 'a'], 'v': numpy.linalg.solve(numpy.eye(2), [1, 2])})
            return {'r': table.groupby('k').v.sum().to_dict()}
    """
    added = box.add(code_app(source))
    assert [need["name"] for need in added.needs] == ["numpy", "pandas"]

    manage("add", "numpy", "pandas")
    assert "pandas==" in manage("list")
    assert added.run().outputs == {"r": {"a": 3}}
    assert "PermissionError" in python(box, "import numpy\nopen(numpy.__file__, 'a')").error

    manage("remove", "pandas")
    assert "pandas==" not in manage("list")
    assert "tailrace packages add pandas" in added.post().text
