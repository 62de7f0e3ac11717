"""`framesel mcp`: serves a folder of videos to an agent by the Model Context Protocol."""

from absl import flags

from framesel_jax.cli import options
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError

# The limit on the visual tokens of all the pictures in one result, unless a flag sets another.
TOTAL_TOKENS = 4000


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel mcp`, which lets an agent search and see the videos below --root.

    It serves Model Context Protocol tools over stdio until the client disconnects. `values` are the
    parsed flags, and `arguments` the positional arguments.
    """
    plugins.extra("mcp.server.mcpserver", "mcp")
    from framesel_jax.agent.server import Server

    root = options.required_path(values, "root").resolve()
    if arguments or not root.is_dir():
        raise InputError("give only flags, with an existing folder as --root")
    limit = {} if values.total_pixels else {"total_tokens": TOTAL_TOKENS}
    Server(root, options.models(values, budget=8, **limit), values.patience).run()
