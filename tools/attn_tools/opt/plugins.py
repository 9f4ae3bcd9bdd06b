"""--load-pass-plugin"""

import runpy

from xdsl.passes import ModulePass

_MODULE_NAME = "attn_opt_plugin"


def passes_in(path: str) -> dict[str, type[ModulePass]]:
    """The passes that a Python file defines, by name."""
    defined = runpy.run_path(path, run_name=_MODULE_NAME).values()
    classes = [kind for kind in defined if isinstance(kind, type) and kind.__module__ == _MODULE_NAME]
    passes = {kind.name: kind for kind in classes if issubclass(kind, ModulePass) and hasattr(kind, "name")}
    if not passes:
        raise ValueError(f"{path} defines no pass: a subclass of xdsl.passes.ModulePass with a `name`")
    return passes
