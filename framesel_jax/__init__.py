"""Pick the few frames of a long video that a multimodal model needs, in JAX."""

import lazy_loader

# The names in __init__.pyi load on first use, so the core imports no Flax or video library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
