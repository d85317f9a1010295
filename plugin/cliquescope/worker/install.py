"""Compiles the jar against a server's own libraries, and puts it in place."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from cliquescope.core.errors import CliquescopeError
from cliquescope.core.paths import drafting, exists
from cliquescope.worker.java import sources

JAR, SETTINGS = "cliquescope.jar", "cliquescope.conf"
_API = ("neo4j-procedure-api", "neo4j-graphdb-api")
_FIRST_SETTINGS = """# Read at every call.
#CLIQUESCOPE_WORKERS=4
#CLIQUESCOPE_WORKER_MEMORY_MB=4096
"""


def build(libraries: Path, jar: Path) -> None:
    """Compile the jar against the folder of Neo4j's libraries."""
    if not all(any(libraries.glob(f"{name}-*.jar")) for name in _API):
        raise CliquescopeError(
            f"{libraries} does not hold Neo4j's libraries", "name the folder that does with --lib."
        )
    home = os.environ.get("JAVA_HOME")
    compiler = shutil.which("javac", path=Path(home, "bin")) if home else None
    compiler = compiler or shutil.which("javac")
    if not compiler:
        raise CliquescopeError(
            "Making the jar needs `javac`",
            "install a JDK 25, or run `cliquescope plugin build` where there is one and pass the "
            "result as --jar.",
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder, texts = Path(scratch), sources()
        for name, text in texts.items():
            (folder / name).write_text(text, "utf-8")
        # Neo4j 5.26 runs on Java 17 or 21, and cannot load classes for a later one.
        options = ["--release", "17", "-proc:none", "-nowarn", "-encoding", "UTF-8", "-d", "."]
        command = [compiler, *options, "-cp", str(libraries.resolve() / "*"), *texts]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise CliquescopeError(
                f"{compiler} failed:\n" + "\n".join(done.stderr.splitlines()[:12]),
                "set JAVA_HOME to a JDK 25, which can compile for every supported Neo4j.",
            )
        with drafting(jar) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for compiled in sorted(folder.rglob("*.class")):
                archive.write(compiled, compiled.relative_to(folder))


def install(plugins: Path, libraries: Path, jar: Path | None = None) -> None:
    """Put the jar into the plugins folder, and name this Python in its settings.

    Without a `jar`, one is built. Settings other than the interpreter are kept.
    """
    settings = plugins / SETTINGS
    # A running server keeps reading the jar that it opened, so that is replaced and not rewritten.
    with tempfile.TemporaryDirectory(dir=plugins) as scratch:
        draft = Path(scratch) / "draft"
        if jar is None:
            build(libraries, draft)
        elif zipfile.is_zipfile(jar) and zipfile.Path(jar, "cliquescope/Procedures.class").exists():
            shutil.copyfile(jar, draft)
        else:
            raise CliquescopeError(f"{jar} is no cliquescope jar")
        text = settings.read_text("utf-8-sig") if settings.exists() else _FIRST_SETTINGS
        kept = re.sub(r"(?m)^[ \t]*CLIQUESCOPE_PYTHON\b.*\n?", "", text).rstrip("\n")
        draft.chmod(0o644)
        draft.replace(plugins / JAR)
        draft.write_text(f"{kept}\nCLIQUESCOPE_PYTHON={sys.executable}\n", "utf-8")
        draft.chmod(0o644)
        draft.replace(settings)


def remove(plugins: Path) -> None:
    """Delete the jar and its settings."""
    if not exists(plugins / JAR):
        raise CliquescopeError(f"There is no {JAR} in {plugins}")
    for name in (JAR, SETTINGS):
        (plugins / name).unlink(missing_ok=True)
