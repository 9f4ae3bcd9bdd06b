"""Limits that both the compiler and its callers enforce; docs/limits.md lists them all. This imports no compiler."""

import os
from typing import BinaryIO

MAX_HEAD_SIZE = 1024
SIZE_BOUND = 2**30
"""Every axis is shorter, because kernels count positions in 32 bits and add two of them."""
MAX_COUNT = 2**31 - 1
"""Of all the rows, or the tiles, of one attention."""
MAX_INDEX_BLOCK = 2**20
MAX_NESTING = 100
"""Brackets of any kind inside one another."""
MAX_SOURCE_BYTES = 2**31
_CHUNK_BYTES = 2**24


def check_source_size(name: str, size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise ValueError(f"{name} has over {MAX_SOURCE_BYTES} bytes, the limit for MLIR that is read whole")


def read_source(name: str, stream: BinaryIO) -> bytes:
    """A file that is too large is refused unread, and a pipe as soon as it has given too much."""
    if stream.seekable():
        start = stream.tell()
        check_source_size(name, stream.seek(0, os.SEEK_END) - start)
        stream.seek(start)
    chunks: list[bytes] = []
    while chunk := stream.read(_CHUNK_BYTES):
        chunks.append(chunk)
        check_source_size(name, sum(map(len, chunks)))
    return b"".join(chunks)
