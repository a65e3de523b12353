"""A script that stands between runtally and a game: `_keeper.py FD online|offline COMMAND...`.

It adopts the game's orphans, so that its one receipt covers every process of the game. On the
socket FD it waits for leave to start, and then writes the game's pid and, later, its exit status.
"""

import ctypes
import fcntl
import os
import resource
import signal
import socket
import struct
import sys
from contextlib import suppress

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_CHILD_SUBREAPER = 36
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def _leave_the_network(libc: ctypes.CDLL) -> None:
    """The game keeps a loopback of its own, on which its parts can reach each other."""
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(_NEW_NETWORK):  # Only root can do without a user namespace.
        if libc.unshare(_NEW_USER | _NEW_NETWORK):
            sys.exit(f"Cannot cut off the network: {os.strerror(ctypes.get_errno())}")
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _become(command: list[str]) -> None:
    os.login_tty(0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)  # An ignored signal would stay ignored.
    try:
        os.execvp(command[0], command)
    except OSError as error:
        os.write(2, f"{command[0]}: {error.strerror}\n".encode(errors="replace"))
        os._exit(127)


def _keep(line: int, network: str, command: list[str]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if network == "offline":
        _leave_the_network(libc)
    if sys.platform == "linux":
        libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.set_inheritable(line, False)
    if not os.read(line, 1):
        return
    if not (game := os.fork()):
        _become(command)

    def tell(number: int) -> None:
        with suppress(OSError):  # runtally may have been killed.
            os.write(line, b"%d\n" % number)

    tell(game)
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == game:
                tell(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    _keep(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
