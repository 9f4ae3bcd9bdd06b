"""The winners: one JSON file for each device, variant and schedule class. Nothing here depends on attnc's version."""

import hashlib
import json
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from attnc._frontend.variant import Variant
from attnc._runtime import machine
from attnc._runtime.compiler.job import Job
from attnc._runtime.files import write_atomically
from attnc.description import Schedule

FORMAT = 1


def directory() -> Path:
    """By default among the user's data, since a cache may be wiped and a search takes minutes."""
    if chosen := os.environ.get("ATTNC_TUNED_DIR"):
        return Path(chosen)
    if cache := os.environ.get("ATTNC_CACHE_DIR"):
        return Path(cache, "tuned")
    import platformdirs

    return platformdirs.user_data_path("attnc") / "tuned"


def path_for(job: Job, device: int | None) -> Path:
    name = hashlib.sha256(json.dumps(_subject(job, device), sort_keys=True).encode()).hexdigest()
    return directory() / f"{name[:32]}.json"


def write(job: Job, device: int | None, schedule: Schedule, notes: dict[str, Any]) -> Path:
    """`notes` are for people who read the file."""
    entry = {"format": FORMAT, **_subject(job, device), "schedule": _fields_of(schedule), **notes}
    path = path_for(job, device)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(entry, indent=2).encode() + b"\n")
    return path


def read(job: Job, device: int | None) -> Schedule | None:
    """None if nothing was tuned, or if the default won."""
    if not os.path.isdir(directory()) or not os.path.exists(path := path_for(job, device)):
        return None
    try:
        entry = json.loads(path.read_bytes())
        if entry["format"] != FORMAT:
            raise ValueError(f"it has format {entry['format']}, expected {FORMAT}")
        schedule = schedule_from(entry["schedule"]) if entry["schedule"] else None
    except (OSError, ValueError, TypeError, KeyError) as error:
        warn_of_unusable(job, device, error)
        return None
    return schedule and _for_sizes(schedule, job)


def _for_sizes(schedule: Schedule, job: Job) -> Schedule | None:
    """One result serves all lengths, but a long call may have less room for dS, or none."""
    if not (schedule.dkv and schedule.dkv.ds_kib):
        return schedule
    if job.keep_ds != ("heads" if (schedule.dkv.max_splits or 1) > 1 else "groups"):
        return None
    return replace(schedule, dkv=replace(schedule.dkv, ds_kib=job.ds_kib or schedule.dkv.ds_kib))


def _fields_of(schedule: Schedule) -> dict[str, Any]:
    return {
        name: _fields_of(value) if isinstance(value, Schedule) else value for name, value in schedule.given().items()
    }


def schedule_from(fields: dict[str, Any]) -> Schedule:
    parts: dict[str, Any] = {name: Schedule(**fields[name]) for name in ("dq", "dkv") if name in fields}
    return Schedule(**fields | parts)


def warn_of_unusable(job: Job, device: int | None, error: Exception) -> None:
    problem = f"attnc cannot use the tuned schedule in {path_for(job, device)} ({type(error).__name__}: {error})"
    warnings.warn(f"{problem}, and takes the default; tune again, or delete the file", RuntimeWarning, stacklevel=2)


def _subject(job: Job, device: int | None) -> dict[str, Any]:
    """Options at their defaults are left out, and so is the default's tile: a release may change either."""
    assert isinstance(job.program, Variant)
    options = {name: it for name, it in job.program._asdict().items() if it != Variant._field_defaults.get(name)}
    # Where dropout's seed lies makes no difference to the schedule.
    signature = str(job.program.signature).replace("seed: i64[]", "seed: i64")
    return {
        "device": machine.model_of(device),
        "target": job.target,
        "variant": options | {"signature": signature, "group": job.program.signature.group_size},
        "class": {"queries": job.queries, "split": job.split},
    }
