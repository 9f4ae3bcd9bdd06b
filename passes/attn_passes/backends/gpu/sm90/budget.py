"""What a workgroup has to spend, for the schedules and the back end alike."""

CONTROL_BYTES = 1024
"""At the start of shared memory, for barriers and the work queue."""
SPARE_REGISTERS = 28
"""What a consumer needs beside its tiles."""

_RESERVED_BYTES = 1024
"""Of shared memory, which the system takes for each workgroup."""
_REGISTERS_PER_LANE = 512
"""The register file, divided by the threads of a warpgroup."""


def even_registers(consumers: int, residents: int) -> int:
    """What each thread has at launch."""
    return _REGISTERS_PER_LANE // residents // (1 + consumers) // 8 * 8


def consumer_registers(consumers: int, copies: bool, converts: bool, residents: int) -> int:
    """What the producer leaves. It needs more if its threads copy tiles themselves, and more again to convert them."""
    even = even_registers(consumers, residents)
    producer = 88 if converts and consumers < 3 else 56 if copies or converts else 24
    left = (even * (1 + consumers) - min(producer, even)) // consumers // 8 * 8
    return 255 if consumers * residents == 1 else left


def shared_bytes_each(most: int, residents: int) -> int:
    return (most + _RESERVED_BYTES) // residents - _RESERVED_BYTES
