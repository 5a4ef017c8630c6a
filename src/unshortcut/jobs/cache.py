"""`cache`: what the cache holds, and emptying it."""

from typing import Any

from rich.filesize import decimal

from unshortcut.runs.cache import entries, limit, root


def cache(*, clear: bool) -> dict[str, Any]:
    freed = sum(entry.size for entry in entries() if clear and entry.drop())
    by_kind: dict[str, list[int]] = {}
    for entry in entries():
        by_kind.setdefault(entry.path.parent.name, []).append(entry.size)
    return {
        "kind": "cache",
        "path": str(root()),
        "bytes": sum(map(sum, by_kind.values())),
        "limit_bytes": int(limit()),
        "freed_bytes": freed,
        "kinds": {kind: {"entries": len(sizes), "bytes": sum(sizes)} for kind, sizes in sorted(by_kind.items())},
    }


def in_words(held: dict[str, Any]) -> str:
    lines = [f"Freed {decimal(held['freed_bytes'])}."] if held["freed_bytes"] else []
    lines.append(f"{held['path']} holds {decimal(held['bytes'])}, of at most {decimal(held['limit_bytes'])}.")
    lines += [f"  {kind:<10}{decimal(own['bytes']):>10} in {own['entries']:,}" for kind, own in held["kinds"].items()]
    return "\n".join([*lines, "UNSHORTCUT_CACHE moves it, UNSHORTCUT_CACHE_GB sets its limit, and --clear empties it."])
