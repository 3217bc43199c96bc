"""A real S3 server on loopback."""

from contextlib import contextmanager

from tests.support.programs import listening, program
from tests.support.server import free_port

KEY_ID, KEY = "test-key-id", "test-secret-key"


@contextmanager
def s3(folder):
    """Gives the variables that lead to its bucket. The objects are files under `folder/buckets/tailrace`."""
    port, buckets = free_port(), folder / "buckets"
    (buckets / "tailrace").mkdir(parents=True, exist_ok=True)
    options = ["--addr", f"127.0.0.1:{port}", "--auth-key", f"{KEY_ID},{KEY}", "--config", ""]
    with listening([program("rclone"), "serve", "s3", *options, buckets], port, folder / "s3.log", HOME=folder):
        yield {
            "TAILRACE_BUCKET": "s3://tailrace/files",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": KEY,
            # Where credentials are asked for if there are no others. It must not be the host's own.
            "AWS_METADATA_ENDPOINT": f"http://127.0.0.1:{port}",
        }
