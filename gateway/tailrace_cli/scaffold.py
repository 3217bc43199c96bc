"""`tailrace new`: a package to start from."""

from __future__ import annotations

import keyword
import re
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from tailrace_cli.errors import CommandError

commands = typer.Typer(help="Make something to start from.", no_args_is_help=True)

_TEMPLATES = Path(__file__).with_name("templates")


@commands.command()
def strategy(name: Annotated[str, typer.Argument(help="Such as plan_first.")]) -> None:
    """Make a folder with an agent strategy, its manifest and a test."""
    module = name.lower().replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", module) or keyword.iskeyword(module):
        raise CommandError("A strategy's name begins with a letter, and has only letters, digits, _ and -.")
    folder = Path(name)
    try:
        folder.mkdir()
    except OSError as error:
        raise CommandError(f"Cannot make the folder {name}: {error.strerror}.") from None
    names = {"name": name, "module": f"{module}_strategy", "title": module.title().replace("_", "")}
    for template in _TEMPLATES.glob("*.template"):
        target = folder / template.stem.replace("strategy", names["module"])
        target.write_text(Template(template.read_text()).substitute(names))
    print(f"Made {name}/. Test it with `pytest {name}`, and install it with `pip install ./{name}`.")
    print(f"In an agent node, set agent_strategy_provider_name to local, and agent_strategy_name to {name}.")
