import os
import random

import pytest

from tailrace_files import FileError, FileTooLarge, Owner, Storage, StorageUnavailable, copy_files
from tailrace_settings import Settings, SettingsError, load_settings
from tests.support.s3 import KEY, KEY_ID
from tests.support.web import Web

OWNER = Owner("app", "ada")
MIB = 2**20


@pytest.fixture
def settings(bucket_variables, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in bucket_variables.items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)
    return Settings(bucket=f"s3://tailrace/{tmp_path.name}/", data_dir=tmp_path, limits={"file_bytes": 12 * MIB})


async def put(settings, content, **fields):
    async def chunks():
        for start in range(0, len(content), MIB):
            yield content[start : start + MIB]

    return await Storage(settings).put(OWNER, "茶.txt", "", chunks(), **fields)


@pytest.mark.parametrize("size", [0, 3, 12 * MIB])
async def test_a_file_comes_back_in_pieces(settings, size):
    content, storage = random.Random(size).randbytes(size), Storage(settings)
    file = await put(settings, content, remote_url="x" * 600_000)
    assert await storage.find(file["id"], *OWNER) | {"url": ""} == file | {"url": "", "size": size}
    chunks = [chunk async for chunk in storage.chunks(file["id"], None, None)]
    assert b"".join(chunks) == content
    assert all(0 < len(chunk) < 2 * MIB for chunk in chunks)
    assert not (settings.data_dir / "files").exists()


async def test_only_its_owner_finds_it(settings):
    file_id = (await put(settings, b"tea"))["id"]
    for asked in (file_id, "app", "bob"), (file_id, "other", "ada"), ("0" * 36, *OWNER), (f"../{file_id}", *OWNER):
        with pytest.raises(FileError, match="no such file"):
            await Storage(settings).find(*asked)


async def test_too_large_a_file_leaves_nothing(settings):
    with pytest.raises(FileTooLarge):
        await put(settings, bytes(13 * MIB))
    assert await copy_files(settings, settings.model_copy(update={"bucket": None})) == 0


async def test_copying_there_and_back_goes_on_where_it_stopped(settings, tmp_path):
    before, after = Settings(data_dir=tmp_path / "before"), Settings(data_dir=tmp_path / "after")
    assert await copy_files(before, settings) == 0
    files = [await put(before, b"%d" % number) for number in range(20)]
    (before.data_dir / "files" / "draft-left").touch()
    assert await copy_files(before, settings) == 20
    files.append(await put(before, b"20"))
    assert [await copy_files(before, settings), await copy_files(before, settings)] == [1, 0]
    assert await copy_files(settings, after) == 21
    assert [int(await Storage(after).read(file, OWNER)) for file in files] == list(range(21))


async def test_a_refusal_is_not_taken_for_a_missing_file(settings, monkeypatch, caplog):
    file = await put(settings, b"tea")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(StorageUnavailable, match="TAILRACE_BUCKET"):
        await Storage(settings).read(file, OWNER)
    assert "SignatureDoesNotMatch" in caplog.text
    assert "wrong-secret" not in caplog.text


async def test_a_missing_bucket_is_named(settings, caplog):
    with pytest.raises(StorageUnavailable):
        await put(settings.model_copy(update={"bucket": "s3://absent"}), b"tea")
    assert "NoSuchBucket" in caplog.text


async def test_a_workload_identity_is_exchanged_for_credentials(settings, monkeypatch, tmp_path):
    def grant(exchange):
        assert exchange.headers["Authorization"] == "identity"
        granted = {"AccessKeyId": KEY_ID, "SecretAccessKey": KEY, "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}
        exchange.reply(200, granted)

    (tmp_path / "token").write_text("identity")
    with Web(grant) as agent:
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.url)
        monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(tmp_path / "token"))
        assert await Storage(settings).read(await put(settings, b"tea"), OWNER) == b"tea"


@pytest.mark.parametrize("text", ["files", "https://files.example", "s3://", "s3://a//b"])
def test_what_is_no_bucket_is_refused(text):
    with pytest.raises(SettingsError, match="s3://NAME/PREFIX"):
        load_settings(bucket=text)
