"""The fork server: it imports the heavy libraries once, and never sees a submission or a secret.

Run as `python -m mlgrade.worker.fork_server FD MODULE...`. With FD "-", the process is one worker itself.
"""

import gc
import importlib
import os
import socket
import sys
from typing import NoReturn


def main() -> None:
    channel, *preload = sys.argv[1:]
    gc.disable()  # imports make next to no garbage, and collecting takes a fifth of their time
    for module in preload:
        importlib.import_module(module)
    from mlgrade.worker import boundary, forks, session

    def serve_in_own_group(pipes: list[int]) -> NoReturn:
        os.setsid()
        session.serve(pipes)

    boundary.available_layers()  # loads its libraries before the forks
    gc.freeze()
    gc.enable()
    if channel == "-":
        session.serve([os.dup(standard) for standard in range(3)])
    forks.serve_forks(socket.socket(fileno=int(channel)), serve_in_own_group)


if __name__ == "__main__":
    main()
