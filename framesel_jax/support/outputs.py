"""Output folders: written all at once, replacing exactly what an earlier run made."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from framesel_jax.support import files
from framesel_jax.support.errors import InputError

FORMAT, VERSION = "framesel-outputs", 1


class OutputFolder:
    """One command's share of `folder`. Other files there are never touched.

    Args:
      folder: where.
      kind: names the hidden record of what was written.
      patterns: globs for all that the command may write, so that a clash shows before the work.
      recognise: lists the files of an earlier run from their own content.
      record_in: the folder for that record, if it is not `folder`.
    """

    def __init__(
        self,
        folder: Path,
        kind: str,
        patterns: Iterable[str],
        recognise: Callable[[Path], Iterable[Path]] = lambda folder: (),
        record_in: Path | None = None,
    ) -> None:
        self.folder, self._recognise = folder, recognise
        self._record = (record_in or folder) / f".framesel-{kind}.json"
        files.check_writable(folder)
        self._check([path for pattern in patterns for path in folder.glob(pattern)], self._ours())

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields an empty folder. If the block succeeds, its files replace the earlier run's."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".tmp", ".", self.folder) as name:
            yield (staging := Path(name))
            made = [path for path in staging.rglob("*") if path.is_file()]
            moves = {self.folder / path.relative_to(staging): path for path in made}
            self._check(moves, ours := self._ours())
            # Both runs' files are on record while they are swapped, in case this one is killed.
            self._note([*((path, path) for path in ours), *moves.items()])
            for stale in ours - moves.keys():
                stale.unlink()
                for parent in stale.relative_to(self.folder).parents[:-1]:
                    with contextlib.suppress(OSError):  # It still holds something.
                        (self.folder / parent).rmdir()
            for target in sorted(moves, key=lambda path: path.suffix != ".json"):
                target.parent.mkdir(parents=True, exist_ok=True)
                moves[target].replace(target)
            self._note([(target, target) for target in moves])

    def remove(self, *but: str) -> bool:
        """Removes the earlier run's files that are as it left them. Says whether there were any."""
        stale = self._ours() - {self.folder / name for name in but}
        for path in stale:
            path.unlink()
        return bool(stale)

    def _ours(self) -> set[Path]:
        """The earlier run's files that are still as it left them."""
        if self._record.exists():
            listed = files.read_versioned(self._record, FORMAT, VERSION)["files"]
            found = [(self.folder / name, digest) for name, digest in listed]
            return {p for p, digest in found if self._is_own_file(p) and files.digest(p) == digest}
        return set(filter(self._is_own_file, self._recognise(self.folder)))

    def _is_own_file(self, path: Path) -> bool:
        return path.is_file() and self._is_direct(path)

    def _is_direct(self, path: Path) -> bool:
        """Whether `path` lies in the folder, with no link on the way."""
        if not path.is_relative_to(self.folder):
            return False
        return path.resolve() == self.folder.resolve() / path.relative_to(self.folder)

    def _check(self, targets: Iterable[Path], ours: set[Path]) -> None:
        for path in targets:
            if not self._is_direct(path):
                raise InputError(f"{path} is a link or lies behind one; use another folder")
            if path.exists() and path not in ours:
                raise InputError(
                    f"{path} exists and is not from an earlier run, or was edited; move it, or "
                    "use another folder"
                )

    def _note(self, contents: list[tuple[Path, Path]]) -> None:
        listed = sorted((str(t.relative_to(self.folder)), files.digest(p)) for t, p in contents)
        files.write_json(self._record, {"format": FORMAT, "version": VERSION, "files": listed})
