"""Steady-state studies: the power flow, and the margin to voltage collapse."""

import lazy_loader

# Lazy, so that a client can name the results without loading the compiler.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
