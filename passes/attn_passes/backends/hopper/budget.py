"""What a workgroup has to spend, for the schedules and the back end alike."""

CONTROL_BYTES = 1024
"""At the start of shared memory, for barriers and the work queue."""
SPARE_REGISTERS = 28
"""What a consumer needs beside its tiles."""

_REGISTERS_PER_LANE = 512
"""The register file, divided by the threads of a warpgroup."""


def even_registers(consumers: int) -> int:
    """What each thread has at launch."""
    return _REGISTERS_PER_LANE // (1 + consumers) // 8 * 8


def consumer_registers(consumers: int, producer_needs: int) -> int:
    even = even_registers(consumers)
    return 255 if consumers == 1 else (even * (1 + consumers) - min(producer_needs, even)) // consumers // 8 * 8
