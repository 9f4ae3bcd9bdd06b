"""torch modules and ExportedPrograms, by way of IREE's FX importer."""

import re
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter, FxImporterHooks
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from attnc._frontend import arrays
from attnc._frontend.checks import mismatch
from attnc._frontend.models import UPDATES, Example, Model
from attnc._frontend.models.archive import Archive, is_weight
from attnc._frontend.models.decompositions import decomposed
from attnc._frontend.models.export_guards import guards_of
from attnc._frontend.models.flex import replace_flex_attention, with_exportable_masks
from attnc._frontend.models.torch_calls import TorchCalls
from attnc._frontend.models.weights import load_weight, mark_guards, to_bytecode
from attnc._runtime.compiler.job import Source


def import_module(module: torch.nn.Module, example: Example) -> Model:
    if example.args is None and example.kwargs is None:
        raise TypeError(mismatch("example_args", None, "the arguments of one call of the module"))
    args = (example.args,) if isinstance(example.args, torch.Tensor) else tuple(example.args or ())
    example, name = example._replace(args=args), type(module).__name__
    with torch.no_grad():
        if not _may_use_caches(module, example):
            return import_program(_exported(module, example), name, with_exportable_masks)
        from attnc._frontend.models.caches import WithCaches

        wrapper = WithCaches(module, example)
        model = import_program(_exported(wrapper, wrapper.example), name, with_exportable_masks, "model.")
    calls, flat_calls = wrapper.calls, model.adapter
    assert flat_calls is not None
    return model._replace(adapter=lambda run, /, *args, **kwargs: calls(partial(flat_calls, run), *args, **kwargs))


def _may_use_caches(module: torch.nn.Module, example: Example) -> bool:
    if "transformers.cache_utils" not in sys.modules:
        return False
    from transformers import Cache, PreTrainedModel

    values = (*module.modules(), *(example.args or ()), *(example.kwargs or {}).values())
    return any(isinstance(value, Cache | PreTrainedModel) for value in values)


def _exported(module: torch.nn.Module, example: Example) -> Any:
    seen: set[int] = set()

    def its_own(tensor: torch.Tensor) -> torch.Tensor:
        """Export would take two arguments that share their memory to share it in every call."""
        is_shared = id(tensor) in seen or tensor._base is not None
        seen.add(id(tensor))
        return tensor.clone() if is_shared else tensor

    args, kwargs = pytree.tree_map_only(torch.Tensor, its_own, with_exportable_masks((example.args, example.kwargs)))
    return torch.export.export(module, args, kwargs, dynamic_shapes=example.dynamic_shapes)


