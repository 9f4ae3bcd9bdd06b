"""Saved modules. IREE's .vmfb is also a zip, so attnc's own files ride in it as more entries."""

import hashlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any

from attn_passes.targets import TARGETS
from attnc._runtime import machine
from attnc._runtime.compiler.job import Files

FORMAT = 2
"""Changes whenever an older attnc would misread the entries. `read` must then go on taking the earlier formats."""
_FOLDER = "attnc/"
_MANIFEST = "attnc.json"


def pack(target: str, files: Files) -> bytes:
    vmfb = files["module.vmfb"]
    entries = {name: content for name, content in files.items() if name != "module.vmfb"}
    chip = cpu.name if (cpu := TARGETS[target].cpu) else target
    manifest = {"format": FORMAT, "target": chip, "runtime": _runtime(), "sha256": _digest(files)}
    data = io.BytesIO(vmfb)
    with zipfile.ZipFile(data, "a") as archive:
        # New entries go where the zip's directory was. Keeping it lets `read` restore the module exactly.
        manifest["directory_at"] = archive.start_dir
        entries["directory"] = vmfb[archive.start_dir :]
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(_FOLDER + name), content, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
    return data.getvalue()


def read(path: Path) -> tuple[str, Files]:
    """The target and the files."""
    data = path.read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in names else None
            files = {name.removeprefix(_FOLDER): archive.read(name) for name in names if name.startswith(_FOLDER)}
    except Exception as error:  # Damage shows as a dozen kinds of error.
        raise ValueError(f"{path} is truncated, damaged or not a .vmfb") from error
    if manifest is None:
        raise ValueError(f"{path} was not saved by attnc: it has no {_MANIFEST}")
    if manifest["format"] not in range(1, FORMAT + 1):
        raise ValueError(f"{path} has format {manifest['format']}, but this attnc reads up to {FORMAT}: upgrade attnc")
    files["module.vmfb"] = data[: manifest["directory_at"]] + files.pop("directory", b"")
    if _digest(files) != manifest["sha256"]:
        raise ValueError(f"{path} is damaged: its checksum does not match")
    if reason := _why_it_cannot_run(manifest):
        raise ValueError(f"{path} was built for {reason}: compile it again")
    return manifest["target"], files


def _why_it_cannot_run(manifest: dict[str, Any]) -> str | None:
    if manifest["runtime"] != _runtime():
        return f"IREE {manifest['runtime']}, but this is IREE {_runtime()}"
    if manifest["target"] not in TARGETS:
        return f"{manifest['target']}, which this attnc does not know"
    if (cpu := TARGETS[manifest["target"]].cpu) and (missing := cpu.missing_features()):
        return f"{cpu.name}, but this CPU lacks {', '.join(missing)}"
    return None


def _runtime() -> str:
    return machine.library_versions()["iree-base-runtime"]


def _digest(files: Files) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode())
        digest.update(files[name])
    return digest.hexdigest()
