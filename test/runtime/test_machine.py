"""Which threads, CPU features and GPU code a machine gets."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from iree import _runtime_libs

from attn_passes.targets import cores, cpus
from attnc._runtime import machine
from attnc._runtime.launch import threads

needs_two_cores = pytest.mark.skipif(min(cores.physical_core_count(), cores.core_count()) < 2, reason="needs two cores")

COUNT_WORKERS = """
import json, os, pathlib, sys, time
if sys.argv[1:]:
    import torch
import numpy as np
import attnc
from attnc._runtime.compiler import process
from attnc._runtime.launch import openmp, threads

def workers():
    tasks = pathlib.Path("/proc/self/task").iterdir()
    return [int(task.name) for task in tasks if (task / "comm").read_text().startswith("iree-worker")]

found = []
for count in map(int, sys.argv[1:] or os.environ["OMP_NUM_THREADS"][0]):
    if sys.argv[1:]:
        torch.set_num_threads(count)
    q = np.random.default_rng(0).random((1, 2, 300, 16), np.float32)
    np.testing.assert_allclose(attnc.attention(q, q, np.ones_like(q)), 1, 1e-5)
    deadline = time.monotonic() + 20
    expected = 0 if count == 1 or openmp.has_team_of(threads.thread_count()) else threads.thread_count()
    while len(workers()) < expected and time.monotonic() < deadline:
        time.sleep(0.01)  # A worker takes its name when it first runs.
    found.append([sorted(os.sched_getaffinity(worker)) for worker in workers()])
compiler = process._Worker()
print(json.dumps({"workers": found, "compiler": sorted(os.sched_getaffinity(compiler.process.pid))}))
compiler.stop()
"""


def threads_in_new_process(*torch_counts, **variables):
    """The CPUs of each worker after a call under each of torch's counts, and those of the compiler's process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "MKL_"))}
    command = [sys.executable, "-c", COUNT_WORKERS, *map(str, torch_counts)]
    return json.loads(subprocess.check_output(command, env=environment | variables))


@needs_two_cores
@pytest.mark.parametrize(("setting", "workers"), [("1", 0), ("2,1", 2)])
def test_threads_follow_omp_num_threads(setting, workers):
    [found] = threads_in_new_process(OMP_NUM_THREADS=setting)["workers"]
    assert len(found) == workers


@needs_two_cores
def test_threads_follow_torch_and_leave_the_core_that_openmp_binds():
    """torch lends its own, unless it has more than there are cores."""
    count = threads.thread_count()
    found = threads_in_new_process(1, 2, count + 1, OMP_PROC_BIND="close", MKL_DYNAMIC="false")
    with_one, with_two, with_all = found["workers"]
    assert not with_one and not with_two and len(with_all) == count
    assert len({cpu for worker in with_all for cpu in worker}) >= 2
    assert set(found["compiler"]) == cores.usable_cpus()


@needs_two_cores
def test_the_other_tests_run_on_several_threads():
    assert threads.thread_count() > 1


@pytest.fixture
def host(monkeypatch, tmp_path):
    """Makes a machine of that many NUMA nodes and cores, with two hardware threads to a core, and more files."""

    def make(nodes, cores_per_node, files=None):
        count, files = nodes * cores_per_node, dict(files or {})
        system = {"cpu/present": f"0-{2 * count - 1}", "cpu/kernel_max": 8191, "node/online": f"0-{nodes - 1}"}
        for node in range(nodes):
            first, last = node * cores_per_node, (node + 1) * cores_per_node - 1
            system[f"node/node{node}/cpulist"] = f"{first}-{last},{first + count}-{last + count}"
        for cpu in range(2 * count):
            core, topology = cpu % count, f"cpu/cpu{cpu}/topology"
            system[f"{topology}/physical_package_id"], system[f"{topology}/core_id"] = divmod(core, cores_per_node)
            system[f"{topology}/thread_siblings_list"] = f"{core},{core + count}"
        files |= {f"sys/devices/system/{name}": text for name, text in system.items()}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(cores, "_ROOT", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda thread: set(range(2 * count)))
        cores.forget()
        return tmp_path / "sys/devices/system"

    yield make
    cores.forget()


def pools_on(system):
    """IREE's own account of the pools that attnc's flags give."""
    tool = Path(_runtime_libs.__file__).with_name("iree-run-module")
    flags = [f"--task_topology_snapshot={system}", *threads.topology_flags(threads.thread_count())]
    return subprocess.check_output([tool, *flags, "--dump_task_topologies"], text=True).split("# topology[")[1:]


@pytest.mark.parametrize(("nodes", "cores_per_node"), [(2, 32), (8, 12)])
def test_one_pool_has_a_worker_on_each_core_of_every_node(host, nodes, cores_per_node):
    [pool] = pools_on(host(nodes, cores_per_node))
    assert pool.count("# group[") == pool.count(", id=") == nodes * cores_per_node


