import pytest

from tests.conftest import local_only
from tests.support.backends import Nats
from tests.support.cluster import Cluster
from tests.support.s3 import s3


@pytest.fixture(scope="session")
def nats():
    with Nats() as nats:
        yield nats


@pytest.fixture(scope="session")
def bucket_variables(tmp_path_factory):
    with s3(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture(scope="session")
def backends(postgres, nats, bucket_variables, model_server):
    """Gives the variables of a new installation."""
    shared = local_only(model_server) | bucket_variables | {"TAILRACE_NATS_URL": nats.url}
    return lambda: shared | {"TAILRACE_DATABASE_URL": postgres.new_database()}


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory, backends):
    limits = {
        "TAILRACE_APPS": '{"narrow": {"quota": {"concurrent_runs": 2}}, "thrifty": {"quota": {"tokens_per_app": 30}}}',
        "TAILRACE_DRAIN_SECONDS": "0.5",
    }
    with Cluster(tmp_path_factory.mktemp("cluster"), backends() | limits, doors=2) as cluster:
        yield cluster
    assert "Traceback" not in cluster.logs


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.heal()
    return shared_cluster
