"""Running as the job of `mlflow run` or run.py, which start us as a process of our own."""

import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from types import FrameType

import psutil

# Where run.py cannot give its own process to the command, it names itself here.
_RUN_PY = "ESCI_MLOPS_LAUNCHER"
_WATCH_SECONDS = 0.05


def follow_launcher() -> None:
    """Work in the launcher's folder, and stop when it or this process is told to.

    MLflow moves into the project, where relative paths are not what the user typed. And it passes
    no signal on, so a job would go on spending after its launcher was killed.
    """
    stopping = threading.Event()

    def interrupt(number: int, frame: FrameType | None) -> None:
        # Ctrl-C reaches the launcher too, whose end must not cut our closing of runs short.
        if number == signal.SIGINT or not stopping.is_set():
            stopping.set()
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        watched = _mlflows_processes()
        if watched:
            with suppress(psutil.AccessDenied, OSError):
                os.chdir(watched[-1].cwd())
        if pid := os.environ.pop(_RUN_PY, None):
            watched.append(psutil.Process(int(pid)))
    except psutil.NoSuchProcess:
        raise SystemExit("The launcher was stopped.") from None
    if watched:
        threading.Thread(target=_watch, args=[watched, stopping], daemon=True).start()


def _mlflows_processes() -> list[psutil.Process]:
    """Our ancestors, up to the nearest that was not itself started for this run."""
    run_id = os.environ.get("MLFLOW_RUN_ID")
    if not run_id or not Path("MLproject").exists():
        return []
    found = []
    for ancestor in psutil.Process().parents():
        # MLflow starts its job in its own session. A process outside it has adopted an orphan.
        if os.name == "posix" and os.getsid(0) not in (os.getpid(), os.getsid(ancestor.pid)):
            raise psutil.NoSuchProcess(ancestor.pid)
        found.append(ancestor)
        with suppress(psutil.AccessDenied):
            if ancestor.environ().get("MLFLOW_RUN_ID") == run_id:
                continue
        break
    return found


def _watch(processes: list[psutil.Process], stopping: threading.Event) -> None:
    with suppress(psutil.NoSuchProcess):
        while all(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in processes):
            if stopping.wait(_WATCH_SECONDS):
                return
    os.kill(os.getpid(), signal.SIGTERM)
