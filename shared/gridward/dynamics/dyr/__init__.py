"""A grid's own dynamics, from a PSS/E DYR file."""

import lazy_loader

# Lazy, so that a client can send a file without loading the compiler.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
