"""A hook for MkDocs. It adds the README and the source files that pages link to, which lie outside docs/.

The pages can then link to each other and to the code by relative paths, which also work in a clone.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
TOP_PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "CONTRIBUTING.md": "contributing.md",
}
RELATIVE_LINK = re.compile(r'(?:(?<=\]\()|(?<=<img src="))(?!\w+:)[^)"#\s]+')
CODE_BLOCK = re.compile(r"(^```.*?^```)", re.DOTALL | re.MULTILINE)


def place_in_site(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return TOP_PAGES.get(path) or f"source/{path.relative_to(ROOT).as_posix().removeprefix('.')}.md"


def source_page(path: Path) -> str:
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        return title + "".join(f"- `{each.name}`\n" for each in sorted(path.glob("[!_]*")))
    return f"{title}`````{path.suffix[1:]}\n{path.read_text(encoding='utf-8')}`````\n"


def with_site_links(page: Path, linked: set[Path]) -> str:
    def relink(link: re.Match) -> str:
        target = Path(os.path.normpath(page.parent / link[0]))
        if not target.exists():
            return link[0]  # for MkDocs to report
        linked.add(target)
        return place_in_site(target)

    parts = CODE_BLOCK.split(page.read_text(encoding="utf-8"))
    parts[::2] = [RELATIVE_LINK.sub(relink, prose) for prose in parts[::2]]
    return "".join(parts)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    linked: set[Path] = set()
    for file in files.documentation_pages():
        file.content_string = with_site_links(DOCS / file.src_uri, linked)
    for page, place in TOP_PAGES.items():
        files.append(File.generated(config, place, content=with_site_links(page, linked)))
    for path in linked - TOP_PAGES.keys():
        if not path.is_relative_to(DOCS):
            files.append(File.generated(config, place_in_site(path), content=source_page(path)))
    return files
