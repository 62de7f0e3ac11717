"""How `Query.parse` reads real benchmark questions, by the benchmarks' own categories."""

import json
from pathlib import Path

from absl import app, flags

import framesel_jax as fs

QUESTIONS = flags.DEFINE_string("questions", None, "Rows of `category` and `text`.", required=True)


def quoted(query: fs.Query) -> bool:
    return any(facet.quoted for facet in query.facets)


def related(query: fs.Query) -> bool:
    return any(facet.relation for facet in query.facets)


CHECKS = {
    "a quoted facet": (("T2", "T3", "TAA"), quoted),
    "a relation": (("T3", "E3E"), related),
    "four to six facets": (("order",), lambda query: 4 <= len(query.facets) <= 6),
    "an overview": (("Information Synopsis", "topic_reasoning"), lambda query: query.overview),
    "neither": (("needle", "S2"), lambda query: not (related(query) or query.overview)),
}


def main(_: list[str]) -> None:
    rows = [json.loads(line) for line in Path(QUESTIONS.value).read_text().splitlines()]
    for name, (categories, check) in CHECKS.items():
        found = [
            check(fs.Query.parse(r["text"])) for r in rows if r["category"].startswith(categories)
        ]
        print(f"{', '.join(categories)}: {name} for {sum(found) / len(found):.3f} of {len(found)}")


if __name__ == "__main__":
    app.run(main)
