"""The platforms that an x86-64 Debian machine can stand in for, and how each is set up."""

import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.support.paths import ROOT

TEST_TOOLS = ["pytest", "mpmath", "colorama"]  # pytest needs colorama on Windows.


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [*project["dependencies"], *TEST_TOOLS]


def install(python, *arguments):
    run(
        python, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", *arguments
    )


def install_foreign(packages, version, tags):
    """Installs the wheels of another platform, whose own pip would be slow."""
    platforms = (f"--platform={tag}" for tag in tags)
    options = f"--target={packages}", f"--python-version={version}", "--no-warn-conflicts"
    install(sys.executable, *options, *platforms, *requirements())


def create_conda_environment(folder, *arguments):
    channel = "--override-channels", "--channel=conda-forge"
    run("micromamba", "create", "--quiet", "--yes", f"--prefix={folder}", *channel, *arguments)


class Platform:
    tools = ("micromamba",)
    """The programs that it needs."""
    thinning = 1
    """It runs one in this many of the slice's sampled tests."""

    def recipe(self):
        """What the environment is made from. It is made again when this changes."""
        return repr((self, requirements()))

    def variables(self, folder):
        return {}


@dataclass
class Native(Platform):
    python: str
    """The specification of conda-forge's package."""
    pins: Path | None = None
    """A file of the versions to install, if not the newest."""

    def recipe(self):
        return super().recipe() + (self.pins.read_text(encoding="utf-8") if self.pins else "")

    def set_up(self, folder):
        create_conda_environment(folder, self.python, "pip")
        pins = [f"--requirement={self.pins}"] if self.pins else []
        install(*self.command(folder), *pins, *requirements())

    def command(self, folder):
        return [folder / "bin" / "python"]


@dataclass
class Arm(Platform):
    """Debian's Python for arm64, under qemu."""

    tools = ("qemu-aarch64-static", "apt-get", "dpkg")
    thinning = 6

    def set_up(self, folder):
        root = folder / "root"
        for package in self._download(folder / "apt"):
            run("dpkg", "--extract", package, root)
        shutil.rmtree(folder / "apt")
        python = (root / "usr/bin/python3").resolve()
        tags = [f"manylinux{name}_aarch64" for name in ("_2_28", "_2_27", "2014")]
        packages = root / "usr/lib/python3/dist-packages"
        install_foreign(packages, python.name.removeprefix("python"), tags)
        # With `-0` the script is `sys.executable`, so tests can start interpreters of their own.
        (script,) = self.command(folder)
        qemu = f'qemu-aarch64-static -cpu neoverse-n1 -L "{root}" -0 "$0"'
        script.write_text(f'#!/bin/sh\nexec {qemu} "{python}" "$@"\n')
        script.chmod(0o755)

    def _download(self, state):
        """Fetches packages with a state of apt's that is apart from the machine's own."""
        for name in "lists", "archives":
            (state / name / "partial").mkdir(parents=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": state / "status",
            "Dir::Cache": state,
            "Debug::NoLocking": 1,
        }
        apt = "apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--no-install-recommends", "python3", "libstdc++6")
        return (state / "archives").glob("*.deb")

    def command(self, folder):
        return [folder / "root/usr/bin/emulated-python"]


@dataclass
class Windows(Platform):
    """conda-forge's Python for Windows on x86-64, under Wine."""

    version: str
    tools = ("micromamba", "wine")

    def set_up(self, folder):
        prefix = folder / "python"
        create_conda_environment(prefix, "--platform=win-64", f"python={self.version}")
        install_foreign(prefix / "Lib/site-packages", self.version, ["win_amd64"])
        (prefix / "DLLs/_wmi.pyd").unlink()  # It crashes Wine 8. `platform` does without it.

    def command(self, folder):
        return ["wine", folder / "python/python.exe"]

    def variables(self, folder):
        return {
            "WINEPREFIX": os.fspath(folder / "wine"),
            "WINEPATH": os.fspath(folder / "python/Library/bin"),
            "WINEDLLOVERRIDES": "ucrtbase=n",  # Microsoft's C library, not Wine's.
            "WINEDEBUG": "-all",
        }


PLATFORMS = {
    "oldest": Native("python=3.11", ROOT / "tests/platforms/oldest.txt"),
    "newest": Native("python=3.14=*_cp314"),
    "newest-python": Native("python=3.15=*_cp315"),
    "free-threaded": Native("python=3.14=*_cp314t"),
    "windows": Windows("3.13"),
    "arm": Arm(),
}
