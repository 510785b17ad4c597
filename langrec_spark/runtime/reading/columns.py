"""Which column is which: by flag, then by its usual names."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import NO_COLUMN


def _ids(words: str) -> str:
    return " ".join(f"{word}id {word}" for word in words.split())


# Per role, groups of names from the surest to the least sure. Two columns from the best group present are ambiguous.
_USER = ["userid", "user uid", _ids("customer visitor member reviewer") + " username", _ids("client account profile")]
_SESSION = ["sessionid", "session sid usersession", _ids("visit sequence basket cart"), "orderid transactionid"]
_ITEM = [
    "itemid",
    "item iid",
    "movieid productid bookid songid trackid videoid articleid gameid animeid recipeid businessid contentid asin isbn",
    "sku stockcode movie product book song track video article game",
    _ids("artist page"),
]
_USUAL = {
    "user_id": _USER,
    "session_id": _SESSION,
    "item_id": _ITEM,
    "rating": [
        "rating ratings",
        "weight bookrating stars overall",
        "score",
        "count plays playcount listencount clicks views quantity qty",
    ],
    "timestamp": [
        "timestamp",
        "ts eventtime eventtimestamp datetime unixtime unixreviewtime timestampms epoch",
        "time",
        "createdat ratedat viewedat occurredat",
        "date eventdate invoicedate orderdate",
        "dt ds",
    ],
    "position": ["position pos", "step seq timeframe"],
    "event": ["eventtype", "event eventname action behavior behaviour behaviortype interaction", "type"],
    "title": ["title", "name itemname productname movietitle booktitle", "label description"],
    "category": ["category categories", "genre genres categoryid categoryname", "department group type"],
    "item_a": ["itema item1 a"],
    "item_b": ["itemb item2 b"],
    "item_c": ["itemc item3 c"],
    "target_id": ["targetid target"],
    "count": ["count", "frequency freq support sessions n"],
    "score": ["score", "prediction rating"],
}
_FLAGS = {"timestamp": "time", "user_id": "user", "session_id": "session", "item_id": "item"}


def plain(name: str) -> str:
    """`User ID`, `user_id`, `userId` and `user_id:token` are one name."""
    return re.sub(r":(token|float)$|[\W_]", "", name.casefold())


def usual_names(role: str) -> list[list[str]]:
    return [group.split() for group in _USUAL.get(role, [plain(role)])]


def role_word(role: str) -> str:
    return _FLAGS.get(role, role)


def flag_of(role: str) -> str:
    return f"--{role_word(role)}-column"


@dataclass(frozen=True)
class Wanted:
    """The columns to look for. `named` holds the user's choices, and `stand_ins` the names to try last."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    named: Mapping[str, str | None] = field(default_factory=dict)
    stand_ins: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)

    @property
    def roles(self) -> list[str]:
        return [role for role in self.required + self.optional if self.named.get(role) != NO_COLUMN]

    def groups(self, role: str) -> list[Sequence[str]]:
        return [*usual_names(role), *self.stand_ins.get(role, ())]

    def recognised(self, names: Sequence[str]) -> set[str]:
        """The roles that a row would name if it were the header."""
        present = {plain(name) for name in names} - {""}

        def spellings(role: str) -> set[str]:
            chosen = self.named.get(role) or ""
            return {name for group in self.groups(role) for name in group} | {"" if chosen.isdigit() else plain(chosen)}

        return {role for role in self.roles if present & spellings(role)}

    def find(self, names: Sequence[str], where: str) -> dict[str, int]:
        """The index of each role that a flag or a usual name gives."""
        found = {role: _chosen(role, name, names, where) for role in self.roles if (name := self.named.get(role))}
        if len(set(found.values())) < len(found):
            raise InputError(f"One column of {where} was named for two purposes: {self.described(found, names)}.")
        for role in self.roles:
            for group in self.groups(role):
                hits = [at for at, name in enumerate(names) if plain(name) in group and at not in found.values()]
                if role in found or not hits:
                    continue
                if len(hits) > 1:
                    raise InputError(
                        f"{where} has several columns that could be the {role_word(role)}: "
                        f"{listed([names[at] for at in hits])}. {self._remedy(role)}"
                    )
                found[role] = hits[0]
        return found

    def check(self, found: Collection[str], names: Sequence[str], where: str) -> None:
        if missing := [role for role in self.required if role not in found]:
            raise InputError(
                f"{where} has no {' and no '.join(map(role_word, missing))} column; it has {listed(names)}. "
                + " ".join(map(self._remedy, missing))
            )

    def described(self, found: Mapping[str, int], names: Sequence[str]) -> str:
        return ", ".join(f"{role_word(role)} = {names[found[role]]}" for role in self.roles if role in found)

    def _remedy(self, role: str) -> str:
        return f"Choose one with {flag_of(role)}." if role in self.named else f"Name one column {role}."


def numbered_names(width: int) -> list[str]:
    """The names of the columns of a file without a header."""
    return [f"column {at + 1}" for at in range(width)]


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:20]) + (", …" if len(names) > 20 else "") or "no columns"


def _chosen(role: str, name: str, names: Sequence[str], where: str) -> int:
    for spelled in (str, plain):
        hits = [at for at, other in enumerate(names) if spelled(other) == spelled(name)]
        if len(hits) == 1:
            return hits[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise InputError(
        f"{where} has no single column {name!r} to take the {role_word(role)} from; it has {listed(names)}."
    )


def side_columns(required: Sequence[str], optional: Sequence[str], named: Mapping[str, str | None]) -> Wanted:
    """In a table about one kind of thing, `id` is that thing. Users and sessions stand in for each other."""
    stand_ins = {"user_id": usual_names("session_id"), "session_id": usual_names("user_id")}
    if sum(role not in ("title", "category") for role in required) == 1:
        stand_ins[required[0]] = [["id"], *stand_ins.get(required[0], [])]
    return Wanted(tuple(required), tuple(optional), named, stand_ins)
