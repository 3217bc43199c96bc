"""A certificate authority, and the files that it issues."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tailrace_settings.schema import Tls


class Authority:
    def __init__(self):
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), f"authority {uuid4()}"
        self.pem = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, folder, name="tailrace"):
        """Writes or replaces the files of a Kubernetes TLS Secret, and gives the settings that use them."""
        key = ec.generate_private_key(ec.SECP256R1())
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tls.key").write_bytes(
            key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        )
        (folder / "tls.crt").write_bytes(self._sign(name, key, x509.SubjectAlternativeName([x509.DNSName(name)])))
        (folder / "ca.crt").write_bytes(self.pem)
        return Tls(certificate=folder / "tls.crt", key=folder / "tls.key", authority=folder / "ca.crt", name=name)

    def _sign(self, name, key, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (self._name, name))
        now, serial = datetime.now(UTC), x509.random_serial_number()
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), serial, now - timedelta(1), now + timedelta(1)
        )
        return builder.add_extension(extension, False).sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)
