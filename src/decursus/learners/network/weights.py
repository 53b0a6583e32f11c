"""A network's weights as named arrays in one piece of memory, so that a step treats them all at once."""

from collections.abc import Mapping

from decursus.arrays import Floats
from decursus.networks.kernels.workspace import aligned, carve, room_for


class Weights(dict[str, Floats]):
    """`flat` holds them all: first the `matrices`, then the `vectors`."""

    def __init__(self, arrays: Mapping[str, Floats]) -> None:
        names = sorted(arrays, key=lambda name: arrays[name].ndim < 2)
        shapes = [arrays[name].shape for name in names]
        self.flat, cut = aligned(room_for(*shapes)), room_for(*(shape for shape in shapes if len(shape) > 1))
        self.matrices, self.vectors = self.flat[:cut], self.flat[cut:]
        super().__init__(zip(names, carve(self.flat, *shapes), strict=True))
        for name, array in self.items():
            array[...] = arrays[name]

    def __reduce__(self) -> tuple[type, tuple[dict[str, Floats]]]:
        return Weights, (dict(self),)
