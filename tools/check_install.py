"""Installs Anfora from a wheel and from a git URL, and runs the README's example with each.

Both go into new environments outside the checkout, whose PATH has git and no C compiler.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def readme_block(language):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", readme)[1]


def check(requirement, folder):
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    commands = folder / "venv" / "bin"
    (commands / "git").symlink_to(shutil.which("git"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"PATH": str(commands), "ANFORA_CACHE_DIR": str(folder / "cache")}

    def run(*command):
        options = {"cwd": folder, "env": environment, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run(command, check=True, **options).stdout

    run("python", "-m", "pip", "install", "--quiet", requirement)
    (folder / "example.py").write_text(readme_block("python"), encoding="utf-8")
    if (printed := run("python", "example.py")) != readme_block("text"):
        sys.exit(f"{requirement}: the example printed {printed!r}")
    run("anfora", "explain", "example.py")  # The report's files are not Python, so may be left out.
    print(f"{requirement}: installed, and the example and the command ran")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build = sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder
        subprocess.run([*build, ROOT], check=True)
        check(str(next(folder.glob("*.whl"))), folder / "wheel")
        check(f"git+{ROOT.as_uri()}", folder / "git")


if __name__ == "__main__":
    main()
