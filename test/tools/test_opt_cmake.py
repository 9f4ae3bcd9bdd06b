"""attn_add_kernel() inside another project's build."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import attnc
from support.programs import Program, assert_holds

PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_c_project_builds_its_kernel(tmp_path):
    project = tmp_path / "a project"
    project.mkdir()
    program = Program()
    result = program.attention("bmd,bkd,bkn->bmn", *(program.argument([2, 9, 16]) for _ in "qkv"))
    (project / "kernel.mlir").write_text(program.text(result))
    (project / "main.c").write_text("#include <stdio.h>\nint main(void) { return fputs(KERNEL, stdout) < 0; }\n")
    (project / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(app C)
        add_subdirectory("{ROOT}" attnc)
        attn_add_kernel(attention SOURCE kernel.mlir OUTPUT kernels/attention.vmfb OPTIONS --schedule block_n=8)
        add_executable(app main.c)
        add_dependencies(app attention)
        target_compile_definitions(app PRIVATE KERNEL="${{attention_VMFB}}")
    """)

    def run(*command):
        return subprocess.run(command, cwd=project, env=os.environ | {"PATH": PATH}, capture_output=True, text=True)

    for command in (["-B", "build"], ["--build", "build", "--target", "app"]):
        done = run("cmake", *command)
        assert done.returncode == 0, done.stdout + done.stderr
    assert_holds(attnc.load(run("build/app").stdout)(*program.inputs()), [result])

    (project / "kernel.mlir").write_text("attn.nothing")
    os.utime(project / "build/kernels/attention.vmfb", (0, 0))
    failed = run("cmake", "--build", "build")
    assert failed.returncode != 0 and "kernel.mlir:1:1: error:" in failed.stdout + failed.stderr
