import pytest


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("tailrace_rpc.balancing.LOOK_SECONDS", 0.02)
