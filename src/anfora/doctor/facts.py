"""What a bug report should say of the machine and the installation."""

from __future__ import annotations

import importlib
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from anfora.cache.folder import Folder
from anfora.driver.settings import config
from anfora.llvm.externals import lapack_integer
from anfora.native import jit
from anfora.native.runtime.platform import usable_cores

_PACKAGES = ("numpy", "scipy", "jax", "jaxlib", "torch", "numba", "pandas", "mpi4py")
"""Those whose version can change what Anfora does."""
_VECTOR_FEATURES = ("+sse4", "+avx", "+fma", "+neon", "+sve")


def cache_folder() -> Folder:
    """The folder that the settings name, even if the cache is off."""
    if config.cache_dir is None:
        raise ValueError("there is no home folder for the cache: set ANFORA_CACHE_DIR")
    return Folder(config.cache_dir, config.cache_max_bytes)


def describe_cache() -> str:
    folder = cache_folder()
    sizes = [status.st_size for status in folder.files().values()]
    return (
        f"folder: {folder.path}\n"
        f"state:  {folder.state() if config.cache else 'off'}\n"
        f"files:  {len(sizes)}\n"
        f"size:   {sum(sizes) / 2**20:.1f} MiB of at most {folder.max_bytes / 2**20:.1f}"
    )


def _packages() -> str:
    found = []
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return ", ".join([*found, jit.llvm_version()])


def _cpu() -> str:
    triple, name, features = jit.host()
    vectors = (
        feature[1:] for feature in features.split(",") if feature.startswith(_VECTOR_FEATURES)
    )
    return f"{name} ({triple}), {usable_cores()} usable cores\n{' '.join(vectors)}"


def _blas() -> str:
    importlib.import_module("scipy.linalg")  # It loads SciPy's own.
    lines = [f"compiled code calls {'NumPy' if lapack_integer() == np.int64 else 'SciPy'}'s"]
    for library in ThreadpoolController().select(user_api="blas").info():
        details = library["internal_api"], library["version"], library.get("architecture")
        threads, file = library["num_threads"], Path(library["filepath"]).name
        lines.append(f"{' '.join(filter(None, details))}, threads: {threads}, in {file}")
    return "\n".join(lines)


FACTS: dict[str, Callable[[], str]] = {
    "Anfora": lambda: f"{metadata.version('anfora')}, in {Path(__file__).parents[1]}",
    "Python": lambda: f"{platform.python_implementation()} {sys.version}",
    "System": platform.platform,
    "Packages": _packages,
    "CPU": _cpu,
    "BLAS": _blas,
    "Cache": lambda: describe_cache() if config.cache else "off",
    "Settings": lambda: repr(config),
}
