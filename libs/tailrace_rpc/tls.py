"""TLS between services, from files that may be replaced at any time."""

from __future__ import annotations

import logging
import ssl
from collections.abc import Iterable
from typing import NamedTuple

import grpc

from tailrace_rpc.addresses import Place
from tailrace_settings import SettingsError
from tailrace_settings.schema import Tls

log = logging.getLogger(__name__)


class Pems(NamedTuple):
    key: bytes
    certificate: bytes
    authority: bytes | None

    def for_client(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.authority, self.key, self.certificate)


class Certificates:
    def __init__(self, tls: Tls) -> None:
        """Raises SettingsError."""
        self._tls = tls
        self._complaint = ""
        self._pems = self._read(None)

    def current(self) -> Pems:
        """What the files hold, or what they last held that was usable: a key and its certificate change apart."""
        try:
            self._pems, self._complaint = self._read(self._pems), ""
        except SettingsError as error:
            if str(error) != self._complaint:
                log.warning("%s The earlier certificate stays in use.", error)
            self._complaint = str(error)
        return self._pems

    def for_server(self, mutual: bool) -> grpc.ServerCredentials:
        """`mutual` asks callers for a certificate, if there is an authority to check it by."""
        mutual = mutual and self._tls.authority is not None

        def configuration() -> grpc.ServerCertificateConfiguration:
            key, certificate, authority = self.current()
            return grpc.ssl_server_certificate_configuration([(key, certificate)], authority if mutual else None)

        return grpc.dynamic_ssl_server_credentials(configuration(), configuration, mutual)

    def _read(self, known: Pems | None) -> Pems:
        key, certificate, authority = self._tls.key, self._tls.certificate, self._tls.authority
        assert key
        assert certificate
        try:
            pems = Pems(key.read_bytes(), certificate.read_bytes(), authority.read_bytes() if authority else None)
            if pems != known:  # gRPC would take anything, and then fail each handshake without a word.
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate, key, password="")
                if authority:
                    context.load_verify_locations(authority)
        except OSError as error:
            raise SettingsError(
                f"tls.certificate, tls.key and tls.authority must be PEM files, with the certificate's own key "
                f"and no password ({error})."
            ) from None
        return pems


def certificates_for(places: Iterable[Place], tls: Tls) -> Certificates | None:
    """None where plain text will do. Raises SettingsError."""
    if tls.certificate:
        return Certificates(tls)
    for place in places:
        if not (place.is_loopback or tls.plaintext):
            raise SettingsError(
                f"Calls to {place} would carry the service token and apps' secrets over the network in plain text. "
                "Set tls.certificate and tls.key, or, on a network that encrypts, TAILRACE_TLS__PLAINTEXT=true."
            )
    return None
