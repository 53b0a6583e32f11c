"""The matrix product and the functions of vectors that the kernels are built from.

LLVM maps a vector of 16 floats onto whatever the processor has: one AVX-512 register, two AVX2, four NEON.
"""

from collections.abc import Callable, Iterator
from itertools import product as pairs

import numpy as np
from llvmlite import ir

from decursus.networks.kernels.tracing import (
    SINGLE,
    Grid,
    Number,
    Running,
    Value,
    call,
    code_of,
    larger,
    smaller,
    span,
    tracing,
)

LANES = 16
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(SINGLE, LANES)


def padded(size: int) -> int:
    """The size rounded up to whole vectors."""
    return -(-size // LANES) * LANES


def lane_numbers() -> Value:
    return Value(_FLOATS([*map(float, range(LANES))]))


def total(x: Value) -> Value:
    """The sum over a vector's lanes."""
    name = f"vector.reduce.fadd.v{x.code.type.count}f32"
    return Value(call(name, SINGLE, SINGLE(-0.0), x.code, fastmath=("reassoc",)))


def root(x: Value) -> Value:
    return Value(call(f"sqrt.v{LANES}f32", _FLOATS, x.code))


def load_some(numbers: Grid, other: float) -> Value:
    """Up to 16 numbers as a vector, with `other` in the spare lanes. Nothing past them is read."""
    wanted, address = lane_numbers() < numbers.count, numbers.shaped(LANES).whole.address
    return Value(
        call(f"masked.load.v{LANES}f32.p0", _FLOATS, address, _INT(4), wanted.code, code_of(other, _FLOATS))
    )


def stream(place: Grid, x: Value) -> None:
    """Stores a vector past the cache, at a place that starts a cache line."""
    written = tracing.builder.store(x.code, place.address, align=4 * LANES)
    written.set_metadata("nontemporal", tracing.builder.module.add_metadata([_INT(1)]))


def fetch(memory: Grid, offset: Number) -> None:
    """Starts to bring into the cache the line that is so many floats on. It need not be inside the array."""
    call("prefetch.p0", ir.VoidType(), memory.shaped(0).view(offset).pointer, _INT(0), _INT(2), _INT(1))


def _tiles(count: Number, size: int) -> Iterator[tuple[Number, int]]:
    """The first place and the size of tiles that cover a count. What is left over gets smaller ones."""
    sizes = [size, count % size] if isinstance(count, int) else [size, *(n for n in (4, 2, 1) if n < size)]
    done = 0
    for own in filter(None, sizes):
        end = done + (count - done) // own * own
        if not (isinstance(end, int) and end == done):
            yield from ((first, own) for first in span(done, end, own))
        done = end


def _tile_size(count: Number, most: int) -> int:
    """A size near the most that leaves nothing over, if there is one."""
    even = (
        size for size in range(most, 2 * most // 3 - 1, -1) if isinstance(count, int) and count % size == 0
    )
    return next(even, most)


def product(
    out: Grid,
    a: Grid,
    b: Grid,
    start: Grid | Callable[[Number, Number], Number] | None = None,
    finish: Callable[[Value, Number, Number], Value] | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> None:
    """`out = finish(start + a @ b)`, where `out` and `b` hold vectors, and `a` numbers or vectors.

    `start` and `finish` are given the row and column, and `meanwhile` runs at each step of each tile.
    The sums of a tile stay in registers, so its size fits those.
    """
    (rows, columns), is_large = out.shape, tracing.has_avx512
    if a.lanes:
        high = wide = 4 if is_large else 2
    else:
        wide = min(columns, _tile_size(columns, 6)) if is_large else 1
        high = _tile_size(rows, min(16, 24 // wide) if is_large else 6)
    for top, height in _tiles(rows, high):
        # Too few sums would wait on each other, so a tile of a few rows is wider.
        for left, width in _tiles(columns, wide if a.lanes else max(wide, 6 // height)):
            cells = list(pairs(range(height), range(width)))
            lefts, rights, outs = a[top:], b[:, left:], out[top:, left:]
            if isinstance(start, Grid):
                starts = start[top:, left:]
                sums = [Running(starts[cell], LANES) for cell in cells]
            else:
                sums = [Running(start(top + i, left + j) if start else 0, LANES) for i, j in cells]
            for step in span(b.count):
                meanwhile()
                column, row = lefts[:, step], rights[step]
                known = [row[j] for j in range(width)]
                for i in range(height):
                    factor = Value(code_of(column[i], _FLOATS))
                    for j in range(width):
                        sums[i * width + j] += factor * known[j]
            for (i, j), held in zip(cells, sums, strict=True):
                outs[i, j] = finish(held, top + i, left + j) if finish else held


def turn(source: Grid, to: Grid) -> None:
    """Writes the transpose of a matrix whose sides are whole vectors."""
    half, shuffle = LANES // 2, tracing.builder.shuffle_vector
    woven = [
        ir.VectorType(_INT, LANES)([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
        for first in (0, half)
    ]
    for top in span(0, source.shape[0], LANES):
        for left in span(0, source.shape[1], LANES):
            given, turned = source[top:, left:][:, :LANES].whole, to[left:, top:][:, :LANES].whole
            lines = [given[row].code for row in range(LANES)]
            for _ in range(4):  # each round weaves the upper lines with the lower, as in shuffling cards
                lines = [
                    shuffle(lines[row], lines[row + half], order) for row in range(half) for order in woven
                ]
            for row, line in enumerate(lines):
                turned[row] = Value(line)


def flushed(x: Value) -> Value:
    """Rounds tiny values to zero before they become denormal, which some processors handle very slowly."""
    return (x + 1e-18) - 1e-18


def _polynomial(x: Value, *coefficients: float) -> Value:
    """The constant comes first."""
    return coefficients[0] + x * (_polynomial(x, *coefficients[1:]) if coefficients[2:] else coefficients[1])


_TANH_ABOVE = 1.0, 0.134437416, 0.00357069655, 2.18796774e-05, 1.5209146e-08
_TANH_BELOW = 1.0, 0.467770695, 0.0261610209, 0.000340981219, 8.51386424e-07


def _scaled_tanh(x: Value, inner: float, outer: float) -> tuple[Value, Value]:
    """Two factors of `outer * tanh(inner * x)`, by a minimax rational function, within 3e-7."""
    x = smaller(larger(x, -8 / inner), 8 / inner)
    square = x * x
    above, below = (
        _polynomial(square, *(scale * term * inner ** (2 * power) for power, term in enumerate(terms)))
        for scale, terms in ((outer * inner, _TANH_ABOVE), (1, _TANH_BELOW))
    )
    return x, above / below


def tanh(x: Value) -> Value:
    x, ratio = _scaled_tanh(x, 1, 1)
    return x * ratio


def sigmoid(x: Value) -> Value:
    x, ratio = _scaled_tanh(x, 0.5, 0.5)
    return x * ratio + 0.5


def _bits(x: Value) -> ir.Value:
    return tracing.builder.bitcast(x.code, ir.VectorType(_INT, x.code.type.count))


def _times_power_of_two(x: Value, exponents: ir.Value) -> Value:
    builder = tracing.builder
    moved = builder.shl(exponents, exponents.type([23] * exponents.type.count))
    return Value(builder.bitcast(builder.add(_bits(x), moved), x.code.type))


def exp2(x: Value) -> Value:
    """For x below 120, within 2e-7 of its size. Anything under -60 counts as -60."""
    x = larger(x, -60.0)
    rounded = x + 1.5 * 2**23  # whose last bits are the nearest whole number
    near = np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=np.polynomial.Polynomial)
    return _times_power_of_two(
        _polynomial(x - (rounded - 1.5 * 2**23), *map(float, near.coef)), _bits(rounded)
    )


def exp(x: Value) -> Value:
    return exp2(x * (1 / np.log(2)))


def log(x: Value) -> Value:
    """For positive x."""
    builder, bits = tracing.builder, _bits(x * np.sqrt(2))
    lanes = bits.type.count
    twos = builder.sub(builder.ashr(bits, bits.type([23] * lanes)), bits.type([127] * lanes))
    rest = _times_power_of_two(x, builder.sub(bits.type(None), twos))
    ratio = (rest - 1) / (rest + 1)
    series = _polynomial(ratio * ratio, 2, 2 / 3, 2 / 5, 2 / 7)
    return series * ratio + Value(builder.sitofp(twos, x.code.type)) * np.log(2)
