"""Where leafcheck keeps a user's files."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """Profiles and the scan log. LEAFCHECK_HOME moves them, and the cache with them."""
    return Path(os.environ.get("LEAFCHECK_HOME") or platformdirs.user_data_dir("leafcheck"))


def cache_folder() -> Path:
    """What can be made again: refitted profiles, TensorRT engines and `doctor`'s timings."""
    home = os.environ.get("LEAFCHECK_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path("leafcheck")
