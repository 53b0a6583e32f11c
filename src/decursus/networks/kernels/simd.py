"""Vectors of 16 floats and raw pointers for numba, and the matrix product and functions built on them.

LLVM maps a vector onto whatever the processor has (one AVX-512 register, two AVX2, four NEON). Writing
vectors out keeps the kernels near the arithmetic limit, which automatic vectorisation of 32-wide loops
does not. numba's cache does not see edits to this file: run `make clean` after one.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from decursus.running.compiling import njit

LANES = 16
Pointer: TypeAlias = Any  # to float32; `pointer + n` moves n floats on
Vector: TypeAlias = Any

intrinsic: Any = extending.intrinsic  # its own hints count the typing context as an argument

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)
_FUSE = ("contract",)
_FETCHED = 8 * LANES  # floats that a product fetches ahead for each tile


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("decursus.vector")


_vector = _VectorType()
_pointer = types.CPointer(types.float32)
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))

# Without numba's runtime nothing is allocated or reference-counted, so callers pass all memory in.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
kernel: Any = njit(cache=True, nogil=True, **_OPTIONS)
helper: Any = njit(no_cpython_wrapper=True, forceinline=False, **_OPTIONS)
inlined: Any = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def padded(size: int) -> int:
    """The size rounded up to whole vectors."""
    return -(-size // LANES) * LANES


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTS, None))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors: a number fills every lane."""
    return [
        value if kind == _vector else _spread(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _load(builder: Any, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)


def _store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)


def _unary(emit: Callable[..., Any], result: Any = _vector) -> Any:
    return intrinsic(lambda _, a: (result(a), lambda *call: emit(call[1], *_vectors(*call))))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (_vector(a, b), lambda *call: emit(call[1], *_vectors(*call))))


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _vector in (a, b) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _emit_total(builder: Any, value: Any) -> Any:
    for width in (8, 4, 2, 1):
        low, high = (
            builder.shuffle_vector(value, value, ir.VectorType(_INT, width)(list(range(at, at + width))))
            for at in (0, width)
        )
        value = builder.fadd(low, high)
    return builder.extract_element(value, _INT(0))


def _emit_root(builder: Any, value: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, "llvm.sqrt.v16f32"), [value]
    )


def _emit_positive(builder: Any, test: Any, value: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), value, _FLOATS(None))


def _emit_power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTS), _INTS([127] * LANES))
    return builder.bitcast(builder.shl(biased, _INTS([23] * LANES)), _FLOATS)


def _emit_exponent(builder: Any, value: Any) -> Any:
    biased = builder.ashr(builder.bitcast(value, _INTS), _INTS([23] * LANES))
    return builder.sitofp(builder.sub(biased, _INTS([127] * LANES)), _FLOATS)


filled = _unary(lambda builder, value: value)
total = _unary(_emit_total, types.float32)
root = _unary(_emit_root)
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
where_positive = _binary(_emit_positive)
_power_of_two = _unary(_emit_power_of_two)
_exponent = _unary(_emit_exponent)


@intrinsic
def start(_: Any, array: Any) -> Any:
    """A pointer to the first element of a contiguous float32 array."""
    if array.dtype != types.float32 or array.layout != "C":
        return None
    return _pointer(
        array
    ), lambda context, builder, _, values: context.make_array(array)(context, builder, values[0]).data


@intrinsic
def _moved(_: Any, pointer: Any, floats: Any) -> Any:
    return _pointer(_pointer, types.intp), lambda _, builder, __, values: builder.gep(values[0], values[1:])


overload(operator.add, jit_options={"forceinline": True})(
    lambda a, b: (lambda a, b: _moved(a, b)) if a == _pointer and isinstance(b, types.Integer) else None
)


@intrinsic
def load(_: Any, pointer: Any) -> Any:
    return _vector(_pointer), lambda _, builder, __, values: _load(builder, values[0])


@intrinsic
def load_some(_: Any, pointer: Any, count: Any, other: Any) -> Any:
    """Reads only the first `count` floats, and fills the other lanes with `other`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        source, count, other = values
        wanted = builder.fcmp_ordered("<", _FLOATS([*map(float, range(LANES))]), _spread(builder, count))
        arguments = [builder.bitcast(source, _FLOATS.as_pointer()), _INT(4), wanted, _spread(builder, other)]
        signature = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.masked.load.v16f32.p0")
        return builder.call(function, arguments)

    return _vector(_pointer, types.float32, types.float32), emit


@intrinsic
def store(_: Any, pointer: Any, value: Any) -> Any:
    return types.void(_pointer, _vector), lambda _, builder, __, values: _store(builder, *values)


@intrinsic
def stream(_: Any, pointer: Any, value: Any) -> Any:
    """Stores past the cache, at a pointer that starts a cache line."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        written = builder.store(values[1], builder.bitcast(values[0], _FLOATS.as_pointer()), align=4 * LANES)
        written.set_metadata("nontemporal", builder.module.add_metadata([_INT(1)]))

    return types.void(_pointer, _vector), emit


