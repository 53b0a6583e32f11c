"""Kernels as Python that runs once, at compile time, and writes down machine instructions as it goes.

Inside a `@kernel`, arrays are `Grid`s and numbers are `Value`s: arithmetic on them emits an instruction.
`span` and `when` emit a loop and a branch. Python's own `for`, `if` and calls leave no trace, so they unroll,
choose and inline. Triton works in the same way. numba's own compiler would take five times as long over
these kernels, and has no vectors; here it only makes the call and keeps the machine code.
"""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from decursus.running.compiling import njit

WHOLE, SINGLE, DOUBLE = ir.IntType(64), ir.FloatType(), ir.DoubleType()
Number = Any  # a `Value`, or a Python number that is known when compiling

# The kernel that is being traced. numba compiles under one lock, so there is never a second.
tracing = SimpleNamespace(builder=None, has_avx512=False)


def _kind(*numbers: Number) -> Any:
    """The type that holds them all."""
    kinds = [number.code.type for number in numbers if isinstance(number, Value)]
    vectors = [kind for kind in kinds if isinstance(kind, ir.VectorType)]
    if vectors or DOUBLE in kinds:
        return (*vectors, DOUBLE)[0]
    return SINGLE if SINGLE in kinds or any(isinstance(number, float) for number in numbers) else WHOLE


def code_of(number: Number, kind: Any) -> Any:
    """As this type. A single number fills every lane of a vector."""
    builder = tracing.builder
    if not isinstance(number, Value):
        if isinstance(kind, ir.VectorType):
            return kind([float(number)] * kind.count)
        return kind(int(number) if kind == WHOLE else float(number))
    code = number.code
    if code.type == kind:
        return code
    if isinstance(kind, ir.VectorType):
        first = builder.insert_element(kind(None), code_of(number, SINGLE), WHOLE(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))
    if code.type == WHOLE:
        return builder.sitofp(code, kind)
    return builder.fptrunc(code, kind) if code.type == DOUBLE else builder.fpext(code, kind)


def _arithmetic(on_wholes: str, on_floats: str) -> tuple[Any, Any]:
    def emit(a: Number, b: Number) -> "Value":
        kind = _kind(a, b)
        name, flags = (on_wholes, ()) if kind == WHOLE else (on_floats, ("contract",))
        return Value(getattr(tracing.builder, name)(code_of(a, kind), code_of(b, kind), flags=flags))

    return emit, lambda b, a: emit(a, b)


def _comparison(symbol: str) -> Any:
    def emit(a: Number, b: Number) -> "Value":
        kind, builder = _kind(a, b), tracing.builder
        compare = builder.icmp_signed if kind == WHOLE else builder.fcmp_ordered
        return Value(compare(symbol, code_of(a, kind), code_of(b, kind)))

    return emit


class Value:
    """A whole number, a float, a vector of floats or a truth, known only when the kernel runs."""

    def __init__(self, code: Any) -> None:
        self._code = code

    @property
    def code(self) -> Any:
        return self._code

    __add__, __radd__ = _arithmetic("add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "fsub")
    __mul__, __rmul__ = _arithmetic("mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv")
    __floordiv__, __rfloordiv__ = _arithmetic("sdiv", "")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))

    def __or__(self, other: "Value") -> "Value":
        return Value(tracing.builder.or_(self.code, other.code))

    def __bool__(self) -> bool:
        raise TypeError("Python cannot test a value that is not known yet: use `when` or `where`.")


class Running(Value):
    """A value that a loop or a branch changes, by `+=` or `set`."""

    def __init__(self, first: Number, lanes: int = 0) -> None:
        self._kind = ir.VectorType(SINGLE, lanes) if lanes else _kind(first)
        self._place = cgutils.alloca_once(tracing.builder, self._kind)
        self.set(first)

    @property
    def code(self) -> Any:
        return tracing.builder.load(self._place)

    def set(self, number: Number) -> None:
        tracing.builder.store(code_of(number, self._kind), self._place)

    def __iadd__(self, number: Number) -> "Running":  # type: ignore[misc]
        self.set(self + number)
        return self


def where(test: Value, a: Number, b: Number) -> Number:
    kind = ir.VectorType(SINGLE, test.code.type.count) if hasattr(test.code.type, "count") else _kind(a, b)
    return Value(tracing.builder.select(test.code, code_of(a, kind), code_of(b, kind)))


def larger(a: Number, b: Number) -> Number:
    return where(a > b, a, b)


def smaller(a: Number, b: Number) -> Number:
    return where(a < b, a, b)


def when(test: Value) -> AbstractContextManager[Any]:
    """`with when(test):` is a kernel's `if test:`."""
    return tracing.builder.if_then(test.code)


def span(first: Number, end: Number = None, step: int = 1) -> Iterator[Number]:
    """A kernel's `range`. Python passes through the loop's body once."""
    builder = tracing.builder
    index = Running(0 if end is None else first)
    end = Value(code_of(first if end is None else end, WHOLE))
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch((index < end if step > 0 else index > end).code, body, after)
    builder.position_at_end(body)
    yield Value(index.code)
    index += step
    builder.branch(test)
    builder.position_at_end(after)


