import pytest

from tests.support.server import run_command


@pytest.fixture
def tailrace(tmp_path, model):
    def tailrace(*arguments, source=None, **environment):
        if source:
            (tmp_path / "app.yml").write_bytes(source)
        done = run_command(tmp_path, *arguments, **{"TAILRACE_MODEL_BASE_URL": model.base_url, **environment})
        assert "Traceback" not in done.stderr
        return done

    return tailrace
