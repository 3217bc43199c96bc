import subprocess

import pytest

from tests.support.server import COMMAND, clean_environment


@pytest.fixture
def tailrace(tmp_path, model):
    def tailrace(*arguments, source=None, **environment):
        if source:
            (tmp_path / "app.yml").write_bytes(source)
        environment = clean_environment(**{"TAILRACE_MODEL_BASE_URL": model.base_url, **environment})
        done = subprocess.run([*COMMAND, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done

    return tailrace
