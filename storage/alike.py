"""Finding pages that have the same content."""

import json
from collections.abc import Collection, Iterator

from storage.database import Database


def any_with_digest(db: Database, paths: Collection[str], digest: int, walk: int) -> bool:
    row = db.execute(
        """SELECT 1 FROM json_each(?) j CROSS JOIN urls u ON u.path = j.value CROSS JOIN pages p ON p.id = u.id
        WHERE p.digest = ? AND p.walk = ?""",
        (json.dumps(list(paths)), digest, walk),
    ).fetchone()
    return bool(row)


def same_content(db: Database) -> Iterator[list[int]]:
    """The ids of pages that share their main text, largest group first."""
    rows = db.execute(
        """SELECT json_group_array(id) FROM pages WHERE outcome = 'page' AND fingerprint != 0
        GROUP BY fingerprint HAVING count(*) > 1 ORDER BY count(*) DESC"""
    )
    return (json.loads(ids) for (ids,) in rows)


def by_likeness(db: Database) -> Iterator[list[int]]:
    """The ids of pages that share their likeness."""
    rows = db.execute(
        """SELECT json_group_array(id) FROM pages WHERE outcome = 'page' AND likeness NOT NULL
        GROUP BY likeness HAVING count(*) > 1"""
    )
    return (json.loads(ids) for (ids,) in rows)


def listable_alike_or_not_found(db: Database, walk: int) -> Iterator[list[int]]:
    """The ids of listable pages by likeness, if several share it or they say that they are not found. Largest first."""
    rows = db.execute(
        """SELECT json_group_array(id) FROM pages p CROSS JOIN urls u USING (id)
        WHERE u.walk = ? AND u.state IN ('listable', 'failed') AND p.outcome = 'page' AND p.likeness NOT NULL
        GROUP BY p.likeness HAVING count(*) > 1 OR max(instr(p.facts, '"says_not_found":true'))
        ORDER BY count(*) DESC""",
        (walk,),
    )
    return (json.loads(ids) for (ids,) in rows)


def has_other_content(db: Database, path_start: str, than_id: int) -> bool:
    """Whether any page whose path starts so looks different."""
    row = db.execute(
        """SELECT 1 FROM urls u CROSS JOIN pages p USING (id)
        WHERE u.path BETWEEN :start AND :start || char(127) AND p.outcome = 'page'
            AND p.likeness != (SELECT likeness FROM pages WHERE id = :id)""",
        {"start": path_start, "id": than_id},
    ).fetchone()
    return bool(row)
