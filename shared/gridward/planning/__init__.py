"""Planning studies: outages, the margins that they leave, and the actions that restore one."""

import lazy_loader

# Lazy, so that a client can name the specs and results without loading the compiler.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
