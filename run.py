"""Set up .venv and run an entry point: python3 run.py score -P systems=bm25

`test` runs the tests, and `install [EXTRA]` only sets up. `ui` and `serve` take plain options.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

root = Path(__file__).resolve().parent
scripts = root / ".venv" / ("Scripts" if os.name == "nt" else "bin")
python = str(scripts / "python")
name, *arguments = sys.argv[1:] or ["--help"]
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("esci-mlops needs Python 3.11 or later. Run this file with one.")
if name in ("-h", "--help"):
    sys.exit(print(__doc__))


def call(*command, **options):
    try:
        if status := subprocess.call(command, **options):
            sys.exit(status)
    except KeyboardInterrupt:
        sys.exit(130)


def become(*command, cwd="."):
    """Whatever stops this process must stop the command, which may be spending money."""
    os.chdir(cwd)
    if os.name != "nt":
        os.execv(command[0], command)
    os.environ["ESCI_MLOPS_LAUNCHER"] = str(os.getpid())
    call(*command)


os.environ["PATH"] = f"{scripts}{os.pathsep}{os.environ['PATH']}"
os.environ["VIRTUAL_ENV"] = os.environ["UV_PROJECT_ENVIRONMENT"] = str(scripts.parent)
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
if not list(scripts.glob("uv*")):
    print("Setting up .venv. The first time, this downloads several GB.", file=sys.stderr)
    venv.create(scripts.parent, with_pip=True, symlinks=os.name != "nt")
    call(python, "-m", "pip", "install", "--quiet", "uv")
extras = [f"--extra={extra}" for extra in arguments] if name == "install" else []
call(python, "-m", "uv", "sync", "--quiet", "--frozen", "--inexact", *extras, cwd=root)

if name == "test":
    become(python, "-m", "pytest", *arguments, cwd=root)
elif name in ("ui", "serve") or "--help" in arguments:
    become(python, "-m", "esci_mlops", name, *arguments)
elif name != "install":
    launcher = str(root / "scripts" / "mlflow_run.py")
    become(python, launcher, str(root), "-e", name, "--env-manager=local", *arguments)
