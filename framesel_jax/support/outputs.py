"""Writes a command's output files together, replacing only the files of its earlier run."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from framesel_jax.support import files
from framesel_jax.support.errors import InputError

FORMAT, VERSION = "framesel-outputs", 1


class OutputFolder:
    """The files that one command writes in `folder`. Other files there are never touched.

    A hidden record lists the files that were written and their hashes, so that the next run can
    tell them from the user's files.

    Args:
      folder: the folder to write in.
      kind: the kind of output, which names the record: `.framesel-KIND.json`.
      patterns: globs for everything that the command may write, so that a clash with the user's
        files is refused before the work begins.
      recognise: a function that lists an earlier run's files from their content. It is used if
        there is no record.
      record_in: the folder for the record, if it is not `folder`.
    """

    def __init__(
        self,
        folder: Path,
        kind: str,
        patterns: Iterable[str],
        recognise: Callable[[Path], Iterable[Path]] = lambda folder: (),
        record_in: Path | None = None,
    ) -> None:
        self.folder = folder
        self._recognise = recognise
        self._record = (record_in or folder) / f".framesel-{kind}.json"
        files.check_writable(folder)
        existing = [path for pattern in patterns for path in folder.glob(pattern)]
        self._refuse_clashes(existing, self._earlier_files())

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        """A context manager that yields an empty temporary folder for a command's output files.

        If the `with` statement ends without an error, those files move into the output folder, and
        replace all the files that the command's previous run wrote there.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".tmp", ".", self.folder) as name:
            staging = Path(name)
            yield staging
            made = [path for path in staging.rglob("*") if path.is_file()]
            moves = {self.folder / path.relative_to(staging): path for path in made}
            earlier = self._earlier_files()
            self._refuse_clashes(moves, earlier)
            # Both runs' files are on record while they are swapped, in case this one is killed.
            self._write_record([*((path, path) for path in earlier), *moves.items()])
            for stale in earlier - moves.keys():
                stale.unlink()
                for parent in stale.relative_to(self.folder).parents[:-1]:
                    with contextlib.suppress(OSError):  # It still holds something.
                        (self.folder / parent).rmdir()
            for target in sorted(moves, key=lambda path: path.suffix != ".json"):
                target.parent.mkdir(parents=True, exist_ok=True)
                moves[target].replace(target)
            self._write_record([(target, target) for target in moves])

    def remove(self, *but: str) -> bool:
        """Deletes the files that the command's previous run wrote in the output folder.

        Files that were edited since, and those whose names are in `but`, are kept. It returns
        whether any file was deleted.
        """
        stale = self._earlier_files() - {self.folder / name for name in but}
        for path in stale:
            path.unlink()
        return bool(stale)

    def _earlier_files(self) -> set[Path]:
        """Returns the files that the command's previous run wrote here, which are safe to replace.

        They come from a hidden list of names and hashes, and any whose hash has changed is left
        out. If there is no such list, the files are recognised by their content.
        """
        if self._record.exists():
            listed = files.read_versioned(self._record, FORMAT, VERSION)["files"]
            found = [(self.folder / name, digest) for name, digest in listed]
            return {
                path
                for path, digest in found
                if self._is_direct_file(path) and files.digest(path) == digest
            }
        return set(filter(self._is_direct_file, self._recognise(self.folder)))

    def _is_direct_file(self, path: Path) -> bool:
        return path.is_file() and self._is_direct(path)

    def _is_direct(self, path: Path) -> bool:
        """Returns whether `path` lies in the folder, with no symbolic link on the way to it."""
        if not path.is_relative_to(self.folder):
            return False
        return path.resolve() == self.folder.resolve() / path.relative_to(self.folder)

    def _refuse_clashes(self, targets: Iterable[Path], earlier: set[Path]) -> None:
        for path in targets:
            if not self._is_direct(path):
                raise InputError(f"{path} is a link or lies behind one; use another folder")
            if path.exists() and path not in earlier:
                raise InputError(
                    f"{path} exists and is not from an earlier run, or was edited; move it, or "
                    "use another folder"
                )

    def _write_record(self, contents: list[tuple[Path, Path]]) -> None:
        """Writes the hidden list of output names and hashes, so a later run recognises the files.

        Each item of `contents` is a pair: an output's final path, which gives the name, and the
        file that holds its content at present, which is hashed.
        """
        listed = sorted(
            (str(target.relative_to(self.folder)), files.digest(source))
            for target, source in contents
        )
        files.write_json(self._record, {"format": FORMAT, "version": VERSION, "files": listed})
