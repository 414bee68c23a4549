"""Naming this process in a shared store, and telling later whether it has died."""

import os
import socket

import psutil


def this_process() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


def is_dead(process: str) -> bool:
    """Of a process on another host, that cannot be known."""
    pid, _, host = process.partition("@")
    if host != socket.gethostname():
        return False
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