class Grid:
    """An array in a kernel. Nothing checks an index. With `lanes`, each element is a vector of so many."""

    def __init__(
        self, pointer: Any, element: Any, shape: tuple[Number, ...], strides: Any = None, lanes: int = 0
    ) -> None:
        self.pointer, self.element, self.shape, self.lanes = pointer, element, shape, lanes
        self.strides = strides or tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

    @property
    def count(self) -> Number:
        """Its `len`."""
        return self.shape[0]

    @property
    def T(self) -> "Grid":
        return Grid(self.pointer, self.element, self.shape[::-1], self.strides[::-1], self.lanes)

    def shaped(self, *shape: Number) -> "Grid":
        """The same memory, read in order. Sizes that are known when compiling make far quicker code."""
        return Grid(self.pointer, self.element, shape)

    @property
    def whole(self) -> "Grid":
        """With the last axis as one vector."""
        return Grid(self.pointer, self.element, self.shape[:-1], self.strides[:-1], self.shape[-1])

    def in_vectors(self, lanes: int) -> "Grid":
        """With the last axis cut into vectors."""
        shape = (*self.shape[:-1], self.shape[-1] // lanes)
        return Grid(self.pointer, self.element, shape, (*self.strides[:-1], lanes), lanes)

    def part(self, first: Number, count: Number) -> "Grid":
        """`grid[first : first + count]`, which keeps a known count known."""
        return self[first:][:count]

    def view(self, *places: Any) -> "Grid":
        """As indexing, but a single element stays a place in memory."""
        pointer, axes = self.pointer, []
        for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            place = places[axis] if axis < len(places) else slice(None)
            if isinstance(place, slice):
                first = 0 if place.start is None else place.start
                axes.append(((size if place.stop is None else place.stop) - first, stride))
                place = first
            if isinstance(place, Value) or place:
                pointer = tracing.builder.gep(pointer, [code_of(place * stride, WHOLE)])
        shape, strides = zip(*axes, strict=True) if axes else ((), ())
        return Grid(pointer, self.element, shape, strides, self.lanes)

    @property
    def address(self) -> Any:
        kind = ir.VectorType(self.element, self.lanes) if self.lanes else self.element
        return tracing.builder.bitcast(self.pointer, kind.as_pointer())

    def __getitem__(self, places: Any) -> Any:
        found = self.view(*places) if isinstance(places, tuple) else self.view(places)
        return found if found.shape else Value(tracing.builder.load(found.address, align=4))

    def __setitem__(self, places: Any, number: Number) -> None:
        found = self.view(*places) if isinstance(places, tuple) else self.view(places)
        kind = ir.VectorType(self.element, self.lanes) if self.lanes else self.element
        tracing.builder.store(code_of(number, kind), found.address, align=4)


def call(name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """One of LLVM's built-in functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(tracing.builder.module, signature, f"llvm.{name}")
    return tracing.builder.call(function, arguments, **options)


def _traced(context: Any, kind: Any, code: Any) -> Any:
    """One of numba's arguments, as a kernel sees it."""
    builder = tracing.builder
    if hasattr(kind, "types"):  # a tuple
        parts = [
            _traced(context, *pair) for pair in zip(kind, cgutils.unpack_tuple(builder, code), strict=True)
        ]
        return kind.instance_class(*parts) if hasattr(kind, "instance_class") else parts
    if not isinstance(kind, types.Array):
        return Value(
            context.cast(builder, code, kind, types.float32 if kind in types.real_domain else types.int64)
        )
    if kind.layout != "C":
        raise TypeError("A kernel takes only contiguous arrays.")
    array = context.make_array(kind)(context, builder, code)
    shape = tuple(map(Value, cgutils.unpack_tuple(builder, array.shape)))
    return Grid(array.data, context.get_data_type(kind.dtype), shape)


_bodies: dict[str, Callable[..., None]] = {}
_intrinsic: Any = extending.intrinsic


@_intrinsic(prefer_literal=True)
def _trace(_: Any, name: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
        tracing.builder, tracing.has_avx512 = builder, "+avx512f" in context.codegen().magic_tuple()[2]
        _bodies[name.literal_value](*_traced(context, signature.args[1], codes[1]))
        return context.get_dummy_value()

    return types.void(name, arguments), emit


@cache
def _digest_of_sources() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def kernel(body: Callable[..., None]) -> Callable[..., Callable[..., None]]:
    """`body(**sizes)(*arguments)` runs it. It is compiled once for each choice of those sizes."""

    @cache
    def compiled(**sizes: int) -> Callable[..., None]:
        title = "_".join([body.__module__.rpartition(".")[2], body.__name__, *map(str, sizes.values())])
        # numba files its machine code under what `run` holds, so an edit to any kernel gives a new file.
        name = f"{title} {_digest_of_sources()}"
        _bodies[name] = partial(body, **sizes)

        def run(*arguments: Any) -> None:
            _trace(name, arguments)

        run.__qualname__ = title
        return njit(cache=True, vectorise=False, unroll=False, nogil=True, _nrt=False)(run)

    return compiled
