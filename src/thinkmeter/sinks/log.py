"""The call log: JSON Lines, one whole line per write. See docs/call-log.md."""

import os
import stat
from pathlib import Path

import msgspec

from thinkmeter.call import Call, Outcome

VERSION = 1
STDOUT = 1

_CALL = b'{"v":%d,"type":"call",%%b\n' % VERSION
_OUTCOME = b'{"v":%d,"type":"outcome",%%b\n' % VERSION
_encode = msgspec.json.Encoder().encode


class CallLog:
    """Appends records to a file, or to stdout for "-".

    Nothing is buffered and nothing is locked: the kernel keeps each appending write whole among threads and
    processes, and keeps it when the process is killed.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._torn = False
        self._path = None if os.fspath(path) == "-" else str(Path(path).expanduser().absolute())
        self._fd = os.dup(STDOUT) if self._path is None else self._open(self._path)
        self._inode = os.fstat(self._fd).st_ino

    def write(self, record: Call | Outcome) -> None:
        line = (_CALL if type(record) is Call else _OUTCOME) % _encode(record)[1:]
        if self._path is not None:
            self._follow_rotation(self._path)
        if self._torn:
            line = b"\n" + line
        written = os.write(self._fd, line)
        self._torn = written < len(line)
        if self._torn:
            raise OSError(f"only {written} of {len(line)} bytes reached the call log; is the disk full?")

    def close(self) -> None:
        fd, self._fd, self._path = self._fd, -1, None
        if fd >= 0:
            os.close(fd)

    def _follow_rotation(self, path: str) -> None:
        # Checked before every line: a rotated file may be compressed and deleted at once.
        try:
            if os.stat(path).st_ino == self._inode:  # noqa: PTH116 (Path.stat takes longer)
                return
        except OSError:
            pass
        try:
            fresh = self._open(path)
        except OSError:
            if os.fstat(self._fd).st_nlink:  # the old file still has a name, so the line is safe there
                return
            raise
        os.dup2(fresh, self._fd, inheritable=False)  # atomic, so other threads never hold a closed descriptor
        os.close(fresh)
        self._inode = os.fstat(self._fd).st_ino

    def _open(self, path: str) -> int:
        fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        status = os.fstat(fd)
        self._torn = stat.S_ISREG(status.st_mode) and status.st_size > 0 and _ends_in_mid_line(path)
        return fd


def _ends_in_mid_line(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
    except OSError:  # a log may be writable and not readable
        return False
