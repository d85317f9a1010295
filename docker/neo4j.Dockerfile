ARG NEO4J_VERSION=5.26
FROM neo4j:${NEO4J_VERSION} AS server

# Neo4j's images may have neither a JDK nor a recent Python, so both come from this stage.
FROM eclipse-temurin:25-jdk AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv \
    && python3 -m venv /tools && /tools/bin/pip install --no-cache-dir uv
COPY pyproject.toml README.md LICENSE /src/
COPY plugin /src/plugin
ENV UV_PYTHON_INSTALL_DIR=/opt/cliquescope/python
RUN /tools/bin/uv venv --managed-python --python 3.14 /opt/cliquescope/venv \
    && /tools/bin/uv pip install --compile-bytecode --python /opt/cliquescope/venv /src
COPY --from=server /var/lib/neo4j/lib /neo4j/lib
RUN mkdir /neo4j/plugins && /opt/cliquescope/venv/bin/cliquescope plugin install /neo4j

FROM server
COPY --from=build /opt/cliquescope /opt/cliquescope
COPY --from=build --chown=neo4j:neo4j /neo4j/plugins/ /var/lib/neo4j/plugins/
ENV NUMBA_CACHE_DIR=/data/cliquescope-kernels
