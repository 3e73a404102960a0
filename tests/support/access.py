"""Certificates and access files for the tests' own servers, and the RPCs that the protos define."""

import importlib
from pathlib import Path

import trustme
from google.longrunning import operations_pb2
from google.protobuf import message_factory
from grpc_reflection.v1alpha import reflection_pb2

from gridward.client import Credentials
from gridward_services.runtime.principals import Role, add_principal, new_token, token_hash

PROTOS = Path(__file__).parents[2] / "protos" / "gridward" / "v1"


def every_rpc():
    """Each method's path and descriptor. Health aside, these are all that a server has."""
    ours = [importlib.import_module(f"gridward.v1.{it.stem}_pb2") for it in PROTOS.glob("*.proto")]
    return {
        f"/{service.full_name}/{method.name}": method
        for module in [*ours, operations_pb2, reflection_pb2]
        for service in module.DESCRIPTOR.services_by_name.values()
        for method in service.methods
    }


def request_of(method, **fields):
    return message_factory.GetMessageClass(method.input_type)(**fields)


class Keys:
    """An authority, a server's certificate for loopback, and an access file, in one folder."""

    def __init__(self, folder):
        self.folder, self.authority = folder, trustme.CA()
        self.ca_file, self.access_file = folder / "ca.pem", folder / "access.toml"
        self.authority.cert_pem.write_to_path(self.ca_file)
        self.access_file.touch()

    def issue(self, *names, stem=None):
        """Gives the certificate's file and the key's."""
        issued, stem = self.authority.issue_cert(*names), stem or names[0]
        cert_file, key_file = self.folder / f"{stem}.crt", self.folder / f"{stem}.key"
        issued.cert_chain_pems[0].write_to_path(cert_file)
        issued.private_key_pem.write_to_path(key_file)
        return cert_file, key_file

    def server_settings(self, *, mutual=False):
        cert_file, key_file = self.issue("localhost", "127.0.0.1", stem="server")
        return {
            "tls_cert_file": cert_file,
            "tls_key_file": key_file,
            "access_file": self.access_file,
        } | ({"tls_client_ca_file": self.ca_file} if mutual else {})

    def with_token(self, name, roles=tuple(Role)):
        token = new_token()
        add_principal(
            self.access_file, name=name, roles=list(roles), token_sha256=token_hash(token)
        )
        return Credentials(token=token, ca_file=self.ca_file)

    def with_certificate(self, name, roles=tuple(Role)):
        """With no roles, the certificate is valid but the access file does not name it."""
        if roles:
            add_principal(
                self.access_file, name=name, roles=list(roles), certificate=f"{name}.test"
            )
        cert_file, key_file = self.issue(f"{name}.test")
        return Credentials(cert_file=cert_file, key_file=key_file, ca_file=self.ca_file)