V1 = "sys/fs/cgroup/cpu/cpu.cfs_{}_us"


@pytest.mark.parametrize(
    ("groups", "files", "count"),
    [
        ("0::/", {"sys/fs/cgroup/cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"sys/fs/cgroup/a/b/cpu.max": "max 100000", "sys/fs/cgroup/a/cpu.max": "200000 100000"}, 2),
        ("0::/", {"sys/fs/cgroup/cpu.max": "10000 100000"}, 1),
        ("5:cpuset:/\n4:cpu,cpuacct:/docker/1", {V1.format("quota"): 400000, V1.format("period"): 100000}, 4),
        ("4:cpu:/", {V1.format("quota"): -1, V1.format("period"): 100000}, 8),
    ],
    ids=["version 2", "the parent's", "under one CPU", "version 1 in a container", "none"],
)
def test_threads_keep_to_the_cgroups_quota(host, groups, files, count):
    host(2, 4, files | {"proc/self/cgroup": groups})
    assert threads.thread_count() == count


def test_workers_on_some_of_the_cores_are_not_pinned(host, monkeypatch):
    """Or else all the processes of a machine would share its first cores."""
    monkeypatch.setattr(threads, "requested_threads", lambda: 3)
    [pool] = pools_on(host(2, 4))
    assert pool.count("# group[") == 3 and ", id=" not in pool


@pytest.fixture
def zen4(monkeypatch):
    """As NumPy under 2.4 sees one: it has no entry for bf16."""
    monkeypatch.delenv("ATTNC_MAX_CPU", raising=False)
    monkeypatch.setattr(
        "numpy._core._multiarray_umath.__cpu_features__", dict.fromkeys(cpus.CPUS["x86-64-v4"].needs, True)
    )
    monkeypatch.setattr(cpus, "open", lambda path: io.StringIO("flags\t: avx2 avx512f avx512_bf16\n"), raising=False)
    monkeypatch.setattr(cpus, "_linux_features", cpus._linux_features.__wrapped__)
    monkeypatch.setattr(cpus, "_has_amx", lambda: False)


@pytest.mark.usefixtures("zen4")
def test_bf16_and_amx_are_found_with_an_older_numpy(monkeypatch):
    assert cpus.host_cpu().name == "x86-64-v4-bf16"
    monkeypatch.setattr(cpus, "_has_amx", lambda: True)
    assert cpus.host_cpu().name == "x86-64-v4-amx"


@pytest.mark.usefixtures("zen4")
def test_the_environment_may_hide_cpu_features(monkeypatch):
    monkeypatch.setenv("ATTNC_MAX_CPU", "x86-64-v3")
    assert cpus.host_cpu().name == "x86-64-v3"
    with pytest.raises(ValueError, match="lacks AVX512F"):
        cpus.require_host_runs("x86-64-v4")
    monkeypatch.setenv("ATTNC_MAX_CPU", "x86-64-v4-amx")
    assert cpus.host_cpu().name == "x86-64-v4-bf16"
    monkeypatch.setenv("ATTNC_MAX_CPU", "avx2")
    with pytest.raises(ValueError, match=r"ATTNC_MAX_CPU: got 'avx2', expected one of .*x86-64-v3"):
        cpus.host_cpu()


@pytest.fixture
def install(monkeypatch):
    def install_card(capability):
        monkeypatch.delenv("ATTNC_TARGET", raising=False)
        monkeypatch.setattr(machine, "chip_of", lambda device: "sm_" + capability.replace(".", ""))
        monkeypatch.setattr(shutil, "which", lambda name: name)
        monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=f"{capability}\n"))

    return install_card


@pytest.mark.parametrize(
    ("capability", "target"),
    {
        "8.6": "sm_86",
        "8.7": "sm_80",
        "8.8": "sm_86",
        "9.0": "sm_90",
        "10.3": "sm_100",
        "11.0": "sm_100",
        "12.1": "sm_120",
        "15.0": "sm_120",
    }.items(),
)
def test_every_nvidia_chip_from_ampere_on_has_a_target(install, capability, target):
    install(capability)
    assert machine.target_of.__wrapped__(0) == machine.default_target.__wrapped__() == target


@pytest.mark.parametrize("capability", ["7.5", "NVIDIA-SMI has failed"])
def test_the_default_is_the_cpu_without_such_a_chip(install, capability):
    install(capability)
    assert machine.default_target.__wrapped__() == "cpu"


@pytest.mark.parametrize(("capability", "target"), [("8.6", "sm_80"), ("12.0", "sm_100")])
def test_code_runs_only_where_its_shared_memory_fits(install, capability, target):
    install(capability)
    assert not machine.can_run(target, 0)
    assert machine.can_run(target, 0, shared_bytes=99 * 1024)
