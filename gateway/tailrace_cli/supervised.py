"""One service under the supervisor, without the weight of the other commands. It ends when its standard input does."""

import sys

from tailrace_cli.hosting import serve_one
from tailrace_settings import load_settings

sys.exit(serve_one(sys.argv[1], load_settings(), supervised=True))
