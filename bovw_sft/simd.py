"""The innermost steps of a query, written for LLVM directly because numba does not vectorise them well.

They name no instruction set, so they compile for any processor. Arrays are contiguous and come with flat offsets,
no bounds are checked, and only a kernel can call them.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # its own annotations forget that callers leave out the first argument

BLOCK = 64  # dimensions that one sum covers
CODE_STEP = 5  # a four-bit code stands for so many times its value
GROUP = 8  # rows that are compared at once
ROW = 32  # floats in a row of a patch

_I8, _I16, _I32, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
# Three rounds of adding lanes turn eight vectors into the vector of their sums. Only the last crosses 128-bit halves.
_NEIGHBOURS = ((0, 2, 8, 10, 4, 6, 12, 14), (1, 3, 9, 11, 5, 7, 13, 15))
_FOLDS = (_NEIGHBOURS, _NEIGHBOURS, ((0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)))


def _load(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, element: Any, count: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(element, count)
    return builder.load(builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), align=1, typ=vector)


def _lanes(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), list(picks)))


def _splat(element: Any, value: int, count: int) -> Any:
    return ir.Constant(ir.VectorType(element, count), [value] * count)


def _reduce(builder: Any, operation: str, vector: Any) -> Any:
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}i32"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, [vector.type]), name), [vector]
    )


def _squares(builder: Any, gaps: Any) -> Any:
    """The squares of a block of int16, summed as far as GROUP lanes."""
    wide = builder.sext(gaps, ir.VectorType(_I32, BLOCK))
    squares = builder.mul(wide, wide)
    pairs = builder.add(*(_lanes(builder, squares, squares, range(start, BLOCK, 2)) for start in (0, 1)))
    return reduce(
        builder.add, [_lanes(builder, pairs, pairs, range(n, n + GROUP)) for n in range(0, BLOCK // 2, GROUP)]
    )


def _block_squares(context: Any, builder: Any, kinds: Any, values: Any, block: int, stored: int) -> Any:
    """`_squares` of the gaps between the vector's block number `block` and the rows' block number `stored`."""
    plain, wide = kinds[0].dtype == types.int8, ir.VectorType(_I16, BLOCK)
    width, number = BLOCK if plain else BLOCK // 2, values[1].type
    vector_at, row_at = builder.add(values[1], number(block * BLOCK)), builder.add(values[3], number(stored * width))
    wanted = _load(context, builder, kinds[0], values[0], vector_at, _I8 if plain else _I16, BLOCK)
    row = _load(context, builder, kinds[2], values[2], row_at, _I8, width)
    if plain:
        return _squares(builder, builder.sub(builder.sext(wanted, wide), builder.sext(row, wide)))
    packed = builder.zext(row, ir.VectorType(_I16, width))
    low, high = builder.and_(packed, _splat(_I16, 15, width)), builder.lshr(packed, _splat(_I16, 4, width))
    decoded = builder.mul(_lanes(builder, low, high, range(BLOCK)), _splat(_I16, CODE_STEP, BLOCK))
    return _squares(builder, builder.sub(wanted, decoded))


@intrinsic
def squared_gap(typing: Any, vector: Any, vector_at: Any, rows: Any, row_at: Any) -> Any:
    """The squared distance between a block of `vector` and a block of `rows`.

    Either both are int8, or the vector is int16 and the rows are codes: half a block of bytes, whose low halves are
    the first dimensions and whose high halves are the rest.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _reduce(builder, "add", _block_squares(context, builder, signature.args, values, 0, 0))

    return types.int32(vector, types.intp, rows, types.intp), generate


@intrinsic(prefer_literal=True)
def squared_gaps(
    typing: Any, vector: Any, vector_at: Any, rows: Any, row_at: Any, out: Any, out_at: Any, blocks: Any
) -> Any:
    """As `squared_gap`, for GROUP consecutive rows of `blocks` (a constant) each. Stores them in the int32 `out`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        squares, count = partial(_block_squares, context, builder, signature.args, values), blocks.literal_value
        sums = [reduce(builder.add, [squares(n, row * count + n) for n in range(count)]) for row in range(GROUP)]
        for picks in _FOLDS:
            pairs = zip(sums[::2], sums[1::2], strict=True)
            sums = [builder.add(*(_lanes(builder, *pair, lanes) for lanes in picks)) for pair in pairs]
        target = builder.gep(context.make_array(signature.args[4])(context, builder, values[4]).data, [values[5]])
        builder.store(sums[0], builder.bitcast(target, sums[0].type.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(vector, types.intp, rows, types.intp, out, types.intp, blocks), generate


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start bringing an element into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), _I8.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *map(_I32, (0, 2, 1))]
        )
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic(prefer_literal=True)
def patch_product(typing: Any, first: Any, second: Any, second_at: Any, stride: Any, rows: Any) -> Any:
    """The dot product of `rows` (a constant) rows of two float32 arrays that both have rows of `stride`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fast, total = ("fast",), None
        for row in range(rows.literal_value):
            down = builder.mul(values[3], values[3].type(row))
            a = _load(context, builder, signature.args[0], values[0], down, _F32, ROW)
            b = _load(context, builder, signature.args[1], values[1], builder.add(down, values[2]), _F32, ROW)
            product = builder.fmul(a, b, flags=fast)
            total = product if total is None else builder.fadd(total, product, flags=fast)
        function = ir.FunctionType(_F32, [_F32, a.type])
        summed = cgutils.get_or_insert_function(builder.module, function, f"llvm.vector.reduce.fadd.v{ROW}f32")
        return builder.call(summed, [_F32(0), total], fastmath=fast)

    return types.float32(first, second, types.intp, types.intp, rows), generate


@intrinsic
def keep_smallest(typing: Any, smallest: Any, value: Any) -> Any:
    """Insert into an ascending tuple of floats and drop the last. It has no branch for the processor to mispredict."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def pick(operator: str, a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(operator, a, b), a, b)

        old = cgutils.unpack_tuple(builder, values[0])
        offers = [values[1], *(pick(">", item, values[1]) for item in old[:-1])]
        return context.make_tuple(builder, smallest, [pick("<", *pair) for pair in zip(old, offers, strict=True)])

    return smallest(smallest, types.float64), generate
