"""Starts real Neo4j servers for tests and benchmarks: on loopback, with outbound reporting off."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import neo4j
from platformdirs import user_cache_path

VERSIONS = {"5.26.30": (17, 21), "2026.08.1": (21, 25)}  # With the Java versions that each runs on.
_DOWNLOADS = user_cache_path("cliquescope-tests")
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>test</groupId><artifactId>server</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
_DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)
_OPENS = [
    f"--add-opens=java.base/{each}=ALL-UNNAMED"
    for each in ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")
]


class UnavailableError(Exception):
    """This machine lacks what it takes to start the server."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _settings(version):
    """A server refuses to start on a setting that it does not know."""
    settings = {"dbms.usage_report.enabled": "false"}
    if not version.startswith("5."):
        settings |= {
            "dbms.fleet_manager.enabled": "false",
            "server.fleet_discovery.enabled": "false",
            "db.query.default_language": "CYPHER_25",
        }
    return settings


class Server:
    def __init__(self, version):
        self.version, self.port = version, free_port()
        self.uri, self.auth = f"bolt://127.0.0.1:{self.port}", ("neo4j", secrets.token_hex(8))
        self.driver = None

    def run(self, statement, **parameters):
        """As another client would, through the plain driver."""
        with self.driver.session(database="neo4j") as session:
            return [tuple(record) for record in session.run(statement, parameters)]

    def clear(self):
        self.run("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 50000 ROWS")
        self.run("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 50000 ROWS")
        for (name,) in self.run("SHOW CONSTRAINTS YIELD name"):
            self.run("DROP CONSTRAINT $name", name=name)

    def _await(self, is_alive=lambda: True):
        self.driver = neo4j.GraphDatabase.driver(
            self.uri, auth=self.auth, notifications_min_severity="OFF"
        )
        deadline = time.monotonic() + 120
        while is_alive() and time.monotonic() < deadline:
            try:
                return self.run("RETURN 1")
            except neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError:
                time.sleep(0.2)
        raise RuntimeError(f"Neo4j {self.version} did not start")


class LocalServer(Server):
    """Neo4j Community from its Maven artifacts, as a child process."""

    def __init__(self, version, home, flags):
        super().__init__(version)
        self.home, self.process = home, None
        self._java = [
            _find_java(*VERSIONS[version]),
            *flags,
            *_OPENS,
            "-cp",
            os.pathsep.join([f"{home}/plugins/*", f"{download(version)}/*"]),
        ]
        (home / "conf").mkdir()
        self._configure({})
        self.admin("dbms", "set-initial-password", self.auth[1])

    def _configure(self, extra):
        settings = _settings(self.version) | extra
        settings |= {
            "server.bolt.listen_address": f"127.0.0.1:{self.port}",
            "server.bolt.advertised_address": f"127.0.0.1:{self.port}",
        }
        settings |= {
            "server.http.enabled": "false",
            "server.memory.pagecache.size": "1g",
            "db.tx_log.preallocate": "false",
        }
        (self.home / "conf" / "neo4j.conf").write_text(
            "".join(f"{name}={value}\n" for name, value in settings.items())
        )

    def admin(self, *arguments):
        environment = os.environ | {
            "NEO4J_HOME": str(self.home),
            "NEO4J_CONF": str(self.home / "conf"),
        }
        subprocess.run(
            [*self._java, "org.neo4j.cli.AdminTool", *arguments],
            env=environment,
            check=True,
            capture_output=True,
        )

    def start(self, settings=None):
        self.settings = settings or {}
        self._configure(self.settings)
        main = "CommunityEntryPoint" if self.version.startswith("5.") else "Neo4jCommunity"
        command = [
            *self._java,
            f"org.neo4j.server.{main}",
            f"--home-dir={self.home}",
            f"--config-dir={self.home / 'conf'}",
        ]
        with (self.home / "console.log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.home)
        self._await(lambda: self.process.poll() is None)

    def stop(self, kill=False):
        if self.driver:
            self.driver.close()
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait()


def _find_java(oldest, newest):
    homes = [Path(os.environ["JAVA_HOME"])] if "JAVA_HOME" in os.environ else []
    homes += [
        *sorted(Path("/usr/lib/jvm").glob("*")),
        *Path("/Library/Java/JavaVirtualMachines").glob("*/Contents/Home"),
    ]
    for java in filter(
        None, [shutil.which("java"), *(shutil.which(home / "bin" / "java") for home in homes)]
    ):
        banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        if (major := re.search(r'version "(\d+)', banner)) and oldest <= int(major[1]) <= newest:
            return java
    raise UnavailableError(f"no Java {oldest} to {newest} was found; set JAVA_HOME")


def download(version):
    return fetch(version, [f"org.neo4j:neo4j:{version}"])


def fetch(name, artifacts):
    """A folder with some Maven artifacts and all that they need."""
    jars = _DOWNLOADS / name
    if not jars.is_dir():
        if not shutil.which("mvn"):
            raise UnavailableError("Maven is not installed")
        _DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_DOWNLOADS) as folder:
            listed = "".join(_DEPENDENCY.format(*each.split(":")) for each in artifacts)
            (Path(folder) / "pom.xml").write_text(_POM.format(listed))
            goal = [
                "dependency:copy-dependencies",
                "-DincludeScope=runtime",
                "-DoutputDirectory=jars",
            ]
            subprocess.run(["mvn", "--quiet", "--batch-mode", *goal], cwd=folder, check=True)
            with suppress(OSError):  # Another test process was faster.
                (Path(folder) / "jars").rename(jars)
    return jars


@contextmanager
def local_server(
    version,
    flags=("-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
    prepare=lambda server: None,
):
    """The default flags suit short runs: the server starts in half the time.

    `prepare` may fill the server's home, and give settings.
    """
    with tempfile.TemporaryDirectory() as home:
        server = LocalServer(version, Path(home), flags)
        try:
            server.start(prepare(server))
            yield server
        finally:
            server.stop(kill=True)


@contextmanager
def _container(version):
    from testcontainers.core.config import testcontainers_config
    from testcontainers.core.container import DockerContainer

    testcontainers_config.ryuk_disabled = True  # Its helper would listen on every interface.
    server = Server(version)
    container = DockerContainer(f"neo4j:{version}").with_env("NEO4J_AUTH", "/".join(server.auth))
    container.ports = {"7687/tcp": ("127.0.0.1", server.port)}
    for name, value in _settings(version).items():
        container.with_env("NEO4J_" + name.replace("_", "__").replace(".", "_"), value)
    with container:
        server._await()
        with server.driver:
            yield server


def any_server(version):
    """In a container where a Docker engine runs, and otherwise from Maven."""
    docker = (
        shutil.which("docker")
        and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    )
    return _container(version) if docker else local_server(version)
