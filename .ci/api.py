"""Checks that the Rust API only grows, by the pages that `cargo doc` has made of it.

    python .ci/api.py DOC_FOLDER [--update]

Each line of the listing is something that a program may rely on. What a program could
match or implement in full stands on one line, so that adding to it is a change too.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from bs4 import BeautifulSoup, Tag

LISTING = Path(__file__).parent.parent / "tests/surface/rust.txt"
PRELUDE = "tablecast::prelude"

# These are promised only as far as the others re-export them or name them in an alias.
INTERNAL = {"tablecast_engine", "tablecast_server", "tablecast_sql"}
ALIASED = {"struct.SqlSource.html", "struct.SqlDestination.html"}

METHODS = "#implementations-list h4.code-header, .methods h4.code-header"
REQUIRED = "[id^=required-] + .methods h4.code-header > a:first-of-type"
FIELDS = "span.structfield > code, .sub-variant-field code"
VARIANTS = "section.variant > h3.code-header"
TRAITS = "#trait-implementations-list h3.code-header"
AUTO_TRAITS = "#synthetic-implementations-list h3.code-header"


def text(tag: Tag) -> str:
    """A declaration on one line, without the names of its parameters."""
    line = " ".join(tag.get_text().replace("ⓘ", "").split())
    line = re.sub(r",? ?\)", ")", line.replace("( ", "("))
    line = re.sub(r" ?where ", " where ", line).removesuffix(",")
    return re.sub(r"(?<=[( ])[a-z_]\w*: ", "", line) if "fn " in line else line


def texts(page: Tag, selector: str) -> list[str]:
    return [text(tag) for tag in page.select(selector)]


def promises(page: Tag, kind: str) -> Iterator[str]:
    """What one item's page says of it."""
    declared = text(page.select("pre.item-decl")[0])
    is_open = (
        declared.startswith("#[non_exhaustive]") or "/* private fields */" in declared
    )
    if kind == "trait":
        yield declared.partition(" {")[0]
        required = page.select(REQUIRED)
        yield "requires " + ", ".join(sorted(it.get_text() for it in required))
    elif kind in ("struct", "enum") and is_open:
        yield from texts(page, f"{FIELDS}, {VARIANTS}")
    else:
        yield declared
    yield from texts(page, METHODS)
    yield from (it for it in texts(page, TRAITS) if "StructuralPartialEq" not in it)
    for line in texts(page, AUTO_TRAITS):
        if re.search(r"(?<!!)\b(Send|Sync) for", line):
            yield line


def listed(docs: Path, crate: str) -> Iterator[str]:
    for path in (docs / crate).rglob("*.html"):
        if crate in INTERNAL and path.name not in ALIASED:
            continue
        module = "::".join(path.parent.relative_to(docs).parts)
        kind, _, name = path.stem.partition(".")
        if module.startswith(PRELUDE) and name:
            # Its items are listed where they are defined, and many are DataFusion's.
            if module == PRELUDE and len(list(docs.glob(f"*/**/{path.name}"))) > 1:
                yield f"{module}::{name}"
            continue
        if kind == "all" or module.startswith(f"{PRELUDE}::"):
            continue
        page = BeautifulSoup(path.read_text(), "html.parser")
        if page.title and page.title.get_text() == "Redirection":
            continue
        if kind == "index":
            for line in texts(page, ".reexports code"):
                yield f"{module}::{re.split('::| ', line.removesuffix(';'))[-1]}"
            continue
        yield f"{module}::{name}"
        in_core = docs / "tablecast_core" / path.relative_to(docs / crate)
        if not (crate == "tablecast" and in_core.exists()):
            yield from (f"{module}::{name}: {it}" for it in promises(page, kind))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", type=Path, help="the folder `doc` of cargo's target")
    parser.add_argument("--update", action="store_true", help="add what is new")
    arguments = parser.parse_args()
    crates = [folder.name for folder in arguments.docs.glob("tablecast*")]
    found = {line for crate in crates for line in listed(arguments.docs, crate)}
    before = set(LISTING.read_text().splitlines())
    if gone := sorted(before - found):
        sys.exit("\n".join(["a release has these, so they must stay:", *gone]))
    if arguments.update:
        LISTING.write_text("".join(f"{line}\n" for line in sorted(found)))
    elif new := sorted(found - before):
        sys.exit("\n".join(["add these to the listing with --update:", *new]))


if __name__ == "__main__":
    main()
