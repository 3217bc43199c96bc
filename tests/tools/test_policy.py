import pytest

from tailrace_egress import EgressDenied, Policy

NOT_PUBLIC = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192
    224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 ff02::1 fec0::1 ::ffff:127.0.0.1 ::10.0.0.1
    64:ff9b::a9fe:a9fe 2002:7f00:1::
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_only_public_addresses_are_allowed_by_default(address):
    assert not Policy("").allows("example.com", address)


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_a_public_address_is_allowed(address):
    assert Policy("").allows("example.com", address)


@pytest.mark.parametrize(
    ("host", "address", "allowed"),
    [
        ("a", "10.1.9.9", True),
        ("a", "::ffff:10.1.9.9", True),
        ("a", "10.2.0.1", False),
        ("a", "::1", True),
        ("Wiki.Corp.", "192.168.0.1", True),
        ("corp", "192.168.0.1", False),
        ("wiki.corp.example.com", "192.168.0.1", False),
    ],
)
def test_the_list_holds_networks_addresses_and_names(host, address, allowed):
    assert Policy("10.1.0.0/16, ::1,*.corp").allows(host, address) is allowed


def test_a_denial_names_the_host_and_the_fix():
    with pytest.raises(EgressDenied, match=r"wiki \(10.0.0.1\).*TAILRACE_EGRESS_ALLOW"):
        Policy("").check("wiki", "10.0.0.1")
