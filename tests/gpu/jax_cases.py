#!/usr/bin/env python3
"""Eight small numerical tests in JAX, with its default settings. Usage: jax_cases.py [<name>]

With no name, lists the names. JAX takes three quarters of the card for each.
"""

import sys
from typing import Any


def matmul(jax: Any, jnp: Any, np: Any) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, 1024, 1024), dtype=np.float32)
    np.testing.assert_allclose(jnp.matmul(a, b, precision="highest"), a @ b, atol=2e-3)


def fft(jax: Any, jnp: Any, np: Any) -> None:
    field = np.random.default_rng(1).standard_normal((128, 128, 128), dtype=np.float32)
    spectrum = jnp.fft.fftn(field)
    np.testing.assert_allclose(spectrum, np.fft.fftn(field), atol=0.05)
    np.testing.assert_allclose(jnp.fft.ifftn(spectrum).real, field, atol=1e-4)


def cholesky(jax: Any, jnp: Any, np: Any) -> None:
    root = np.random.default_rng(2).standard_normal((512, 512), dtype=np.float32)
    matrix = root @ root.T + 512 * np.eye(512, dtype=np.float32)
    np.testing.assert_allclose(jnp.linalg.cholesky(matrix), np.linalg.cholesky(matrix), atol=1e-2)


def heat(jax: Any, jnp: Any, np: Any) -> None:
    def step(_: int, u: Any) -> Any:
        return 0.2 * (u + sum(jnp.roll(u, by, axis) for by in (-1, 1) for axis in (0, 1)))

    size, steps = 1024, 2000
    wave = np.tile(np.sin(2 * np.pi * np.arange(size) / 128, dtype=np.float32), (size, 1))
    decay = (0.6 + 0.4 * np.cos(2 * np.pi / 128)) ** steps
    np.testing.assert_allclose(jax.lax.fori_loop(0, steps, step, wave), decay * wave, atol=1e-3)


def sort(jax: Any, jnp: Any, np: Any) -> None:
    keys = np.random.default_rng(3).integers(0, 1 << 30, 1 << 21, dtype=np.int32)
    np.testing.assert_array_equal(jnp.sort(keys), np.sort(keys))


def regression(jax: Any, jnp: Any, np: Any) -> None:
    x = np.random.default_rng(4).standard_normal((8192, 64), dtype=np.float32)
    truth = np.linspace(-1, 1, 64, dtype=np.float32)
    gradient = jax.jit(jax.grad(lambda w, x, y: jnp.mean((x @ w - y) ** 2)))
    data = jnp.asarray(x), jnp.asarray(x @ truth)
    weights = jnp.zeros(64)
    for _ in range(200):
        weights -= 0.2 * gradient(weights, *data)
    np.testing.assert_allclose(weights, truth, atol=1e-2)


def monte_carlo(jax: Any, jnp: Any, np: Any) -> None:
    points = jax.random.uniform(jax.random.key(5), (2, 1 << 24))
    np.testing.assert_allclose(4 * jnp.mean(jnp.hypot(*points) < 1), np.pi, atol=5e-3)


def nbody(jax: Any, jnp: Any, np: Any) -> None:
    def energy(places: Any) -> Any:
        gaps = places[:, None] - places[None]
        return -jnp.sum(jax.lax.rsqrt(jnp.sum(gaps**2, axis=-1) + 0.01))

    places = np.random.default_rng(6).standard_normal((2048, 3), dtype=np.float32)
    forces = np.asarray(jax.jit(jax.grad(energy))(places))
    # They are equal and opposite.
    np.testing.assert_array_less(abs(forces.sum(axis=0)), 1e-4 * abs(forces).sum(axis=0))


CASES = {
    case.__name__: case
    for case in (matmul, fft, cholesky, heat, sort, regression, monte_carlo, nbody)
}


def main(name: str) -> None:
    import jax
    import numpy

    # Where CUDA cannot start, JAX goes on with the CPU.
    if jax.default_backend() != "gpu":
        sys.exit("JAX could not use the GPU")
    CASES[name](jax, jax.numpy, numpy)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*CASES, sep=";", end="")
    else:
        main(sys.argv[1])
