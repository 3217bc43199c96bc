import grpc
import pytest

from tailrace.tools.v1.documents_pb2 import ExtractTextRequest
from tailrace.tools.v1.documents_pb2_grpc import DocumentServiceStub
from tailrace_rpc.addresses import Place
from tailrace_rpc.auth import bearer
from tailrace_rpc.channels import Peer
from tailrace_rpc.tls import Certificates, certificates_for
from tailrace_settings import SettingsError, load_settings
from tailrace_settings.schema import Tls
from tests.support.certificates import Authority
from tests.support.replicas import TOKEN, ask, reaches, replica
from tests.support.server import free_port


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


async def outcome(address, tls, token=TOKEN):
    peer = Peer(address, token, tls)
    async with peer.channel:
        try:
            return await ask(peer)
        except grpc.aio.AioRpcError as error:
            return error.code().name


async def answers_without_a_certificate(address, authority):
    options = [("grpc.default_authority", "tailrace"), ("grpc.enable_http_proxy", 0)]
    async with grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(authority.pem), options) as channel:
        call = DocumentServiceStub(channel).ExtractText(ExtractTextRequest(), metadata=bearer(TOKEN))
        return await call.code() is grpc.StatusCode.OK


async def test_both_ends_prove_themselves(address, tmp_path):
    authority, public_port = Authority(), free_port()
    client, stranger = authority.issue(tmp_path / "client"), Authority().issue(tmp_path / "stranger")
    async with replica(address, public_port, tls=authority.issue(tmp_path / "server")):
        assert await outcome(address, client) == address
        assert await outcome(address, client, "wrong") == "UNAUTHENTICATED"
        for tls in (
            Tls(),
            client.model_copy(update={"name": "other"}),
            client.model_copy(update={"authority": stranger.authority}),
            stranger.model_copy(update={"authority": client.authority}),
        ):
            assert await outcome(address, tls) == "UNAVAILABLE"
        assert not await answers_without_a_certificate(address, authority)
        assert await answers_without_a_certificate(f"127.0.0.1:{public_port}", authority)


async def test_with_no_authority_only_the_server_does(address, tmp_path):
    authority = Authority()
    async with replica(address, tls=authority.issue(tmp_path).model_copy(update={"authority": None})):
        assert await answers_without_a_certificate(address, authority)


async def test_both_ends_take_up_new_files(address, tmp_path):
    old, new = Authority(), Authority()
    peer = Peer(address, TOKEN, old.issue(tmp_path / "client"))
    async with peer.channel, replica(address, tls=old.issue(tmp_path / "server")):
        await reaches(peer, address)
        new.issue(tmp_path / "server")
        assert await outcome(address, old.issue(tmp_path / "old")) == "UNAVAILABLE"
        assert await outcome(address, new.issue(tmp_path / "new")) == address
    async with (peer := Peer(address, TOKEN, old.issue(tmp_path / "client"))).channel:
        new.issue(tmp_path / "client")
        async with replica(address, tls=new.issue(tmp_path / "server")):
            await reaches(peer, address)


def test_half_a_rotation_is_waited_out_and_bad_files_stop_the_start(tmp_path, caplog):
    tls, following = Authority().issue(tmp_path / "now"), Authority().issue(tmp_path / "next")
    certificates = Certificates(tls)
    before = certificates.current()
    following.key.replace(tls.key)
    assert certificates.current() == certificates.current() == before
    assert caplog.text.count("stays in use") == 1
    with pytest.raises(SettingsError, match="own key"):
        Certificates(tls)
    following.certificate.replace(tls.certificate)
    assert certificates.current().key == tls.key.read_bytes()
    with pytest.raises(SettingsError, match="set both"):
        load_settings(tls={"key": tls.key})


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "10.0.0.1", "engine", "localhost.example"])
def test_plain_text_leaves_the_host_only_if_asked_for(host):
    local = [Place("127.0.0.2", 1), Place("::1", 1), Place("localhost", 1)]
    assert certificates_for(local, Tls()) is None
    assert certificates_for([Place(host, 1)], Tls(plaintext=True)) is None
    with pytest.raises(SettingsError, match="TAILRACE_TLS__PLAINTEXT"):
        certificates_for([*local, Place(host, 1)], Tls())