def import_program(program: Any, name: str, prepare: Callable[[Any], Any] | None = None, prefix: str = "") -> Model:
    """`prepare` does to a call's arguments what was done to the example. The names of buffers lose `prefix`."""
    guards = guards_of(program)
    program = decomposed(program)  # This also copies the graph, so the caller's stays as it is.
    replace_flex_attention(program.graph_module)
    state = _updated_buffers(program)
    calls = TorchCalls(program, list(state.values()), prepare)
    updates = _keep_only_tensors(program, list(state))
    for node in program.graph.nodes:
        if "device" in node.kwargs:  # A module has only one. IREE fails on some ops that name a GPU.
            node.update_kwarg("device", torch.device("cpu"))
    places = {node: _place_of(node, name) for node in program.graph.nodes}
    for node, (file, line) in places.items():  # The importer takes an op's location from here.
        node.stack_trace = f'File "{file}", line {line},'
    weights = _Weights()
    importer = FxImporter(hooks=weights)
    try:
        function = importer.import_stateless_graph(program.graph)
    except Exception as error:  # It refuses with errors of many types, which say nothing of the node.
        nodes = [frame.f_locals.get("node") for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
        place = next((":".join(places[node]).removesuffix(":0") for node in nodes if node in places), name)
        reason = re.sub(r", \{.*", "", str(error), flags=re.DOTALL).removeprefix("FIX ME: ")
        raise ValueError(f"{place}: error: IREE cannot import this: {reason}") from error
    with function.context:
        mark_guards(function, guards)
        function.attributes[UPDATES] = ir.Attribute.parse(str(updates))
    state = {target.removeprefix(prefix): tensor for target, tensor in state.items()}
    return Model(Source(to_bytecode(importer.module_op), name), Archive.of(weights.arrays), calls, state)


def _updated_buffers(program: Any) -> dict[str, torch.Tensor]:
    """A copy of each of the module's own tensors that it changes in place."""
    tensors = program.state_dict | program.constants
    of_the_user = (OutputKind.USER_OUTPUT, OutputKind.USER_INPUT_MUTATION)
    targets = [spec.target for spec in program.graph_signature.output_specs if spec.kind not in of_the_user]
    if None in targets:
        raise ValueError("the model has an effect, such as printing, that a compiled one cannot have")
    return {target: tensors[target].detach().clone(memory_format=torch.contiguous_format) for target in targets}


def _keep_only_tensors(program: Any, state: list[str]) -> list[int]:
    """Leaves the graph the user's tensors and then the `state` as inputs, and none of export's own assertions.

    Its outputs are the model's tensors and sizes, and then the new values of the inputs whose numbers are returned.
    """
    graph, signature, tensors = program.graph, program.graph_signature, program.state_dict | program.constants
    inputs, buffers = {}, {}
    for node, spec in zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True):
        if spec.target in state:
            buffers[spec.target] = node
        elif spec.kind != InputKind.USER_INPUT:
            # The importer takes a tensor as an op's argument, but not in a list, so each gets an op of its own.
            with graph.inserting_before(node):
                weight = graph.call_function(torch.ops.aten.alias.default, (tensors[spec.target].detach(),))
            node.replace_all_uses_with(weight, propagate_meta=True)
            graph.erase_node(node)
        elif isinstance(node.meta["val"], torch.Tensor):
            inputs[node.name] = node
        elif node.users:
            raise ValueError(f"the argument {node.name} is a dynamic number: pass it as a tensor")
        else:
            graph.erase_node(node)
    for node in reversed(ordered := [*inputs.values(), *(buffers[target] for target in state)]):
        if node is not (first := next(iter(graph.nodes))):
            first.prepend(node)
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten._assert_tensor_metadata.default):
        graph.erase_node(node)

    output, results, new_values = graph.output_node(), [], {}
    for value, spec in zip(output.args[0], signature.output_specs, strict=True):
        if spec.kind != OutputKind.USER_OUTPUT:
            updated = inputs if spec.kind == OutputKind.USER_INPUT_MUTATION else buffers
            new_values[ordered.index(updated[spec.target])] = value
        elif isinstance(value, torch.fx.Node):
            results.append(value)
    output.args = ((*results, *new_values.values()),)
    graph.eliminate_dead_code()
    return list(new_values)


def _place_of(node: torch.fx.Node, model: str) -> tuple[str, str]:
    """The op, its node and its file, and then its line. Errors begin with them."""
    frames = re.findall(r'File "([^"]+)", line (\d+),', node.stack_trace or "")
    file, line = frames[-1] if frames else (model, "0")
    return f"{getattr(node.target, '__name__', node.op)} (node {node.name}) in {file}", line


class _Weights(FxImporterHooks):
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._loaded: dict[tuple[Any, ...], tuple[ir.Value, torch.Tensor]] = {}
        """By address, so that tied weights are one entry. Holding a tensor keeps its address from being reused."""

    def prepare_module(self, module_op: ir.Operation) -> None:
        self._module = module_op

    def resolve_literal(self, importer: Any, literal: Any, info: Any) -> ir.Value | None:
        if not isinstance(literal, torch.Tensor) or not is_weight(literal.numel(), literal.nbytes):
            return None
        key = (literal.data_ptr(), literal.shape, literal.stride(), literal.dtype, literal.device)
        if key not in self._loaded:
            name = f"attnc_weight_{len(self.arrays)}"
            self.arrays[name] = arrays.to_numpy(arrays.adopt(name, literal.detach()))
            self._loaded[key] = load_weight(self._module, name, importer._cc.tensor_to_vtensor_type(literal)), literal
        return self._loaded[key][0]
