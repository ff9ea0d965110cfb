"""The first program in a sandbox: listen on a port, hand the socket out, and become the command.

Usage: tunnel_main.py DESCRIPTOR PORT COMMAND...

It runs before every sandboxed trial, so it imports only modules that are built in or nearly so.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

if __name__ == "__main__":
    link = _socket.socket(fileno=int(sys.argv[1]))
    server = _socket.socket()
    server.bind(("127.0.0.1", int(sys.argv[2])))
    server.listen(1024)
    number = server.fileno().to_bytes(4, sys.byteorder)
    link.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
    link.close()
    # The workspace's parent is new, and a listing would show that. This is the first day of 2020.
    os.utime("/", (1577880000, 1577880000))
    # Python ignores these, and the command would inherit that.
    for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored, _signal.SIG_DFL)
    for folder in [""] if "/" in sys.argv[3] else os.environ.get("PATH", "").split(":"):
        program = os.path.join(folder, sys.argv[3])  # noqa: PTH118
        if os.access(program, os.X_OK):
            try:
                os.execv(program, sys.argv[3:])
            except OSError:
                continue
    print(f"cannot start {sys.argv[3]} in the sandbox; see sandbox.read", file=sys.stderr)
    sys.exit(75)
