"""torch modules and ExportedPrograms, by way of IREE's FX importer."""

from collections.abc import Callable
from typing import Any

import torch
from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter, FxImporterHooks
from torch.export.graph_signature import InputKind, OutputKind

from attnc._frontend import arrays
from attnc._frontend.checks import mismatch
from attnc._frontend.models import GUARDS, Example, Model
from attnc._frontend.models.archive import LARGEST_INLINE, Archive
from attnc._frontend.models.export_guards import guards_of
from attnc._frontend.models.flex import replace_flex_attention
from attnc._frontend.models.torch_calls import TorchCalls
from attnc._frontend.models.weights import load_weight, to_bytecode
from attnc._runtime.compiler.job import Source

_IN_IREE = {torch.sym_max: torch.ops.prim.max.int, torch.sym_min: torch.ops.prim.min.int}
"""Functions of sizes that IREE's importer knows by another name."""


def import_torch(program: Any, example: Example) -> Model:
    name = type(program).__name__
    if isinstance(program, torch.nn.Module):
        if example.args is None and example.kwargs is None:
            raise TypeError(mismatch("example_args", None, "the arguments of one call of the module"))
        arguments = (example.args,) if isinstance(example.args, torch.Tensor) else tuple(example.args or ())
        with torch.no_grad():
            program = torch.export.export(program, arguments, example.kwargs, dynamic_shapes=example.dynamic_shapes)
    guards = guards_of(program)
    # This also copies the graph, so the caller's stays as it is.
    program = program.run_decompositions(_decompositions())
    for spec in program.graph_signature.output_specs:
        if spec.kind != OutputKind.USER_OUTPUT:
            raise ValueError(
                f"the model changes {spec.target} in place, which a compiled one cannot: is it in eval mode?"
            )
    replace_flex_attention(program.graph_module)
    calls, hooks = TorchCalls(program), _Weights()
    _keep_only_tensors(program)
    for node in program.graph.nodes:
        node.target = _IN_IREE.get(node.target, node.target)
    importer = FxImporter(hooks=hooks)
    try:
        function = importer.import_stateless_graph(program.graph)
    except NotImplementedError as error:
        raise ValueError(f"IREE cannot import {name}: {error}") from error
    with function.context:
        function.attributes[GUARDS] = ir.ArrayAttr.get(
            [ir.ArrayAttr.get(list(map(ir.StringAttr.get, it))) for it in guards]
        )
    source = Source(to_bytecode(importer.module_op), name)
    return Model(source, Archive.of(hooks.weights), calls)


def _decompositions() -> dict[Any, Callable[..., Any]]:
    """Those of the ops that are only shorthand for others, many of which IREE lacks. Attention stays whole."""
    table = torch.export.default_decompositions()
    table.pop(torch.ops.aten.scaled_dot_product_attention.default)
    is_shorthand = torch._C.DispatchKey.CompositeImplicitAutograd
    kept = {op: function for op, function in table.items() if op.has_kernel_for_dispatch_key(is_shorthand)}
    return kept | {torch.ops.aten.sort.stable: _stable_sort}


def _stable_sort(x: torch.Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    """IREE has none. An element's place is the number of those that come before it, and NaN is the largest."""
    x = x.movedim(dim, -1)
    positions = torch.arange(x.shape[-1], device=x.device)
    one, other = x.unsqueeze(-1), x.unsqueeze(-2)
    is_larger, is_smaller = ((a > b) | ((a != a) & (b == b)) for a, b in ((other, one), (one, other)))
    is_tied_and_earlier = ~(is_larger | is_smaller) & (positions < positions.unsqueeze(-1))
    places = ((is_larger if descending else is_smaller) | is_tied_and_earlier).sum(-1)
    order = torch.zeros_like(places).scatter(-1, places, positions.expand_as(places))
    return x.gather(-1, order).movedim(-1, dim), order.movedim(-1, dim)


def _keep_only_tensors(program: Any) -> None:
    """Leaves the graph the user's tensors as inputs, tensors as outputs, and none of export's own assertions."""
    graph, state = program.graph, program.state_dict | program.constants
    for node, spec in zip(graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True):
        if spec.kind != InputKind.USER_INPUT:
            # The importer takes a tensor as an op's argument, but not in a list, so each gets an op of its own.
            with graph.inserting_before(node):
                weight = graph.call_function(torch.ops.aten.alias.default, (state[spec.target].detach(),))
            node.replace_all_uses_with(weight, propagate_meta=True)
        elif isinstance(node.meta["val"], torch.Tensor):
            continue
        elif node.users:
            raise ValueError(f"the argument {node.name} is a dynamic number: pass it as a tensor")
        graph.erase_node(node)
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten._assert_tensor_metadata.default):
        graph.erase_node(node)
    output = graph.output_node()
    output.args = (tuple(it for it in output.args[0] if isinstance(it, torch.fx.Node | torch.Tensor)),)
    graph.eliminate_dead_code()


class _Weights(FxImporterHooks):
    def __init__(self) -> None:
        self.weights: dict[str, Any] = {}
        self._loaded: dict[tuple[Any, ...], tuple[ir.Value, torch.Tensor]] = {}
        """By address, so that tied weights are one entry. Holding a tensor keeps its address from being reused."""

    def prepare_module(self, module_op: ir.Operation) -> None:
        self._module = module_op

    def resolve_literal(self, importer: Any, literal: Any, info: Any) -> ir.Value | None:
        if not isinstance(literal, torch.Tensor) or literal.numel() <= LARGEST_INLINE:
            return None
        key = (literal.data_ptr(), literal.shape, literal.stride(), literal.dtype, literal.device)
        if key not in self._loaded:
            name = f"attnc_weight_{len(self.weights)}"
            self.weights[name] = arrays.to_numpy(arrays.adopt(name, literal.detach()))
            self._loaded[key] = load_weight(self._module, name, importer._cc.tensor_to_vtensor_type(literal)), literal
        return self._loaded[key][0]
