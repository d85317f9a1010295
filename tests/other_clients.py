"""What users do to a store behind our back, with SQL or Cypher. Nodes have the key `id`."""

import json
import shutil
import sqlite3
from contextlib import closing

import cliquescope


class SqlClient:
    def __init__(self, path):
        self.path = path

    def connect(self, **options):
        return cliquescope.connect(self.path, **options)

    def run(self, statement, *parameters):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(statement, parameters).fetchall()

    def clear(self):
        for each in self.path.parent.glob(f"{self.path.name}*"):
            shutil.rmtree(each) if each.is_dir() else each.unlink()

    def _has_column(self, label, name):
        return bool(self.run("SELECT 1 FROM pragma_table_info(?) WHERE name = ?", label, name))

    def values(self, name):
        """The property's value by key, where it has one."""
        labels = self.run("SELECT name FROM cliquescope_tables WHERE label IS NOT NULL")
        return {
            key: value
            for (label,) in labels
            if self._has_column(label, name)
            for key, value in self.run(f"SELECT id, {name} FROM {label} WHERE {name} IS NOT NULL")
        }

    def set(self, label, key, name, value):
        if not self._has_column(label, name):
            self.run(f"ALTER TABLE {label} ADD COLUMN {name}")
        self.run(f"UPDATE {label} SET {name} = ? WHERE id = ?", value, key)

    def create(self, label, key):
        self.run(f"INSERT INTO {label} (id) VALUES (?)", key)

    def delete(self, label, key):
        for table, *ends in self.run("SELECT name, source, target FROM cliquescope_tables"):
            for column, end in zip(("source", "target"), ends, strict=True):
                if end == label:
                    self.run(f"DELETE FROM {table} WHERE {column} = ?", key)
        self.run(f"DELETE FROM {label} WHERE id = ?", key)

    def tag(self, label, key, further):
        """False if the table has no column for further labels."""
        if not self._has_column(label, "_labels"):
            return False
        ((listed,),) = self.run(f"SELECT _labels FROM {label} WHERE id = ?", key)
        labels = json.dumps(sorted({*json.loads(listed or "[]"), further}))
        self.run(f"UPDATE {label} SET _labels = ? WHERE id = ?", labels, key)
        return True


class CypherClient:
    def __init__(self, server):
        self.server, self.run, self.clear = server, server.run, server.clear

    def connect(self, **options):
        return cliquescope.connect(self.server.uri, auth=self.server.auth, **options)

    def values(self, name):
        found = f"MATCH (n:!_Cliquescope) WHERE n.{name} IS NOT NULL RETURN n.id, n.{name}"
        return dict(self.run(found))

    def set(self, label, key, name, value):
        self.run(f"MATCH (n:{label} {{id: $key}}) SET n.{name} = $value", key=key, value=value)

    def create(self, label, key):
        self.run(f"CREATE (:{label} {{id: $key}})", key=key)

    def delete(self, label, key):
        self.run(f"MATCH (n:{label} {{id: $key}}) DETACH DELETE n", key=key)

    def tag(self, label, key, further):
        self.run(f"MATCH (n:{label} {{id: $key}}) SET n:{further}", key=key)
        return True
