"""A client that sends protocol messages by hand, and tells what came back in a form that two servers can agree on."""

import re
import socket
import struct

SYNC = b"S\0\0\0\4"


def message(tag: str, *parts: bytes | str) -> bytes:
    body = b"".join(part.encode() + b"\0" if isinstance(part, str) else part for part in parts)
    return tag.encode() + struct.pack("!I", len(body) + 4) + body


def query(sql: str) -> bytes:
    return message("Q", sql)


def parse(sql: str, name: str = "", types: tuple[int, ...] = ()) -> bytes:
    return message("P", name, sql, struct.pack(f"!H{len(types)}I", len(types), *types))


def bind(*values: bytes, portal: str = "", name: str = "", binary: bool = False) -> bytes:
    sized = (struct.pack("!I", len(value)) + value for value in values)
    return message(
        "B", portal, name, struct.pack("!HHH", 1, binary, len(values)), *sized, struct.pack("!HH", 1, binary)
    )


def describe(kind: str, name: str = "") -> bytes:
    return message("D", kind + name)


def execute(portal: str = "", rows: int = 0) -> bytes:
    return message("E", portal, struct.pack("!I", rows))


def run(sql: str, rows: int = 0) -> bytes:
    return parse(sql) + bind() + describe("P") + execute(rows=rows)


def copy_data(data: bytes, size: int = 3) -> bytes:
    return b"".join(message("d", data[at : at + size]) for at in range(0, len(data), size)) + message("c")


class Client:
    def __init__(self, address: str | tuple[str, int], user: str):
        self.socket = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
        self.socket.settimeout(120)
        self.socket.connect(address)
        self.replies = self.socket.makefile("rb")
        self.ask(message("", b"\0\3\0\0", "user", user, ""))

    def close(self) -> None:
        self.replies.close()
        self.socket.close()

    def ask(self, request: bytes | str) -> list[tuple]:
        """The replies up to ReadyForQuery. A string is a simple query."""
        self.socket.sendall(query(request) if isinstance(request, str) else request)
        replies = []
        while not replies or replies[-1][0] != "Z":
            tag, length = struct.unpack("!cI", self.replies.read(5))
            replies.append((tag.decode(), summary(tag, self.replies.read(length - 4))))
        return replies


def summary(tag: bytes, body: bytes) -> object:
    if tag in b"EN":
        fields = {field[:1]: field[1:] for field in body.split(b"\0")}
        place = re.match(rb"COPY \w+, line \d+(, column \w+)?", fields.get(b"W", b""))
        # A COPY that fails on no row of its data has no line worth comparing.
        has_line = fields[b"C"][:2] in (b"22", b"23") and b"COPY file" not in fields[b"M"]
        is_stale = fields.get(b"R") == b"RevalidateCachedQuery"
        names = [fields.get(code) for code in (b"t", b"c", b"n")]
        return fields[b"C"], place[0] if place and has_line else None, is_stale, *names
    if tag == b"T":
        columns = re.findall(rb"([^\0]*)\0(.{4})(.{14})", body[2:], re.DOTALL)
        return [(name, any(table), *struct.unpack("!hIhih", rest)) for name, table, rest in columns]
    return struct.unpack(f"!{len(body) // 4}I", body[2:]) if tag == b"t" else body
