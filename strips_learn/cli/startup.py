"""Process-wide settings that reduce the start-up time of a command."""

import atexit
import gc
import os


def configure_fast_startup(*simulators: str) -> None:
    """Call this before numpy is imported. It does nothing if one of `simulators` is the user's own code."""
    if any(":" in name for name in simulators):
        return
    # Starting BLAS threads takes longer than the matrix products here, and idle threads busy-wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects live until exit, so garbage collections, including the final one, free little.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
