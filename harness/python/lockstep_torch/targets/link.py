"""The messages between a rank and its worker. Each is one line of JSON."""

import json
import os
import socket
import threading
from typing import Any, NoReturn

Message = dict[str, Any]


def send(connection: socket.socket, **message: Any) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def plain(text: str) -> str:
    """Replaces what is not valid Unicode, since the worker's reader of JSON would reject it."""
    return text.encode(errors="replace").decode()


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")

    def receive(self) -> Message:
        """Ends the process if the worker is gone."""
        line = self._lines.readline()
        if not line:
            os._exit(0)
        message: Message = json.loads(line)
        return message

    def reply(self, kind: str, **fields: Any) -> None:
        send(self._connection, kind=kind, **fields)

    def stop(self, kind: str, text: str, **fields: Any) -> NoReturn:
        """Says why the rank cannot go on, and waits to be killed.

        If it ended instead, its peers would raise errors that might be reported before this one.
        """
        self.reply(kind, text=plain(text), **fields)
        while True:
            threading.Event().wait()
