"""A socket for the launchers of a build, with a thread for each that connects."""

import contextlib
import os
import socket
import struct
import threading
import uuid
from collections.abc import Callable

_CREDENTIALS = struct.Struct("iII")  # struct ucred: pid, uid, gid.
_STOP_SECONDS = 2  # A policy that never returns must not hold up Ctrl-C.


class Listener:
    def __init__(self, talk: Callable[[socket.socket], None]) -> None:
        self.address = f"optbench-{uuid.uuid4().hex}"  # An abstract socket, without the NUL.
        self.fault: OSError | None = None  # The error that stopped it from accepting connections.
        self._stopping = False
        self._talk = talk
        self._threads: dict[socket.socket, threading.Thread] = {}
        self._lock = threading.Lock()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(f"\0{self.address}")
        self._socket.listen(socket.SOMAXCONN)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def stop(self, last_words: str) -> None:
        """Sends `last_words` to every client that is still connected, and closes the socket."""
        self._stopping = True
        self._socket.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._socket.close()
        with self._lock:
            threads = list(self._threads.values())
            for connection in self._threads:
                send_line(connection, last_words)
                connection.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join(_STOP_SECONDS / len(threads))

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError as error:
                if not self._stopping:
                    self.fault = error
                    self._socket.shutdown(socket.SHUT_RDWR)
                return
            # An abstract socket has no file permissions.
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            if _CREDENTIALS.unpack(peer)[1] != os.geteuid():
                connection.close()
                continue
            thread = threading.Thread(target=self._serve, args=(connection,), daemon=True)
            with self._lock:
                self._threads[connection] = thread
            thread.start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            self._talk(connection)
        finally:
            with self._lock:
                del self._threads[connection]
                connection.close()


def read_line(connection: socket.socket) -> str:
    """Reads one line without its newline. It is empty once the peer has closed."""
    with contextlib.suppress(ConnectionError), connection.makefile("rb", buffering=0) as stream:
        return os.fsdecode(stream.readline().removesuffix(b"\n"))
    return ""


def send_line(connection: socket.socket, line: str) -> None:
    with contextlib.suppress(OSError):  # The launcher is gone, as after Ctrl-C.
        connection.sendall(os.fsencode(line) + b"\n", socket.MSG_NOSIGNAL)
