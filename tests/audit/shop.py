"""A shop's raw files, with a few faults at known places."""

import csv
import random
from pathlib import Path

TOWNS = {"Aberdeen": "north", "Brighton": "south", "Norwich": "east", "Plymouth": "west"}
GOODS = ["lamp", "chair", "table", "shelf", "mirror", "carpet", "kettle", "clock"]


def tables(faulty=True):
    """Give each file's rows. The row at index n is on line n + 2."""
    rng, towns = random.Random(0), list(TOWNS)
    customers = [
        {
            "customer_id": f"c{at:03}",
            "town": towns[at % 4],
            "region": TOWNS[towns[at % 4]],
            "age": rng.randrange(18, 80),
        }
        for at in range(200)
    ]
    products = [{"product_id": name, "weight": 2 + at} for at, name in enumerate(GOODS)]
    sales = []
    for at in range(900):
        price, count = rng.randrange(5, 90), rng.randrange(2, 9)
        sales.append(
            {
                "customer_id": f"c{at % 200:03}",
                "product_id": rng.choice(GOODS),
                "price": price,
                "count": count,
                "total": price * count,
            }
        )
    if faulty:
        customers[8]["town"] = "Abredeen"
        customers[13]["age"] = 4100
        sales[30]["total"] += 700
        sales[50]["product_id"] = "Mirror"
        sales[60]["product_id"] = "piano"
    return {"customers": customers, "products": products, "sales": sales}


def write(folder, content):
    Path(folder).mkdir(exist_ok=True)
    for name, rows in content.items():
        with Path(folder, f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    return sorted(Path(folder).glob("*.csv"))


class Steward:
    """Delivers the shop's files to a database, and looks findings up by their places."""

    def __init__(self, db, folder):
        self.db, self.folder, self.tables = db, folder, tables()

    def deliver(self, name="files"):
        files = write(self.folder / name, self.tables)
        return self.db.load_delivery(files, self.folder / "shop.toml")

    def audit(self, db=None, **options):
        found = (db or self.db).audit(**options).findings
        return {(Path(row["file"] or "").stem, row["line"]): row for row in found}

    def statuses(self, db=None):
        return {row["value"]: row["status"] for row in (db or self.db).audit().findings}

    def ids(self):
        return {row["value"]: row["finding"] for row in self.db.audit().findings}
