"""What torch.export assumed about the sizes of a model's arguments.

The graph took the branches of the example, so it is right only where these conditions hold. They go into the module
as Python expressions, such as "arg0.size()[1] <= 100", and `lowering/guards.py` makes assertions of them.
"""

import re
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree

from attnc._frontend.models.graphs import user_inputs


def guards_of(program: Any) -> list[tuple[str, str]]:
    """Each condition, and how an error words it."""
    inputs = user_inputs(program)
    tensors = {name: example for name, example in inputs.items() if isinstance(example, torch.Tensor)}
    parameters = {name: f"arg{number}" for number, name in enumerate(tensors)}
    guards = []
    for condition in dict.fromkeys([*_declared(tensors, program.range_constraints), *_branches(program, inputs)]):
        code = re.sub(r"\w+(?=\.size\(\))", lambda name: parameters[name[0]], condition)
        guards.append((code, "the model was exported for " + condition.replace(".size()", ".shape")))
    return guards


def _declared(tensors: dict[str, torch.Tensor], ranges: dict[Any, Any]) -> Iterator[str]:
    """The range of each dynamic size, and how it follows from the others."""
    formulas = {
        f"{name}.size()[{axis}]": size.node.expr
        for name, tensor in tensors.items()
        for axis, size in enumerate(tensor.shape)
        if isinstance(size, torch.SymInt)
    }
    symbols: dict[str, str] = {}
    for size, formula in sorted(formulas.items(), key=lambda item: not item[1].is_symbol):
        for symbol in formula.free_symbols:  # Where a symbol first appears, it is as a · symbol + b.
            solved = f"(({size} - {formula.subs(symbol, 0)}) // {formula.coeff(symbol)})"
            symbols.setdefault(symbol.name, size if formula.is_symbol else solved)
        if (expected := re.sub(r"\w+", lambda word: symbols.get(word[0], word[0]), str(formula))) != size:
            yield f"{size} == {expected}"
        if range_ := ranges.get(formula):
            # Export takes a dynamic size to be 2 or more only so as not to specialise on 0 and 1.
            if range_.lower > 2:
                yield f"{size} >= {range_.lower}"
            if range_.upper < 2**62:
                yield f"{size} <= {range_.upper}"


def _branches(program: Any, inputs: dict[str, Any]) -> Iterator[str]:
    """What else export met on its way, which `Dim.AUTO` and `Dim.DYNAMIC` allow: that a length is even, say."""
    names = {id(example): name for name, example in inputs.items()}
    positional, named = pytree.tree_unflatten(inputs.values(), program.call_spec.in_spec)
    parameters = program.module_call_graph[0].signature.forward_arg_names or []
    by_name = {"flat_args": list(inputs.values())} | dict(zip(parameters, positional, strict=False)) | named
    for guard in program._guards_code:
        # A guard spells a tensor as a path from a parameter of `forward`, which may be its *args or **kwargs.
        for root in re.findall(r"L\['(\w+)'\]", guard):
            starred = positional[parameters.index(f"{root}_0") :] if f"{root}_0" in parameters else named
            for path, example in pytree.tree_leaves_with_path({root: by_name.get(root, starred)}):
                guard = guard.replace(f"L{pytree.keystr(path)}.size()", f"{names.get(id(example))}.size()")
        if re.search(r"\.(stride|storage_offset|_base)\b", guard):  # They describe the example's memory alone.
            continue
        if "L[" in guard:
            raise ValueError(f"the model was exported for {guard}, which attnc cannot check")
        yield guard
