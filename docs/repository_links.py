"""A MkDocs hook: a link that leaves docs/ leads to a page that shows the file.

The manual is also read in the repository, where it links to examples/ and CHANGELOG.md directly.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")  # the path of a link, without its anchor
LANGUAGES = {".csl": "zig", ".py": "python"}

_sources: dict[str, Path] = {}  # the file behind each page


def on_files(files: Files, config: MkDocsConfig) -> Files:
    _sources.clear()
    _sources.update({page.src_uri: DOCS / page.src_uri for page in files.documentation_pages()})
    unread = list(_sources.values())
    while unread:
        source = unread.pop()
        for link in LINK.findall(_markdown(source)):
            target = (source.parent / link).resolve()
            if target.is_file() and not target.is_relative_to(DOCS):
                uri = _uri(target)
                if uri not in _sources:
                    _sources[uri] = target
                    unread.append(target)
                    text, unlisted = _markdown(target), InclusionLevel.NOT_IN_NAV
                    files.append(File.generated(config, uri, content=text, inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    source, folder = _sources[page.file.src_uri], Path(page.file.src_uri).parent

    def in_site(link: re.Match[str]) -> str:
        target = (source.parent / link[0]).resolve()
        # MkDocs reports a link that leads nowhere.
        return os.path.relpath(_uri(target), folder) if target.is_file() else link[0]

    return LINK.sub(in_site, markdown)


def _uri(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"repository/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md"


def _markdown(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return text
    return f"# {path.relative_to(ROOT)}\n\n````{LANGUAGES.get(path.suffix, '')}\n{text}````\n"
