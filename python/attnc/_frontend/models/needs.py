"""What a compiled module needs from its caller beyond the arguments: files of parameters, and room for its state."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend import arrays
from attnc._frontend.binding import Values
from attnc._frontend.checks import mismatch
from attnc._runtime.compiler.job import Files

FilePath = str | os.PathLike[str]
Parameters = FilePath | Mapping[str, FilePath]
"""One file for every scope, or one for each."""


class Needs(NamedTuple):
    updates: Mapping[str, Sequence[int]] = {}
    """For each function, the arguments that it updates in place. Their new values are its last results."""
    parameters: Sequence[tuple[str, str, int]] = ()
    """The scope, name and size in bytes of each tensor that the module leaves to a file."""
    has_mutable_globals: bool = False
    protects_arguments: bool = False
    """Whether it leaves the other arguments as they are, and so can be given the caller's memory."""

    @staticmethod
    def of(files: Files) -> "Needs":
        return Needs(**json.loads(files.get("model.json", "{}")))

    def to_files(self) -> Files:
        return {"model.json": json.dumps(self._asdict()).encode()}

    def archives(self, parameters: Parameters | None, known: Mapping[str, str]) -> dict[str, str]:
        """The path for each scope, once the file is seen to hold all that the module will load from it."""
        paths, sizes = dict(known), {}
        for scope, name, size in self.parameters:
            if scope in known:
                continue
            if scope not in paths:
                if (path := parameters.get(scope) if isinstance(parameters, Mapping) else parameters) is None:
                    expected = f"the .irpa, .safetensors or .gguf file that holds {name!r} of the scope {scope!r}"
                    raise ValueError(mismatch("parameters", parameters, expected))
                paths[scope], sizes[scope] = os.path.abspath(path), _sizes_in(path)
            if (found := sizes[scope].get(name)) != size:
                got = "nothing" if found is None else f"{found} bytes"
                raise ValueError(mismatch(f"{name!r} in {paths[scope]}", got, f"{size} bytes"))
        if parameters is not None and not sizes:
            raise ValueError(mismatch("parameters", parameters, "None, since the module leaves none to a file"))
        return paths


def _sizes_in(path: FilePath) -> dict[str, int]:
    from iree import runtime

    os.stat(path)
    index = runtime.ParameterIndex()
    try:
        index.load(os.fspath(path))
    except (RuntimeError, ValueError, IndexError) as error:
        raise ValueError(f"{path} is truncated, damaged or not an .irpa, .safetensors or .gguf file") from error
    return {name: entry.length for name, entry in index.items()}


def updating(call: Callable[[Values], Any], names: Sequence[str]) -> Callable[[Values], Any]:
    """A call whose last results go into the arguments of those names."""

    def call_and_update(values: Values) -> Any:
        targets = [values[name] for name in names]
        for name, target in zip(names, targets, strict=True):
            if isinstance(target, np.ndarray) and not target.flags.writeable:
                raise ValueError(mismatch(name, "a read-only array", "one that the module can update in place"))
        returned = call(values)
        results = returned if isinstance(returned, tuple) else (returned,)
        kept = results[: -len(names)]
        _copy_into(targets, results[-len(names) :])
        return kept[0] if len(kept) == 1 else kept

    return call_and_update


def _copy_into(targets: Sequence[Any], results: Sequence[Any]) -> None:
    """Where IREE worked on the caller's own memory, the two are one view, and nothing is copied."""
    tensors, sources = [], []
    for target, result in zip(targets, results, strict=True):
        if isinstance(target, np.ndarray):
            np.copyto(target, arrays.to_numpy(result))
        elif (source := arrays.to_torch(result)).data_ptr() == target.data_ptr():
            sys.modules["torch"].autograd.graph.increment_version(target)
        else:
            tensors.append(target.detach())
            sources.append(source)
    if tensors:  # On a GPU, one kernel copies them all.
        sys.modules["torch"]._foreach_copy_(tensors, sources)
