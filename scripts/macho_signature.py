"""Checks a Mach-O file's ad-hoc signature as macOS does: by the hash of each page before it."""

import hashlib
import struct
import sys
from pathlib import Path

HEADER_BYTES = 32
LC_CODE_SIGNATURE = 0x1D
EMBEDDED_SIGNATURE = 0xFADE0CC0
CODE_DIRECTORY = 0xFADE0C02
AD_HOC = 0x2
SHA_256 = 2


def require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(f"{sys.argv[1]}: {fault}")


def find_signature(file: bytes) -> int:
    (commands,) = struct.unpack_from("<I", file, 16)
    place = HEADER_BYTES
    for _ in range(commands):
        kind, length, start = struct.unpack_from("<3I", file, place)
        if kind == LC_CODE_SIGNATURE:
            return int(start)
        place += length
    return 0


def check(file: bytes) -> int:
    """Returns the number of pages."""
    start = find_signature(file)
    require(start != 0, "there is no signature")
    magic, _, _, _, offset = struct.unpack_from(">5I", file, start)
    require(magic == EMBEDDED_SIGNATURE, "the signature is damaged")

    directory = file[start + offset :]
    magic, _, _, flags, hashes, _, _, pages, limit = struct.unpack_from(">9I", directory)
    hash_bytes, algorithm, _, page_bits = struct.unpack_from("4B", directory, 36)
    require(magic == CODE_DIRECTORY and flags & AD_HOC != 0, "the signature is not an ad-hoc one")
    require(algorithm == SHA_256 and limit == start, "the signature leaves a part of the file out")

    signed, page = file[:limit], 1 << page_bits
    found = b"".join(
        hashlib.sha256(signed[at : at + page]).digest() for at in range(0, limit, page)
    )
    stated = directory[hashes : hashes + pages * hash_bytes]
    require(found == stated, "the file has changed since it was signed")
    return int(pages)


if __name__ == "__main__":
    print(f"  signed, in {check(Path(sys.argv[1]).read_bytes())} pages")
