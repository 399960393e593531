"""The instances' name server. It knows their own names, and tells when one of them tries to reach the internet."""

import ipaddress
import socket
import struct

import instances
from owners import OWNERS, LackingError

ADDRESS = ("198.18.0.1", 53)
HEADER = 12
TYPE_A, NO_SUCH_NAME = 1, 3
PRIVATE_ENDINGS = (".arpa", ".internal", ".invalid", ".local", ".localdomain", ".pcluster")


def look_up(name: str, asker: str) -> str | None:
    own = next((request for request in instances.running() if request["outside"] == asker), None)
    if own is None:
        return None
    neighbours = (request for request in instances.running() if request["vpc"] == own["vpc"])
    found = next((request["address"] for request in neighbours if name in request["names"]), None)
    if not found and "." in name and not name.endswith(PRIVATE_ENDINGS) and "internet" not in own["placeholders"]:
        OWNERS[own["owner"]].note(LackingError(f"the internet, in which an instance looked for {name}"))
    return found


def answer(query: bytes, asker: str) -> bytes:
    labels, position = [], HEADER
    while length := query[position]:
        labels.append(query[position + 1 : position + 1 + length].decode().lower())
        position += 1 + length
    (wanted,) = struct.unpack_from("!H", query, position + 1)
    address = look_up(".".join(labels), asker)
    record = b""
    if address and wanted == TYPE_A:
        record = struct.pack("!HHHIH", 0xC000 | HEADER, TYPE_A, 1, 0, 4) + ipaddress.ip_address(address).packed
    header = struct.pack("!5H", 0x8180 | (0 if address else NO_SUCH_NAME), 1, bool(record), 0, 0)
    return query[:2] + header + query[HEADER : position + 5] + record


def serve_for_ever() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(ADDRESS)
        while True:
            query, asker = server.recvfrom(512)
            try:
                server.sendto(answer(query, asker[0]), asker)
            except (IndexError, OSError, UnicodeError, struct.error):
                continue
