"""Random indexing maps, broadcasts and transposes give the reference's result after any prefix of the pipeline."""

import os
import re

import numpy as np
import pytest

from support.programs import Program, optimized

SEEDS = int(os.environ.get("ATTNC_TEST_SEEDS", 5))
FOLD = "attn-fold-broadcast-transpose"
LETTERS = {"batch": "bc", "m": "mg", "k1": "de", "k2": "kl", "n": "no"}


def random_program(seed):
    program = Program(seed)
    random = program.random

    def shuffled(letters):
        return "".join(random.permutation(list(letters)))

    roles = {role: letters[: random.integers(role != "batch", 3)] for role, letters in LETTERS.items()}
    sizes = {it: int(random.choice([1, 2, 3, 5])) for it in "bcgelo"} | {"d": 8, "n": 6}
    sizes |= {it: int(random.choice([1, 7, 19, 33])) for it in "mk"}
    dynamic = {it: it in "bcmgkl" and random.random() < 0.4 for it in sizes}

    def operand(letters, repeatable, dtype=np.float32):
        """Stored in another order and without some axes, and brought into shape by up to three copies."""
        stored = shuffled(it for it in letters if it not in repeatable or random.random() < 0.7)
        tensor = program.argument([sizes[it] for it in stored], [dynamic[it] for it in stored], dtype)
        widened = list(stored)
        for it in letters:
            if it not in stored:
                widened.insert(random.integers(len(widened) + 1), it)
        for step in [it for it in (widened, shuffled(letters)) if random.random() < 0.6] + [letters]:
            if list(step) != list(stored):
                shape, flags = [sizes[it] for it in step], [dynamic[it] for it in step]
                tensor = program.copy(tensor, [step.index(it) for it in stored], shape, flags, random.random() < 0.3)
            stored = step
        return tensor

    def spanning(*names):
        return shuffled("".join(roles[name] for name in names))

    q, k, v = spanning("batch", "m", "k1"), spanning("batch", "k2", "k1"), spanning("batch", "k2", "n")
    maps, operands = [q, k, v], [operand(it, "bcgloe") for it in (q, k, v)]
    if random.random() < 0.6:
        maps.append(spanning("batch", "m", "k2"))
        operands.append(operand(maps[-1], "bcgmlk", [bool, np.float32][random.integers(2)]))

    letters, options = shuffled("".join(roles.values())), {}
    if (kind := random.integers(3)) == 1:
        it = random.choice(list(roles["batch"] + roles["m"]))
        options["score"] = lambda scores, index: scores + (index(it) * index("k") % 3)
        options["region"] = f"""%i = attn.index {letters.index(it)} : index
            %j = attn.index {letters.index("k")} : index
            %product = arith.muli %i, %j : index
            %three = arith.constant 3 : index
            %rest = arith.remui %product, %three : index
            %number = arith.index_cast %rest : index to i32
            %bias = arith.sitofp %number : i32 to f32
            %new = arith.addf %score, %bias : f32"""
    elif kind == 2:
        options["score"] = lambda scores, index: np.where(index("k") <= index("m"), scores, -np.inf)
        positions = f"{letters.index('m')}, {letters.index('k')}"
        options["attributes"] = f"band = #attn.band<right = 0>, sequence_dims = array<i64: {positions}>,"
    else:
        options["op"] = "iree_linalg_ext.attention"
    out = spanning("batch", "m", "n")
    result = program.attention(f"{','.join(maps)}->{out}", *operands, letters=letters, **options)
    for _ in range(random.integers(3)):
        result = program.transpose(result, map(int, random.permutation(len(out))), random.random() < 0.3)
    return program, result


def unnamed(source):
    """Generic IR with its values numbered in order."""
    numbers = {}
    return re.sub(r"%[\w.-]+", lambda it: f"%{numbers.setdefault(it[0], len(numbers))}", source)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_prefix_of_the_pipeline(seed):
    """Each prefix is printed, read back and finished. Prefixes that end in the same IR share one compilation."""
    program, result = random_program(seed)
    passes = ["attn-import-iree", FOLD, "attn-select-schedule", "attn-convert-to-online"]
    passes += [["attn-split-kv{splits=3}"], ["canonicalize", "cse"]][seed % 2]
    passes += ["attn-tile{block-m=8 block-n=5}", "attn-decompose"]
    source, finished = program.text(result), {}
    for count in range(len(passes) + 1):
        source = optimized(source, passes[count - 1]) if count else source
        # Without the fold until the prefix holds it, so that the copies run too.
        rest = [it for it in passes[count:] if it != FOLD]
        decomposed = optimized(source, ",".join(rest), generic=True)
        finished[unnamed(decomposed)] = decomposed
    for decomposed in finished.values():
        program.check(decomposed, result)


def test_two_key_dimensions():
    program = Program()
    q, k, v = (program.argument(shape) for shape in ([1, 1, 64], [1, 3, 16, 64], [1, 3, 16, 64]))
    split = program.attention("bmd,blkd,blkn->bmn", q, k, v)
    flat = program.attention("bmd,bkd,bkn->bmn", q, *(program.collapse(it, [[0], [1, 2], [3]]) for it in (k, v)))
    np.testing.assert_allclose(split.data, flat.data, atol=1e-6)
    program.check(program.text(split), split)


def test_half_precision_with_two_query_dimensions_and_a_transposed_output():
    program = Program()
    q = program.argument([3, 4, 72, 128], dtype=np.float16)
    k, v = (program.argument(shape, dtype=np.float16) for shape in ([3, 72, 128], [3, 128, 72]))
    result = program.transpose(program.attention("bgmd,bkd,bnk->bgmn", q, k, v), [1, 2, 0, 3])
    program.check(program.text(result), result)
