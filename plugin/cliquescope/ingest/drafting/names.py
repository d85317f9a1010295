"""What the names of files and columns say, and the labels and types that are made of them."""

import re
from functools import lru_cache

from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, squash

_ID_WORDS = {"id", "key", "code", "no", "nr", "number", "pk", "fk", "uuid", "guid", "ref"}
_VAGUE = {"", "name", "title", "label", "type", "index", "row", "column", "url", "date", "value"}
_SUPERIORS = {"parent", "manager", "supervisor", "boss", "reportto"}
_FILLERS = {"data", "dataset", "table", "tbl", "dim", "fact", "export", "name"}
_NOT_PLURAL = r"(ss|us|is|news|series|species)$"
_ENDS_IN_IE = r"(?i)(mov|cook|calor|rook|^t|^p)ies$"


def words(name: str) -> list[str]:
    """Split a name into its words, in lower case and without digits.

    >>> words("homeTeamID"), words("actor_2_name"), words("HTTPStatus")
    (['home', 'team', 'id'], ['actor', 'name'], ['http', 'status'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def singular(word: str) -> str:
    """Give the singular of an English noun.

    >>> [singular(word) for word in ("companies", "movies", "addresses", "status", "people")]
    ['company', 'movie', 'address', 'status', 'person']
    """
    if word == "people":
        return "person"
    if re.search(_NOT_PLURAL, word) or len(word) < 3:
        return word
    if word.endswith("ies") and not re.search(_ENDS_IN_IE, word):
        return word.removesuffix("ies") + "y"
    return re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|s$", "", word)


@lru_cache(10_000)
def _telling(name: str) -> list[str]:
    """List the words of a column's name that say what it identifies."""
    found = words(name)
    if len(found) > 1 and len(found[0]) == 1:  # The initial of its table, as in `o_custkey`.
        found = found[1:]
    found = [word for word in found if word not in _ID_WORDS]
    if found and _has_joined_id(found[-1]):
        found[-1] = re.sub(r"(id|key|code)$", "", found[-1])
    return found


def _has_joined_id(word: str) -> bool:
    """Say whether a word ends in `id` or the like with no break, as `userid` but not `valid`."""
    is_plain_word = re.search(
        r"(val|pa|sol|liqu|flu|hum|rap|hybr|vo|ac|gr)id$|(mon|tur|hoc)key$", word
    )
    return bool(re.search(r"\w{3}(id|key|code)$", word)) and not is_plain_word


@lru_cache(10_000)
def stem(name: str) -> str:
    """Reduce a column's name to what it identifies.

    >>> stem("teamID"), stem("team.key"), stem("teamid"), stem("id")
    ('team', 'team', 'team', '')
    """
    return "".join(map(singular, _telling(name)))


@lru_cache(10_000)
def is_id_name(name: str) -> bool:
    found = words(name)
    return bool(found) and (found[-1] in _ID_WORDS or found[0] == "id" or _has_joined_id(found[-1]))


def is_end_name(name: str) -> bool:
    """Say whether a name is a usual one for the source or the target of a link."""
    return squash(name) in {*SOURCE_NAMES, *TARGET_NAMES}


def names_a_superior(name: str) -> bool:
    """Say whether a name is a usual one for another row of the same table."""
    return stem(name) in _SUPERIORS


def same_thing(first: str, second: str) -> bool:
    """Say whether two columns' names agree on what they identify, and say more than `id`."""
    return stem(first) == stem(second) and stem(first) not in _VAGUE


def ends_in(column: str, noun: str) -> bool:
    """Say whether a column's name ends in a noun, apart from words such as `id` and `name`.

    >>> ends_in("home_team_id", "team"), ends_in("team_size", "team"), ends_in("steam", "team")
    (True, False, False)
    """
    found = [singular(word) for word in _telling(column) if word != "name"]
    return noun not in _VAGUE and any("".join(found[at:]) == noun for at in range(len(found)))


def abbreviates(column: str, noun: str) -> bool:
    """Say whether an id's name is short for a noun, as `dept_id` is for a department."""
    short, letters = stem(column), iter(noun)
    is_start = len(short) >= 3 and noun.startswith(short[:3])
    return is_id_name(column) and is_start and all(letter in letters for letter in short)


def label_of(name: str) -> str:
    """Make a label in the singular from a file's or a column's name.

    >>> label_of("companies"), label_of("actor_2_name"), label_of("tag_0_0")
    ('Company', 'Actor', 'Tag')
    """
    found = [word for word in words(name) if word not in _ID_WORDS | _FILLERS]
    *others, last = found or words(name) or ["item"]
    return "".join(word.capitalize() for word in (*others, singular(last)))


def role_of(column: str) -> str:
    """Name what a foreign key's node is to its row, as `NATION` for `c_nationkey`."""
    return "_".join(_telling(column)).upper() or type_of(column)


def type_of(name: str, ends: tuple[str, str] = ("", "")) -> str:
    """Make a relationship type from a name, without the labels of its ends.

    >>> type_of("person_worksAt_company_0", ("Person", "Company")), type_of("franchID")
    ('WORKS_AT', 'FRANCH')
    """
    found = [word for word in words(name) if word not in _ID_WORDS] or words(name) or ["link"]
    source, target = map(squash, ends)
    if len(found) > 2 and (singular(found[0]), singular(found[-1])) == (source, target):
        found = found[1:-1]
    return "_".join(found).upper()
