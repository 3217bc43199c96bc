"""`tailrace knowledge`: knowledge bases, and their keys."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from tailrace_cli.arguments import split_assignment
from tailrace_cli.errors import CommandError
from tailrace_cli.findings import printable
from tailrace_cli.installation import installation
from tailrace_cli.knowledge_base import Base, every, find_base
from tailrace_cli.remote import AsJson, DataDir, Remote, Url, print_json, print_table

Name = Annotated[str, typer.Argument(help="The base's name. An app's file finds it by that, or by a binding.")]
Assignments = list[str] | None

commands = typer.Typer(help="Manage knowledge bases.", no_args_is_help=True)
keys = typer.Typer(help="Manage a server's keys for /v1/datasets.", no_args_is_help=True)
commands.add_typer(keys, name="keys")

_METHODS = {"keyword": "keyword_search", "vector": "semantic_search", "hybrid": "hybrid_search"}


@commands.command()
def add(
    name: Name,
    paths: Annotated[list[Path], typer.Argument(help="Files, and folders of them.")],
    description: Annotated[str | None, typer.Option(help="What a model is told of the base.")] = None,
    embedding_model: Annotated[
        str | None,
        typer.Option(
            metavar="PROVIDER/MODEL", help="For search by meaning.", show_default="knowledge.embedding_model, or none"
        ),
    ] = None,
    metadata: Annotated[
        Assignments, typer.Option("--metadata", "-m", metavar="NAME=VALUE", help="Set a field of these documents.")
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Add documents to a base, which is made if it is new. Changed files are replaced, and others left alone."""
    from tailrace_cli.knowledge_adding import add_files, named_files

    files, values = named_files(paths), dict(map(split_assignment, metadata or ()))
    settings = {"description": description, "embedding_model": embedding_model}
    with installation(url, data_dir) as remote:
        if base := find_base(remote, name):
            base.call("PATCH", **settings)
        else:
            base = Base.create(remote, {"name": name, **settings})
        raise typer.Exit(0 if add_files(base, files, values) else 1)


@commands.command("list")
def list_bases(
    name: Annotated[str, typer.Argument(help="List this base's documents.")] = "",
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List the bases, or the documents of one."""
    with installation(url, data_dir) as remote:
        listed = _base(remote, name).documents() if name else every(remote, "datasets")
    if as_json:
        print_json(listed)
        return
    of_bases = {"id": "id", "documents": "document_count", "embedding model": "embedding_model"}
    of_documents = {"status": "display_status", "characters": "word_count", "error": "error"}
    columns = {"name": "name"} | (of_documents if name else of_bases)
    print_table({title: "" if one[field] is None else one[field] for title, field in columns.items()} for one in listed)


@commands.command()
def search(
    name: Name,
    query: Annotated[str, typer.Argument(help="What to look for.")],
    method: Annotated[
        Literal["keyword", "vector", "hybrid"] | None, typer.Option(help="How to search.", show_default="the base's")
    ] = None,
    top: Annotated[int | None, typer.Option(help="How many passages.", show_default="the base's")] = None,
    where: Annotated[Assignments, typer.Option(metavar="NAME=VALUE", help="Only documents with this metadata.")] = None,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show the passages that fit a query best."""
    conditions = [
        {"name": field, "comparison_operator": "is", "value": value}
        for field, value in map(split_assignment, where or ())
    ]
    how = {
        "search_method": method and _METHODS[method],
        "top_k": top,
        "metadata_filtering_conditions": {"conditions": conditions} if conditions else None,
    }
    with installation(url, data_dir) as remote:
        found = _base(remote, name).call("POST", "retrieve", query=query, retrieval_model=how)
    if as_json:
        print_json(found)
        return
    for record in found["records"]:
        segment = record["segment"]
        print(printable(f"{record['score']:.2f}  {segment['document']['name']}\n{segment['content']}\n"))


@commands.command()
def remove(
    name: Name,
    documents: Annotated[
        list[str] | None, typer.Argument(help="Remove only these, named as `list` shows them.")
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
) -> None:
    """Remove a base, or some of its documents."""
    with installation(url, data_dir) as remote:
        base = _base(remote, name)
        if not documents:
            base.call("DELETE")
            return
        ids = {document["name"]: document["id"] for document in base.documents()}
        if absent := [one for one in documents if one not in ids]:
            raise CommandError(f"{name} has no document {absent[0]}. See: tailrace knowledge list {name}")
        for document in set(documents):
            base.call("DELETE", "documents", ids[document])


@keys.command("create")
def create_key(url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Make a key that reaches every base. It is shown this once."""
    created = Remote(url, data_dir).call("POST", "knowledge-keys")
    if as_json:
        print_json(created)
    else:
        print_table([{"id": created["key"]["id"], "api_key": created["api_key"]}])


@keys.command("list")
def list_keys(url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the keys."""
    listed = Remote(url, data_dir).call("GET", "knowledge-keys")
    if as_json:
        print_json(listed)
    else:
        print_table(listed["keys"])


@keys.command("revoke")
def revoke_key(
    key: Annotated[str, typer.Argument(help="The key's id.")], url: Url = None, data_dir: DataDir = None
) -> None:
    """Make a key useless from now on."""
    Remote(url, data_dir).call("DELETE", "knowledge-keys", key)


def _base(remote: Remote, name: str) -> Base:
    if base := find_base(remote, name):
        return base
    raise CommandError(f"There is no knowledge base {name}. See: tailrace knowledge list")
