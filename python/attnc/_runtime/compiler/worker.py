"""The compiler's process. It takes jobs from a socket, one after another, until the caller closes it."""

import faulthandler
import gc
import json
import math
import os
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

_GRACE_SECONDS = 5
_SWITCH_SECONDS = 1e-4
"""How long a thread that runs IREE waits for the GIL between two calls."""
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""More than the usual kernel takes."""


def _import_mlir() -> None:
    """Without NumPy, which MLIR wants only for its ops' Python classes. Ops are built by name."""
    numpy = sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    from iree.compiler._mlir_libs import _mlir

    if numpy is None:
        del sys.modules["numpy"]
    _mlir.globals.dialect_search_modules = []


def serve(connection: Connection) -> None:
    gc.disable()  # The imports make many objects and no garbage.
    _import_mlir()
    from attn_dialect.base import OpError
    from attn_passes.backends.iree_flags import users_flags
    from attn_passes.conversion import text
    from attn_passes.remarks import collected_remarks
    from attnc._runtime.compiler.job import REMARKS
    from attnc._runtime.compiler.products import produce

    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    while True:
        job, seconds = connection.recv()
        # The caller keeps the time limit. This ends a hung job whose caller was killed.
        signal.alarm(math.ceil(seconds) + _GRACE_SECONDS)
        try:
            with users_flags(job.iree_flags), collected_remarks() as remarks:
                files = produce(job, lambda *message: connection.send(message))
            if remarks:
                files[REMARKS] = json.dumps(list(map(str, remarks))).encode()
            answer: tuple[str, object] = "done", files
        except OpError as error:
            answer = "refused", text.describe(error)
        except (text.InvalidIR, ValueError) as error:
            answer = "refused", str(error)
        except Exception as error:
            traceback.print_exc()
            answer = "failed", f"{type(error).__name__}: {error}"
        signal.alarm(0)
        connection.send(answer)
        gc.collect()


if __name__ == "__main__":
    faulthandler.enable()
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
    os._exit(0)
