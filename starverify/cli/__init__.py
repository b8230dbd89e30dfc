"""The command line.

A command imports what it needs when it runs. So `--help` is quick, and numpy loads only after
`main` has limited its threads.
"""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress

# More objects than the imports of any command make.
_OBJECTS_AT_START = 200_000
# Room for about a thousand frames.
_STACK_WORDS = 2**15


def main() -> None:
    _collect_garbage_later()
    _in_one_stack_chunk(_run)


def _run() -> None:
    from starverify.cli.exits import unwind_on_signals
    from starverify.cli.group import starverify
    from starverify.parallel.resources import THREAD_VARIABLES

    # The parallelism comes from processes, and the libraries' thread pools slow the start.
    for variable in THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")
    # multiprocess falls back on pickle, which is enough here, and then loads twice as fast.
    sys.modules.setdefault("dill", None)  # type: ignore[arg-type]
    # A file name that the terminal cannot encode must not lose the result.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    unwind_on_signals()
    statuses: list[object] = []
    # Registered before the handlers of the libraries, so that it runs after them.
    atexit.register(_skip_teardown, statuses)
    try:
        starverify(prog_name="starverify")
    except SystemExit as ending:
        statuses.append(ending.code)
        raise


def _collect_garbage_later() -> None:
    """Collections during the imports find nothing, and take a quarter of a short run."""
    usual = gc.get_threshold()

    def restore(phase: str, info: object) -> None:
        gc.set_threshold(*usual)
        gc.callbacks.remove(restore)

    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(restore)


def _in_one_stack_chunk(work: Callable[[], None]) -> None:
    """CPython keeps frames in chunks of 16 kB, and each call across a border maps and unmaps one.

    That took a tenth of a short run. A huge frame gets a chunk of twice its size, and later frames
    use the rest.
    """

    def call() -> None:
        work()

    call.__code__ = call.__code__.replace(co_stacksize=_STACK_WORDS)
    call()


def _skip_teardown(statuses: list[object]) -> None:
    """Leave without freeing the modules one by one. The commands close their own files."""
    if statuses and isinstance(statuses[0], int):
        with suppress(OSError, ValueError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(statuses[0])
