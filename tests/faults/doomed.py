"""Runs `hierddm` in a process of its own, which meets a fault at a chosen moment."""

import io
import itertools
import os
import resource
import signal
import sys
from pathlib import Path

FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "ctrl-c": lambda: os.kill(os.getpid(), signal.SIGINT),
    "full disk": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)),
}


def run(words, fault, moment, pipe):
    """`moment` is a word that is printed, or (the start of a file's name, how many come first)."""
    from hierddm.bayes import driver
    from hierddm.cli import main

    class Output(io.StringIO):
        def write(self, text):
            if isinstance(moment, str) and moment in text:
                FAULTS[fault]()
            return super().write(text)

    def before_renaming(event, arguments):
        named = event == "os.rename" and Path(arguments[1]).name.startswith(moment[0])
        if named and next(seen) == moment[1]:
            FAULTS[fault]()

    seen = itertools.count()
    if isinstance(moment, tuple):
        sys.addaudithook(before_renaming)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # A small fit would end between two saves, so save at every turn.
    driver.Driver._next_save = property(lambda self: 0.0, lambda self, when: None)
    sys.stdout = sys.stderr = output = Output()
    status = main(words)
    pipe.send(output.getvalue()[-4000:])
    sys.exit(status)
