import pytest

from tests.support.knowledge import Datasets, Specialists
from tests.support.server import Server


@pytest.fixture(scope="session")
def specialists():
    with Specialists() as specialists:
        yield specialists


@pytest.fixture(scope="session")
def library(tmp_path_factory, model_server, specialists, new_database):
    """A server whose provider `lab` embeds and reranks."""
    folder = tmp_path_factory.mktemp("library")
    (folder / "tailrace.toml").write_text(
        f'[providers.lab]\nbase_url = "{specialists.url}"\n[providers.openai]\nbase_url = "{model_server.base_url}"\n'
        '[providers.keyless]\napi_key_env = "KEYLESS_KEY"\n[knowledge]\nembedding_batch = 4\n'
    )
    server = Server(folder, {"TAILRACE_DATABASE_URL": new_database()})
    with server.running():
        yield server


@pytest.fixture(scope="session")
def api(library):
    key = library.admin("POST", "/knowledge-keys").json()["api_key"]
    return Datasets(library, key)


@pytest.fixture(scope="session")
def pets(api):
    """Tests only read it."""
    texts = {"cats": "A cat sleeps all day long.", "dogs": "A dog barks.", "both": "The cat chases the dog and a dog."}
    base = api.base(texts, embedding_model="lab/topics", description="About animals.")
    base.describe("year", "number", cats=2020, dogs=2024)
    base.describe("owner", "string", cats="ann", dogs="bob", both="ann")
    base.describe("seen", "time", cats="2020-05-01", dogs=1800000000)
    return base


@pytest.fixture(scope="session")
def shop(api):
    """Tests only read it. It has no vectors."""
    return api.base({"refunds": "Refunds take five days.", "post": "Parcels ship on Monday."}, description="Orders.")
