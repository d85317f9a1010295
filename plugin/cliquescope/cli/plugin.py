"""The commands that put the plugin into a Neo4j and take it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cliquescope.cli import output
from cliquescope.core.errors import CliquescopeError, file_errors
from cliquescope.core.paths import is_folder

app = App(name="plugin")

Home = Annotated[Path, Parameter(help="The server's folder, which holds `plugins` and `lib`.")]
Plugins = Annotated[Path | None, Parameter(help="The plugins folder, if it is elsewhere.")]


@contextmanager
def _plugins(neo4j_home: Path, given: Path | None = None) -> Iterator[Path]:
    folder = given or neo4j_home / "plugins"
    with file_errors(f"change {folder}", CliquescopeError):
        if not (is_folder(folder) or (given is None and is_folder(neo4j_home / "conf"))):
            raise CliquescopeError(
                f"There is no folder {folder}", "name Neo4j's home, or set --plugins."
            )
        folder.mkdir(exist_ok=True)
        yield folder


@app.command
def install(
    neo4j_home: Home,
    /,
    *,
    plugins: Plugins = None,
    lib: Path | None = None,
    jar: Path | None = None,
) -> None:
    """Install or upgrade the plugin, which will run in this Python. It needs a JDK.

    Parameters
    ----------
    lib
        The folder with Neo4j's own jars, if it is elsewhere.
    jar
        A jar from `plugin build`, for a machine without a JDK.
    """
    from cliquescope.worker import install as files

    with _plugins(neo4j_home, plugins) as folder:
        files.install(folder, lib or neo4j_home / "lib", jar)
    output.write(f"Installed {folder / files.JAR}. Restart Neo4j, and CALL cliquescope.status().")


@app.command
def build(jar: Path, /, *, lib: Path) -> None:
    """Only make the jar. One made with the libraries of Neo4j 5.26 also runs on later versions.

    Parameters
    ----------
    jar
        The file to write.
    lib
        The folder with Neo4j's own jars.
    """
    from cliquescope.worker import install as files

    with _plugins(jar.parent, jar.parent):
        files.build(lib, jar)


@app.command
def remove(neo4j_home: Home, /, *, plugins: Plugins = None) -> None:
    """Remove the plugin and its settings. Written properties stay."""
    from cliquescope.worker import install as files

    with _plugins(neo4j_home, plugins) as folder:
        files.remove(folder)
    output.write("Removed the plugin. Restart Neo4j.")
