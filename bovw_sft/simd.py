"""The innermost steps of a query, written for LLVM directly because numba does not vectorise them well.

They name no instruction set, so they compile for any processor. Arrays are contiguous and come with flat offsets,
no bounds are checked, and only a kernel can call them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64  # dimensions that one sum covers
CODE_STEP = 5  # a four-bit code stands for so many times its value
ROW = 32  # floats in a row of a patch

_I8, _I16, _I32, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()


def _load(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, element: Any, count: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(element, count)
    return builder.load(builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), align=1, typ=vector)


def _lanes(builder: Any, first: Any, second: Any, picks: range) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), list(picks)))


def _splat(element: Any, value: int, count: int) -> Any:
    return ir.Constant(ir.VectorType(element, count), [value] * count)


def _sum_of_squares(builder: Any, gaps: Any) -> Any:
    wide = builder.sext(gaps, ir.VectorType(_I32, BLOCK))
    squares = builder.mul(wide, wide)
    pairs = builder.add(*(_lanes(builder, squares, squares, range(start, BLOCK, 2)) for start in (0, 1)))
    signature = ir.FunctionType(_I32, [pairs.type])
    total = cgutils.get_or_insert_function(builder.module, signature, f"llvm.vector.reduce.add.v{BLOCK // 2}i32")
    return builder.call(total, [pairs])


@intrinsic
def squared_gap(typing: Any, first: Any, first_at: Any, second: Any, second_at: Any) -> Any:
    """The squared distance between a block of one int8 array and a block of another."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (_load(context, builder, signature.args[n], *values[n : n + 2], _I8, BLOCK) for n in (0, 2))
        wide = ir.VectorType(_I16, BLOCK)
        return _sum_of_squares(builder, builder.sub(builder.sext(a, wide), builder.sext(b, wide)))

    return types.int32(first, types.intp, second, types.intp), generate


@intrinsic
def squared_code_gap(typing: Any, vector: Any, vector_at: Any, codes: Any, codes_at: Any) -> Any:
    """The squared distance between a block of an int16 array and half a block of bytes: low halves, then high."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = _load(context, builder, signature.args[0], *values[:2], _I16, BLOCK)
        packed = _load(context, builder, signature.args[2], *values[2:], _I8, BLOCK // 2)
        packed = builder.zext(packed, ir.VectorType(_I16, BLOCK // 2))
        low = builder.and_(packed, _splat(_I16, 15, BLOCK // 2))
        high = builder.lshr(packed, _splat(_I16, 4, BLOCK // 2))
        stored = builder.mul(_lanes(builder, low, high, range(BLOCK)), _splat(_I16, CODE_STEP, BLOCK))
        return _sum_of_squares(builder, builder.sub(wanted, stored))

    return types.int32(vector, types.intp, codes, types.intp), generate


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
        reduce = cgutils.get_or_insert_function(builder.module, function, f"llvm.vector.reduce.fadd.v{ROW}f32")
        return builder.call(reduce, [_F32(0), total], fastmath=fast)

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
