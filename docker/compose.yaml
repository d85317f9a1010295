name: cliquescope

services:
  neo4j:
    build:
      context: ..
      dockerfile: docker/neo4j.Dockerfile
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to a password of 8 or more characters}"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    volumes:
      - graph:/data
    healthcheck:
      test: ["CMD", "wget", "--quiet", "--spider", "http://127.0.0.1:7474"]
      interval: 5s
      retries: 30

  cliquescope:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    profiles: [client]  # Only `run` starts it.
    environment:
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: "${NEO4J_PASSWORD:?}"
    volumes:
      - "${CLIQUESCOPE_DATA:-../loaders}:/data:ro"
      - cache:/home/analyst/.cache
    depends_on:
      neo4j:
        condition: service_healthy

volumes:
  graph:
  cache:
