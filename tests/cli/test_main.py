import os
import subprocess
import sys

from thinkmeter.cli import main


def test_a_reader_that_leaves_is_no_success_and_no_traceback():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "thinkmeter", "prices", "gpt-5"]
    done = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (done.returncode, done.stderr) == (141, b"")


def test_an_unknown_command_is_one_line(capsys):
    assert main(["reprot"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "report" in line
