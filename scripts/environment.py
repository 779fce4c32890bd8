"""Virtual environments that the scripts make for themselves."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def programs_with(*requirements: str, name: str = ".venv") -> Path:
    """The folder of programs in an environment that has `requirements`, which are arguments for pip."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything has checked
        sys.exit(f"This needs Python 3.11 or newer, and {sys.executable} is {sys.version.split()[0]}.")
    folder = ROOT / name
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    wanted = hashlib.sha256(repr(requirements).encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = folder / f"installed-{wanted[:12]}"
    if not stamp.exists():
        print(f"Installing into {folder} (once)...", file=sys.stderr)
        if not any(programs.glob("pip*")) and subprocess.run([sys.executable, "-m", "venv", folder]).returncode:
            sys.exit("Cannot make a virtual environment. On Debian or Ubuntu, install python3-venv.")
        install(programs, *requirements)
        stamp.touch()
    return programs


def install(programs: Path, *requirements: str) -> None:
    command = [programs / "python", "-m", "pip", "install", "--disable-pip-version-check", *requirements]
    done = subprocess.run(command, cwd=ROOT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout}\npip could not install {' '.join(requirements)}.")
