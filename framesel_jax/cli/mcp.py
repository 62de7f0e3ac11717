"""`framesel mcp`."""

from absl import flags

from framesel_jax.cli import options
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError

# What a result's pictures hold, unless the flags say otherwise.
TOTAL_TOKENS = 4000


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Serves over stdio until the client goes."""
    plugins.extra("mcp.server.mcpserver", "mcp")
    from framesel_jax.agent.server import Server

    root = options.required_path(values, "root").resolve()
    if arguments or not root.is_dir():
        raise InputError("give only flags, with an existing folder as --root")
    limit = {} if values.total_pixels else {"total_tokens": TOTAL_TOKENS}
    Server(root, options.models(values, True, budget=8, **limit), values.patience).run()
