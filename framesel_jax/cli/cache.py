"""`framesel cache`: lists or clears the cache."""

import time

from absl import flags

from framesel_jax.pipeline.cache import Cache
from framesel_jax.support.errors import InputError


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel cache`, which prints the cache's entries and their sizes.

    `values` are the parsed flags. If `arguments` is ["clear"], the cache is cleared first.
    """
    if arguments not in ([], ["list"], ["clear"]):
        raise InputError(f"unknown action {' '.join(arguments)!r}; choose from list, clear")
    cache = Cache(values.cache_dir)
    if arguments == ["clear"]:
        cache.clear()
    listings = cache.listings()
    for entry in listings:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.used))
        print(f"{entry.size / 1e6:9.1f} MB  {used}  {entry.scorer}  {entry.video}")
    size, compiled = sum(entry.size for entry in listings), cache.compiled_size()
    print(
        f"{cache.folder}: {len(listings)} entries, {size / 1e6:.1f} MB of "
        f"{cache.max_bytes / 1e9:g} GB, {cache.library_size() / 1e6:.1f} MB of search indexes, "
        f"and {compiled / 1e6:.1f} MB of compiled programs"
    )
