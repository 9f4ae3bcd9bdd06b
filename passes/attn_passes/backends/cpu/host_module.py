"""The IREE module around a library of direct kernels.

Its host code is written in the HAL dialect. To get there from tensors, IREE's passes would walk the kernels dozens of
times, which takes as long as compiling them.
"""

from collections.abc import Mapping, Sequence

from attn_passes.backends.iree import executable, module_of, run_iree
from attn_passes.backends.kernel import KernelCode
from attn_passes.targets.cpus import Cpu

_FORMATS = {"x86_64": "embedded-elf-x86_64", "aarch64": "embedded-elf-arm_64"}
_MODULE = """
hal.executable private @kernels {{
  hal.executable.binary public @library <format = "{format}", data = dense<"0x{data}"> : vector<{size}xi8>>
}}
util.global private @device : !hal.device
util.global private @executable : !hal.executable
util.global private @ignored : !hal.buffer
util.initializer {{
  %one = arith.constant 1 : index
  %first = arith.constant 0 : index
  %any_queue = arith.constant -1 : i64
  %device = hal.devices.get %first : !hal.device
  %executable = hal.executable.create device(%device : !hal.device) affinity(%any_queue) target(@kernels::@library)
      : !hal.executable
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %type = hal.memory_type<"DeviceVisible|DeviceLocal"> : i32
  %usage = hal.buffer_usage<"DispatchStorage"> : i32
  %ignored = hal.allocator.allocate<%allocator : !hal.allocator> affinity(%any_queue) type(%type) usage(%usage)
      : !hal.buffer{{%one}}
  util.global.store %ignored, @ignored : !hal.buffer
  util.global.store %device, @device : !hal.device
  util.global.store %executable, @executable : !hal.executable
  util.return
}}
"""
_FUNCTION = """
util.func public @{name}({parameters}) {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %any_queue = arith.constant -1 : i64
  %for_ever = arith.constant -1 : i32
  %device = util.global.load immutable @device : !hal.device
  %executable = util.global.load immutable @executable : !hal.executable
  %ignored = util.global.load immutable @ignored : !hal.buffer
  %commands = hal.command_buffer.create device(%device : !hal.device) mode("OneShot|AllowInlineExecution")
      categories("Dispatch") affinity(%any_queue) : !hal.command_buffer
  {dispatches}
  hal.command_buffer.finalize<%commands : !hal.command_buffer>
  %now = util.null : !hal.fence
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%any_queue) wait(%now) signal(%done) commands(%commands)
      flags("None")
  %status = hal.fence.await until([%done]) timeout_millis(%for_ever) flags("None") : i32
  util.status.check_ok %status, "a kernel failed"
  util.return
}}
"""
_DISPATCH = """
  %export{i} = hal.executable.lookup.function target(%executable : !hal.executable)
      function(@kernels::@library::@{name}) : i64
  hal.command_buffer.dispatch<%commands : !hal.command_buffer> target(%executable : !hal.executable)[%export{i}]
      workgroups([%workgroups{i}, %one, %one]) constants([%low{i}, %high{i}])
      bindings([(%ignored : !hal.buffer)[%zero, %one]]) flags("None")
  hal.command_buffer.execution_barrier<%commands : !hal.command_buffer> source("Dispatch|Transfer|CommandRetire")
      target("CommandIssue|Dispatch|Transfer") flags("None")
"""


def compile_with_host_functions(
    exports: Mapping[str, tuple[KernelCode, Sequence[bool], int]],
    functions: Mapping[str, Sequence[str]],
    cpu: Cpu,
    flags: Sequence[str],
    with_asm: bool,
) -> tuple[bytes, str]:
    """A vmfb and the assembly. `exports` are as for `executable`, with two constants and a binding that they ignore.

    Each of `functions` dispatches the exports that it lists, in order, and waits for them. For each it takes the number
    of workgroups and the two constants.
    """
    source = module_of(executable("kernels", exports, "public"))
    library = run_iree(source, flags, executable_only=True, with_asm=with_asm)
    module = _MODULE.format(
        format=_FORMATS[cpu.architecture], data=library.code_object.hex(), size=len(library.code_object)
    )
    module += "".join(_function(name, dispatched) for name, dispatched in functions.items())
    return run_iree(module, flags, after_phase="hal").vmfb, library.asm


def _function(name: str, exports: Sequence[str]) -> str:
    return _FUNCTION.format(
        name=name,
        parameters=", ".join(f"%workgroups{i}: index, %low{i}: i32, %high{i}: i32" for i in range(len(exports))),
        dispatches="".join(_DISPATCH.format(i=i, name=export) for i, export in enumerate(exports)),
    )
