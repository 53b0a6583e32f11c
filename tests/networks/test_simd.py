"""The kernels' building blocks, against numpy."""

import numpy as np
import pytest
from scipy.special import expit

from decursus.networks.kernels import simd
from decursus.networks.kernels.tracing import kernel, span


@kernel
def functions(x, positive, out):
    x, positive = x.in_vectors(simd.LANES), positive.in_vectors(simd.LANES)
    for at in span(x.count):
        found = simd.tanh(x[at]), simd.sigmoid(x[at]), simd.exp(x[at]), simd.log(positive[at])
        for row, value in enumerate(found):
            out[row].in_vectors(simd.LANES)[at] = value


@kernel
def doubled_product(out, a, b):
    out, b = (each.shaped(each.count, 48).in_vectors(simd.LANES) for each in (out, b))
    simd.product(out, a, b, start=out, finish=lambda x, row, _: 2 * x + row)


@kernel
def with_a_python_test(x):
    if x[0] > 0:
        x[0] = 0


def test_functions_are_as_exact_as_float32_needs():
    x, positive = np.float32([np.linspace(-20, 20, 1600), np.geomspace(1e-3, 1e9, 1600)])
    functions()(x, positive, out := np.empty((4, 1600), np.float32))
    np.testing.assert_allclose(out[:2], [np.tanh(x.astype(float)), expit(x.astype(float))], atol=4e-7)
    np.testing.assert_allclose(out[2:], [np.exp(x), np.log(positive)], rtol=2e-6, atol=1e-7)


@pytest.mark.parametrize("rows", [0, 1, 7, 23])
def test_a_product_of_any_height(rows):
    rng = np.random.default_rng(rows)
    out, a, b = (rng.standard_normal(shape, np.float32) for shape in ((rows, 48), (rows, 5), (5, 48)))
    expected = 2 * (out + a @ b) + np.arange(rows)[:, None]
    doubled_product()(out, a, b)
    np.testing.assert_allclose(out, expected, atol=1e-5)


def test_python_cannot_branch_on_what_only_the_kernel_will_know():
    with pytest.raises(TypeError, match="use `when`"):
        with_a_python_test()(np.ones(1, np.float32))
