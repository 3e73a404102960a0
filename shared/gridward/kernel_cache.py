"""Lets numba use kernels that were compiled into a read-only installation, as in the images.

numba passes over any cache folder that it cannot write to. To use this instead, set
`NUMBA_CACHE_LOCATOR_CLASSES=gridward.kernel_cache.Seeded` and a writable `NUMBA_CACHE_DIR`.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator


class Seeded(UserProvidedCacheLocator):
    """A cache that starts as a copy of what `gridward compile` left beside the sources."""

    def ensure_cache_path(self) -> None:
        """Processes that race to make the copy each see a whole one."""
        folder = Path(self._cache_path)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                copy = Path(scratch, "copy")
                copy.mkdir()
                for path in Path(self._py_file).parent.glob("__pycache__/*.nb[ic]"):
                    shutil.copyfile(path, copy / path.name)
                with suppress(OSError):
                    copy.rename(folder)
        super().ensure_cache_path()  # type: ignore[no-untyped-call]
