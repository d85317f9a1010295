"""Helpers for the tests of file formats."""

from collections import Counter

import openpyxl

from tests.support import rows


def sizes(db):
    described = db.info()
    types = Counter()
    for each in described["relationships"]:
        types[each["type"]] += each["count"]
    return {each["label"]: each["count"] for each in described["labels"]}, dict(types)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(path)
    return path


def guesses(report):
    return [(each.column, each.kind, each.count, each.value) for each in report.guesses]


def links(db, *properties):
    returned = ", ".join(["a.id", "b.id", *(f"r.{name}" for name in properties)])
    return sorted(rows(db, f"MATCH (a)-[r]->(b) RETURN {returned}"))
