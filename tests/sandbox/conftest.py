import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.server import Server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The file of a certificate for localhost, and a server's context that presents it."""
    folder, key = tmp_path_factory.mktemp("tls"), ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(signed.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return folder / "cert.pem", context


def started(folder, **environment):
    server = Server(folder, {"TAILRACE_SANDBOX__PACKAGES_DIR": folder / "packages", **environment})
    with server.running():
        yield server


@pytest.fixture(scope="session")
def box(tmp_path_factory, certificate):
    """Default limits. The policy allows the name localhost, and so denies the same listeners by their address."""
    yield from started(
        tmp_path_factory.mktemp("box"), TAILRACE_EGRESS_ALLOW="localhost", SSL_CERT_FILE=certificate[0], CANARY="tweet"
    )


@pytest.fixture(scope="session")
def tight_box(tmp_path_factory):
    yield from started(
        tmp_path_factory.mktemp("tight"),
        TAILRACE_SANDBOX__SECONDS=3,
        TAILRACE_SANDBOX__MEMORY_BYTES=200 * 2**20,
        TAILRACE_SANDBOX__SCRATCH_BYTES=2**20,
        TAILRACE_SANDBOX__PROCESSES=2,
        TAILRACE_LIMITS__VALUE_BYTES=100_000,
    )
