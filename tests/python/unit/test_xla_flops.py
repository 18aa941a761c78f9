"""On a GPU, a JAX script's FLOPs are counted from its products."""

import jax
import jax.numpy as jnp

from trainbench.agent.frameworks import xla_compiler
from trainbench.agent.steps.jitted import Call


def test_products_count_in_both_passes_and_in_each_turn_of_a_scan(monkeypatch):
    def loss(weights, filters, image):
        features = jax.lax.conv(image, filters, (1, 1), "SAME").reshape(2, -1)
        return jax.lax.scan(lambda x, weight: (x @ weight, None), features, weights)[0].sum()

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    arguments = (jnp.ones((5, 64, 64)), jnp.ones((4, 3, 3, 3)), jnp.ones((2, 3, 4, 4)))
    call = Call(jax.jit(jax.value_and_grad(loss, (0, 1))), "loss", arguments, {}, True, 0)
    matmuls, convolution = 5 * 2 * 2 * 64 * 64, 2 * 2 * 64 * 27
    assert xla_compiler.flops_of(xla_compiler.without_values(call)) == 3 * matmuls + 2 * convolution
