"""`Setting`: the facts about one row of a comparison."""

import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.errors import InputError

# A user can give a method a seed through its name, as in learned_seed1.
_NAMED_SEED = re.compile(r"(.+)[_-]seed=?(\d+)")


@dataclasses.dataclass(frozen=True, eq=False)
class Setting:
    """One selector with its parameters, or one file of picks. Its `name` is only for display.

    No two settings of a table share a name, so settings are equal if their names are.

    Attributes:
      method: what the user called the selector or the file.
      selector: the built-in method that it is, or the NAME@HASH of the user's code.
      point: the parameters that a grid set, as JSON values.
      parameters: all of the selector's parameters, as JSON values.
      seed: its seed, if it has one.
      family: the name that the method shares with its other seeds.
      store: the name of the store that it was run on.
      is_oracle: whether it was shown the labelled evidence.
      folder: the folder that the selector was loaded from, if any.
      paper: the accuracies that a paper reports for it, as rows of `fs.experiment`.
      shows_store: whether its name begins with the store's, as it must beside other stores.
      suffix: what tells it from another setting that would have the same name.
    """

    method: str
    selector: str = ""
    point: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    seed: int | None = None
    family: str = ""
    store: str = ""
    is_oracle: bool = False
    folder: str = ""
    paper: Sequence[Mapping[str, Any]] = ()
    shows_store: bool = False
    suffix: str = ""

    @classmethod
    def named(cls, method: str, **facts: Any) -> "Setting":
        """Returns a `Setting` with the name `method` and the other attributes in `facts`.

        Its seed is read from the end of the name, as in "learned_seed1", or else from the
        selector's parameter `seed`, if there is one.
        """
        in_name = _NAMED_SEED.fullmatch(method)
        if in_name:
            return cls(method, seed=int(in_name[2]), family=in_name[1], **facts)
        seed = facts.get("parameters", {}).get("seed")
        return cls(method, seed=seed if isinstance(seed, int) else None, **facts)

    def replace(self, **changes: Any) -> "Setting":
        return dataclasses.replace(self, **changes)

    def renamed(self, method: str) -> "Setting":
        """Returns a copy of this setting whose method has the new display name `method`."""
        return self.replace(method=method, family="")

    def on_store(self, store: str) -> "Setting":
        """Returns a copy of this setting that is labelled as run on the store named `store`.

        Of the accuracies that a paper reports for it, those that belong to other stores are
        dropped.
        """
        paper = [row for row in self.paper if row["store"] in (store, None)]
        return self.replace(store=store, paper=paper)

    def as_record(self) -> Row:
        """Returns the selector and its parameters as JSON values."""
        return {"method": self.selector, "parameters": dict(self.parameters)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Setting) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    @functools.cached_property
    def name(self) -> str:
        """Its name in tables and files, such as "wfs,mmr_lambda=0.3"."""
        return self.title(self.method, self.store)

    def title(self, method: str, store: str) -> str:
        """Returns this setting's display name, using the given texts for its `method` and `store`.

        An example is "store: method,mmr_lambda=0.3". The values that a grid set follow the method,
        and the store is included only if the setting has `shows_store`.
        """
        values = (f"{axis}={as_cell(value)}" for axis, value in self.point.items())
        return (
            (f"{store}: " if self.shows_store else "") + ",".join([method, *values]) + self.suffix
        )

    @functools.cached_property
    def over_seeds(self) -> "Setting":
        """This setting without its seed, which labels the mean of all that differ only in seed."""
        return self.replace(
            method=self.family or self.method,
            point={axis: value for axis, value in self.point.items() if axis != "seed"},
            parameters={name: value for name, value in self.parameters.items() if name != "seed"},
            seed=None,
        )


def with_columns(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows of a table with each one's `Setting` spread over columns.

    They are its `store`, its name (`setting`), its `method` and `seed`, and each of its parameters.
    A parameter that is named like another column gets the prefix "parameter_". Each accuracy of a
    paper becomes a column too, such as `paper_mlvu`.
    """
    taken = {"store", "method"}.union(*rows)

    @functools.cache
    def columns(store: str, setting: Setting) -> tuple[Row, Row]:
        front = {"store": store, "setting": setting.name, "method": setting.method}
        # A grid's point is also among the parameters, but there the user's code has its plain name.
        parameters = {**setting.parameters, **setting.point, "seed": setting.seed}
        return front, {
            f"parameter_{name}" if name in taken else name: as_cell(value)
            for name, value in parameters.items()
        }

    spread = []
    for row in rows:
        front, parameters = columns(row["setting"].store, row["setting"])
        model = {"model": row["model"]} if "model" in row else {}
        rest = {name: value for name, value in row.items() if name not in ("setting", "paper")}
        for benchmark, accuracy in row.get("paper", {}).items():
            rest["paper_" + re.sub(r"\W+", "_", benchmark.lower())] = accuracy
        spread.append(model | front | rest | parameters)
    return spread


def as_cell(value: Any) -> Any:
    """Returns a JSON `value` in a hashable form, so that a data frame can group rows by it.

    A list becomes a tuple, a dict becomes its text, and anything else stays as it is.
    """
    if isinstance(value, list | tuple):
        return tuple(map(as_cell, value))
    return str(value) if isinstance(value, Mapping) else value


def choose_baseline(named: str | None, settings: Sequence[Setting]) -> str:
    """Returns the name of the setting that the others are compared with.

    It is the `named` one, which may be a mean over seeds. By default it is `centred`, or else
    `uniform`, or else the first.
    """
    names = [setting.name for setting in settings]
    if named is not None and named not in [*names, *(each.over_seeds.name for each in settings)]:
        raise InputError(f"the baseline {named!r} is not one of {', '.join(dict.fromkeys(names))}")
    return named or next(name for name in ("centred", "uniform", names[0]) if name in names)
