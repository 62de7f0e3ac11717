"""`framesel search`: finds the moments in a folder of videos that best match a query."""

import json
import logging
import sys
from pathlib import Path

from absl import flags

from framesel_jax.cli import options
from framesel_jax.library.search import Hit, search_with
from framesel_jax.questions.query import as_query
from framesel_jax.support.clock import time_code

_log = logging.getLogger(__name__)


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel search`, which prints the best moments for each query in a folder's videos.

    `values` are the parsed flags, and `arguments` holds the folder. With --out, the results are
    also saved as a web page.
    """
    folder = Path(options.one_argument(arguments, "DIR")).expanduser()
    models = options.models(values)
    queries = [as_query(each) for each in (*values.query, *map(Path, values.image))]
    if values.out:
        from framesel_jax.library import page  # Imported late, for a fast start.

        page.output_folder(out := options.required_path(values, "out"))
    found = search_with(models, folder, queries, values.top, True)
    for cause in found.failed.values():
        _log.warning("passed over: %s", options.printable(cause))
    results = [(query.text, hits) for query, hits in zip(queries, found.hits, strict=True)]
    if values.json:
        for text, hits in results:
            print(json.dumps({"query": text, "hits": [hit.to_dict() for hit in hits]}))
    else:
        print("\n\n".join(_table(text, hits, folder) for text, hits in results))
    if values.out:
        page.save(results, folder, out)
        print(f"Wrote {out / page.PAGE}", file=sys.stderr)


def _table(query: str, hits: list[Hit], folder: Path) -> str:
    lines = [" ".join(query.split()), " score      time  span                 video"]
    for hit in hits:
        span = f"{time_code(hit.start, 0)} to {time_code(hit.end, 0)}"
        reason = f"({hit.reason}, weak)" if hit.weak else f"({hit.reason})"
        place = f"{time_code(hit.time, 0):>9}  {span:19}  {hit.video.relative_to(folder)}"
        lines.append(f"{hit.score:6.3f} {place}  {reason} {options.one_line(hit.words)}".rstrip())
    return options.printable("\n".join(lines))
