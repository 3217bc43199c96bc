"""A script that runs a program, and kills its process group when either that or the service ends.

Its arguments are a socket whose other end the service holds, and the command. A plugin cannot be left to notice by
itself: when its input closes, it spins.
"""

import os
import signal
import subprocess
import sys
import threading


def watch(lifeline: int) -> None:
    try:
        os.read(lifeline, 1)
    finally:
        os.killpg(0, signal.SIGKILL)


def main(lifeline: int, command: list[str]) -> None:
    threading.Thread(target=watch, args=[lifeline]).start()
    try:
        os.write(lifeline, b"%d" % subprocess.call(command))
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        os.write(lifeline, b"127")  # As a shell would.
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
