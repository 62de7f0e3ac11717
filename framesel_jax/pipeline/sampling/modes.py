"""The samplers, by the names that `--sampling` takes."""

from framesel_jax.pipeline.sampling.base import Sampler
from framesel_jax.pipeline.sampling.distinct import Distinct
from framesel_jax.pipeline.sampling.sparse import Sparse

MODES = {"auto": Distinct, "dense": Sampler, "adaptive": Sampler, "sparse": Sparse}
