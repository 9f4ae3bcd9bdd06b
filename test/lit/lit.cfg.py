"""Run `lit test/lit`. The tools are those of the Python environment that lit itself is in."""

import os
import sysconfig
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "attnc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = globals()["lit_config"].params.get("output", str(Path(__file__).parents[2] / "build" / "lit"))
config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), config.environment["PATH"]])
config.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
config.environment["ATTNC_MAX_CPU"] = os.environ.get("ATTNC_MAX_CPU", "")
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
# lit quotes no path, and a checkout's may have spaces.
config.substitutions += [(name, f'"{name}"') for name in ("%s", "%t")]
