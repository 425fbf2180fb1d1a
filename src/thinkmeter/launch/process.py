"""Running a program as if nothing stood between it and its caller."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence

from thinkmeter.errors import InputError

TICK_S = 0.1
STDERR = 2


def _signals(*names: str) -> set[signal.Signals]:
    return {getattr(signal, name) for name in names if hasattr(signal, name)}


FROM_TERMINAL = _signals("SIGINT", "SIGQUIT", "SIGWINCH")
PASSED_ON = FROM_TERMINAL | _signals("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM")
WITHOUT_CORE_DUMP = _signals("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGPIPE", "SIGUSR1", "SIGUSR2", "SIGALRM")


class Program:
    """While the `with` block lasts, signals go to the program and do not stop this process."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []

    @contextlib.contextmanager
    def taking_signals(self) -> Iterator[None]:
        # One that is ignored, as under nohup, is left so: the program inherits that.
        taken = [number for number in PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._pass_on) for number in taken}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def run(self, command: Sequence[str], env: Mapping[str, str], keep_stdout: bool, tick: Callable[[], None]) -> int:
        """Wait for the program, calling `tick` meanwhile and at the end. Negative: the signal that killed it."""
        try:
            process = subprocess.Popen(command, env=env, stdout=None if keep_stdout else STDERR, close_fds=False)
        except OSError as error:
            hint = f"; try: thinkmeter run -- python {command[0]}" if command[0].endswith(".py") else ""
            hint = "; leave out the quotes around the command" if " " in command[0] else hint
            raise InputError(f"cannot run {command[0]}: {error.strerror}{hint}") from None
        self._process = process
        for number in self._early:
            process.send_signal(number)
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(TICK_S)
            tick()
        return process.returncode

    def _pass_on(self, number: int, _frame: object) -> None:
        if self._process is None:
            self._early.append(number)
        elif not (number in FROM_TERMINAL and _in_foreground()):  # there, Ctrl-C has reached the program too
            self._process.send_signal(number)


def end_like(status: int) -> int:
    """Die of the signal that killed the program, since shells and supervisors tell that from an exit status."""
    if status >= 0:
        return status
    if -status in WITHOUT_CORE_DUMP:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return 128 - status


def _in_foreground() -> bool:
    if os.name == "nt":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
