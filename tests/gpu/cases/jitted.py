"""Two jitted JAX functions: one reads a predicate back each turn, and one is a command buffer."""

import hashlib
import json

import jax
from jax import numpy as jnp


@jax.jit
def grow(x):
    return jax.lax.while_loop(lambda x: x.max() < 20, lambda x: x * 3, x)


@jax.jit
def smooth(x):
    for _ in range(4):
        x = jnp.cumsum(jnp.cos(x - x.mean()))
    return x


ones = jnp.ones(1 << 16)
for function in (grow, smooth):
    for _ in range(4):
        computed = function(ones).block_until_ready()
    print(json.dumps({"digest": hashlib.sha256(computed.tobytes()).hexdigest()}))
