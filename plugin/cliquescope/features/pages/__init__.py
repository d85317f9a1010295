"""The templates and styles that the report and the review page share."""

import os
import re

import jinja2
from markupsafe import Markup, escape

from cliquescope.outliers.wording import plural


def with_code(text: str) -> Markup:
    """Escape a sentence, and set off the values that it quotes.

    >>> print(with_code("`<b>` is rare"))
    <code>&lt;b&gt;</code> is rare
    """
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(text)))


def set_up(environment: jinja2.Environment, package: str) -> jinja2.Environment:
    """Give an environment a package's templates and the shared ones. It escapes every value."""
    environment.loader = jinja2.ChoiceLoader(
        [jinja2.PackageLoader(package), jinja2.PackageLoader(__name__)]
    )
    environment.autoescape, environment.trim_blocks = True, True
    environment.undefined = jinja2.StrictUndefined
    environment.filters |= {
        "grouped": "{:,}".format,
        "percent": "{:.2%}".format,
        "file_name": os.path.basename,
        "plural": plural,
        "with_code": with_code,
        "class_name": lambda value: type(value).__name__,
    }
    return environment