def _prefetch(builder: Any, pointer: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [pointer, _INT(0), _INT(2), _INT(1)])


def _band(rows: int, vectors: int) -> Any:
    """`rows` rows of a matrix product, in tiles `vectors` wide whose sums are held in registers."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        out, out_row, a, a_row, a_step, b, b_row, columns, depth, adding, ahead, fetches = values
        number = depth.type

        def at(pointer: Any, index: Any, stride: Any) -> Any:
            return builder.gep(
                pointer, [builder.mul(number(index) if isinstance(index, int) else index, stride)]
            )

        cells = [(row, vector) for row in range(rows) for vector in range(vectors)]
        sums = {cell: cgutils.alloca_once(builder, _FLOATS) for cell in cells}
        wide, lanes = number(vectors * LANES), number(LANES)
        with cgutils.for_range(builder, builder.udiv(columns, wide)) as tile:
            with builder.if_then(builder.icmp_signed("<", tile.index, fetches)):
                for line in range(_FETCHED // LANES):
                    _prefetch(builder, at(at(ahead, tile.index, number(_FETCHED)), line, lanes))
            places = {(r, v): at(at(at(out, tile.index, wide), r, out_row), v, lanes) for r, v in cells}
            for held in sums.values():
                builder.store(_FLOATS(None), held)
            with cgutils.for_range(builder, depth) as loop:
                right = at(at(b, tile.index, wide), loop.index, b_row)
                rights = [_load(builder, at(right, vector, lanes)) for vector in range(vectors)]
                for (row, vector), held in sums.items():
                    left = _spread(builder, builder.load(at(at(a, loop.index, a_step), row, a_row)))
                    term = builder.fmul(left, rights[vector], flags=_FUSE)
                    builder.store(builder.fadd(builder.load(held), term, flags=_FUSE), held)
            with builder.if_then(adding):
                for cell, held in sums.items():
                    builder.store(builder.fadd(builder.load(held), _load(builder, places[cell])), held)
            for cell, held in sums.items():
                _store(builder, places[cell], builder.load(held))

    size = types.intp
    signature = types.void(
        _pointer, size, _pointer, size, size, _pointer, size, size, size, types.boolean, _pointer, size
    )
    return intrinsic(
        lambda _, out, out_row, a, a_row, a_step, b, b_row, columns, depth, adding, ahead, fetches: (
            signature, emit
        )
    )  # fmt: skip


_six_rows, _five_rows, _four_rows, _one_row = (_band(rows, 1) for rows in (6, 5, 4, 1))
_three_wide_rows, _two_wide_rows, _one_wide_row = (_band(rows, 2) for rows in (3, 2, 1))


@helper
def _product(
    out: Pointer, out_row: int, a: Pointer, a_row: int, a_step: int, b: Pointer, b_row: int,
    rows: int, columns: int, depth: int, adding: bool, ahead: Pointer, wanted: int,
) -> None:  # fmt: skip
    wide, fetches = columns % (2 * LANES) == 0, wanted // _FETCHED
    while rows:
        # A tile needs eight sums or so to keep the processor busy, so a few rows take wider tiles.
        height = 4 if rows in (7, 8) else min(rows, 6) if wide or rows >= 4 else 1
        band = out, out_row, a, a_row, a_step, b, b_row, columns, depth, adding, ahead, fetches
        if height == 6:
            _six_rows(*band)
        elif height == 5:
            _five_rows(*band)
        elif height == 4:
            _four_rows(*band)
        elif height == 3:
            _three_wide_rows(*band)
        elif height == 2:
            _two_wide_rows(*band)
        elif wide:
            _one_wide_row(*band)
        else:
            _one_row(*band)
        out, a, rows = out + height * out_row, a + height * a_row, rows - height
        ahead, fetches = ahead + columns // LANES * _FETCHED, fetches - columns // LANES


def product(out: Any, a: Any, b: Any, shape: Any, adding: bool, ahead: Any = None) -> None:
    """`out = a @ b`, or `out += a @ b`, inside a kernel.

    `out` and `b` are (pointer, row stride), `a` is (pointer, row stride, column stride), and `shape` is
    (rows, columns, depth), with columns in whole vectors. `ahead` is (pointer, floats): memory needed next,
    which is fetched bit by bit while the arithmetic runs.
    """
    raise TypeError("only compiled code can call this")


@overload(product, jit_options=_OPTIONS | {"forceinline": True}, strict=False)
def _(out: Any, a: Any, b: Any, shape: Any, adding: Any, ahead: Any = None) -> Any:
    if isinstance(ahead, types.BaseTuple):
        return lambda out, a, b, shape, adding, ahead=None: _product(*out, *a, *b, *shape, adding, *ahead)
    return lambda out, a, b, shape, adding, ahead=None: _product(
        *out, *a, *b, *shape, adding, b[0], np.intp(0)
    )


@intrinsic
def _turn_eight(_: Any, source: Any, source_row: Any, to: Any, to_row: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        source, source_row, to, to_row = values

        def cells(pointer: Any, stride: Any, row: int, column: int, size: int) -> Any:
            place = builder.add(builder.mul(stride, stride.type(row)), stride.type(column))
            return builder.bitcast(builder.gep(pointer, [place]), ir.VectorType(_FLOAT, size).as_pointer())

        def mix(a: Any, b: Any, *order: int) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(_INT, 8)(list(order)))

        # Loading by halves leaves only shuffles within a half, which are the cheap ones.
        for column in (0, 4):
            halves = [builder.load(cells(source, source_row, row, column, 4), align=4) for row in range(8)]
            a, b, c, d = (mix(halves[row], halves[row + 4], *range(8)) for row in range(4))
            for pair in (0, 2):
                woven = [place + pair for place in (0, 8, 1, 9, 4, 12, 5, 13)]
                for odd in (0, 1):
                    order = [place + 2 * odd for place in (0, 1, 8, 9, 4, 5, 12, 13)]
                    line = mix(mix(a, b, *woven), mix(c, d, *woven), *order)
                    builder.store(line, cells(to, to_row, column + pair + odd, 0, 8), align=4)

    return types.void(_pointer, types.intp, _pointer, types.intp), emit


@helper
def turn(source: Pointer, source_row: int, rows: int, columns: int, to: Pointer, to_row: int) -> None:
    """Writes the transpose of a matrix. Each pointer comes with its row stride."""
    whole_rows, whole_columns = rows & -8, columns & -8
    for row in range(0, whole_rows, 8):
        for column in range(0, whole_columns, 8):
            _turn_eight(
                source + (row * source_row + column), source_row, to + (column * to_row + row), to_row
            )
    for row in range(whole_rows if whole_columns == columns else 0, rows):
        for column in range(whole_columns if row < whole_rows else 0, columns):
            to[column * to_row + row] = source[row * source_row + column]


@inlined
def add_to(pointer: Pointer, value: Vector) -> None:
    store(pointer, load(pointer) + value)


@inlined
def flushed(x: Vector) -> Vector:
    """Rounds tiny values to zero before they become denormal, which some processors handle very slowly."""
    return (x + 1e-18) - 1e-18


@inlined
def _scaled_tanh(x: Vector, k: float) -> Vector:
    """tanh(k x) / k by a minimax rational function, within 3e-7. `k` folds into the constants."""
    x = smaller(larger(x, -8 / k), 8 / k)
    s, k2, k4 = x * x, k * k, k * k * k * k
    above = ((1.5209146e-08 * k4 * k4 * s + 2.18796774e-05 * k4 * k2) * s + 0.00357069655 * k4) * s
    below = ((8.51386424e-07 * k4 * k4 * s + 0.000340981219 * k4 * k2) * s + 0.0261610209 * k4) * s
    return x * ((above + 0.134437416 * k2) * s + 1.0) / ((below + 0.467770695 * k2) * s + 1.0)


@inlined
def tanh(x: Vector) -> Vector:
    return _scaled_tanh(x, 1.0)


@inlined
def sigmoid(x: Vector) -> Vector:
    return _scaled_tanh(x, 0.5) * 0.25 + 0.5


@inlined
def exp(x: Vector) -> Vector:
    """For x below 80. Anything under -40 counts as -40."""
    x = larger(x, -40.0)
    twos = (x * (1 / np.log(2)) + 1.5 * 2**23) - 1.5 * 2**23  # rounds to a whole number
    r = x - twos * np.log(2)
    series = (((((r * (1 / 720) + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5) * r + 1.0) * r + 1.0
    return series * _power_of_two(twos)


@inlined
def log(x: Vector) -> Vector:
    """For positive x."""
    twos = _exponent(x * np.sqrt(2))
    rest = x * _power_of_two(0.0 - twos)
    r = (rest - 1.0) / (rest + 1.0)
    s = r * r
    return (((s * (2 / 7) + 2 / 5) * s + 2 / 3) * s + 2.0) * r + twos * np.log(2)
