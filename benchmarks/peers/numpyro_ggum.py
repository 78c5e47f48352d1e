"""NumPyro's NUTS on the multi-group GGUM with the paper's priors, started at the true items."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS, init_to_value

job = np.load(sys.argv[1])
person, item, score, group, truth = (job[name] for name in ("person", "item", "score", "group", "truth"))
items, top, groups = len(truth), truth.shape[1] - 2, group.max() + 1
z = jnp.arange(top + 1)


def scaled_beta(name, shape, a, b, low, high):
    return low + (high - low) * numpyro.sample(name, dist.Beta(a, b).expand(shape))


def model():
    alpha = scaled_beta("alpha", (items,), 1.5, 1.5, 0.25, 4)
    delta = scaled_beta("delta", (items,), 2, 2, -5, 5)
    tau = scaled_beta("tau", (items, top), 2, 2, -6, 6)
    mean = jnp.append(0, numpyro.sample("mean", dist.Normal(0, 1.5).expand((groups - 1,))))
    sd = jnp.append(1, numpyro.sample("sd", dist.LogNormal(0, 0.5).expand((groups - 1,))))
    theta = numpyro.sample("theta", dist.Normal(mean[group], sd[group]))
    distance = (theta[person] - delta[item])[:, None]
    summed = jnp.pad(tau.cumsum(axis=1), ((0, 0), (1, 0)))[item]
    a = alpha[item, None]
    logits = jnp.logaddexp(a * z * distance, a * (2 * top + 1 - z) * distance) - a * summed
    numpyro.sample("score", dist.Categorical(logits=logits), obs=score)


start = {"alpha": (truth[:, 0] - 0.25) / 3.75, "delta": (truth[:, 1] + 5) / 10, "tau": (truth[:, 2:] + 6) / 12}
kernel = NUTS(model, init_strategy=init_to_value(values=start | {"theta": job["theta"]}))
sampler = MCMC(kernel, num_warmup=300, num_samples=500, progress_bar=False)
began = time.process_time()
sampler.run(jax.random.key(1))
draws = {name: np.asarray(values, float) for name, values in sampler.get_samples().items()}
seconds = time.process_time() - began

alpha, delta, tau = (0.25 + 3.75 * draws["alpha"], 10 * draws["delta"] - 5, (12 * draws["tau"] - 6).reshape(500, -1))
reference = draws["theta"][:, group == 0]
origin, unit = reference.mean(axis=1, keepdims=True), reference.std(axis=1, keepdims=True)
plain = np.hstack([alpha, delta, tau])
rescaled = np.hstack([alpha * unit, (delta - origin) / unit, tau / unit])
rates = [effective_sample_size(values[None]).min() / seconds for values in (plain, rescaled)]
print(json.dumps({"seconds": seconds, "plain": rates[0], "rescaled": rates[1]}))
