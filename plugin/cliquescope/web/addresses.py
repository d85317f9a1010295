"""Reads filters and pages from an address, and writes addresses that keep them."""

from typing import Any, NamedTuple

from flask import request, url_for

from cliquescope.features.review.changes import Record
from cliquescope.features.review.worklist import Filter
from cliquescope.web.jobs import Job

PAGE_SIZE = 25
_FILTERS = ("status", "kind", "label", "type", "search", "new")


def filter_for_causes() -> Filter:
    given = {name: request.args.get(name, "") for name in _FILTERS}
    only_new, status = bool(given.pop("new")), given.pop("status") or "undecided"
    return Filter(status="" if status == "all" else status, only_new=only_new, **given)


def filter_within(cause: str) -> Filter:
    """Give the filter for one cause. Its findings stay listed while they are being decided."""
    filter = filter_for_causes()._replace(cause=cause)
    return filter._replace(status="") if filter.status == "undecided" else filter


def filtered(endpoint: str, **values: Any) -> str:
    """Write a view's address with this request's filters, unless `values` give others."""
    filters: dict[str, Any] = {name: request.args.get(name) or None for name in _FILTERS}
    return url_for(endpoint, **(filters | values))


def here(**values: Any) -> str:
    """Write this page's address with some other values, and without its notice."""
    own: dict[str, Any] = request.args.to_dict() | (request.view_args or {}) | {"done": None}
    # Flask takes a name that starts with an underscore for an option.
    plain = {name: value for name, value in own.items() if name.isalpha() and name != "endpoint"}
    return url_for(str(request.endpoint), **(plain | values))


def node(record: Record, links: str | None = None) -> str:
    return url_for("views.node", of=record.table, key=record.keys[0], links=links)


def progress(job: Job) -> str:
    return url_for("views.progress", job=job.id)


class Page(NamedTuple):
    number: int
    total: int
    """The rows of all pages."""

    @classmethod
    def asked_for(cls, total: int, row: int | None = None) -> Page:
        """Give the page that has a row, or else the one that the address names."""
        number = request.args.get("page", 1, int) if row is None else row // PAGE_SIZE + 1
        return cls(max(1, min(number, cls(1, total).last)), total)

    @property
    def last(self) -> int:
        return max(1, -(-self.total // PAGE_SIZE))

    @property
    def rows(self) -> slice:
        return slice((self.number - 1) * PAGE_SIZE, min(self.number * PAGE_SIZE, self.total))
