import json
import os
import subprocess

from tailrace_settings import Settings
from tests.support.kubernetes import DEPLOY
from tests.support.programs import program
from tests.support.server import clean_environment

SECRETS = ["POSTGRES_PASSWORD", "TAILRACE_ADMIN_TOKEN", "TAILRACE_ENCRYPTION_KEY", "TAILRACE_SERVICE_TOKEN"]


def config(given):
    options = ["--file", DEPLOY / "compose.yaml", "--env-file", os.devnull, "config", "--format", "json"]
    environment = clean_environment(**{name: f"value-of-{name}" for name in given})
    return subprocess.run([program("docker-compose"), *options], env=environment, capture_output=True, text=True)


def test_the_file_is_valid_and_names_real_settings():
    done = config(SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    names = {name for service in services.values() for name in service.get("environment", ())}
    sections = {name.removeprefix("TAILRACE_").lower().partition("__")[0] for name in names if "TAILRACE_" in name}
    assert sections <= Settings.model_fields.keys()
    assert [name for name in SECRETS if name in json.dumps(services["sandbox-runtime"])] == ["TAILRACE_SERVICE_TOKEN"]


def test_no_secret_has_a_default():
    for missing in SECRETS:
        done = config(set(SECRETS) - {missing})
        assert done.returncode
        assert missing in done.stderr
