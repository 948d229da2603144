"""One offline HTML file from a result's `to_dict()` form."""

import base64
import hashlib
import re
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tabletwin.report import wording
from tabletwin.report.audit_layout import audit_layout
from tabletwin.report.datasheet_layout import datasheet_layout
from tabletwin.report.rank_layout import rank_layout
from tabletwin.version import __version__
from tabletwin.wording import counted

_LIBRARIES = {"d3.min.js": "d3.LICENSE", "plot.umd.min.js": "plot.LICENSE"}
_SCRIPTS = ("drawing.js", "heatmaps.js", "charts.js", "figures.js", "search.js", "page.js")
_STYLES = ("theme.css", "page.css", "charts.css", "print.css")


def audit_page(data: dict[str, Any]) -> str:
    return _page("audit.html", audit_layout(_readable(data)))


def rank_page(data: dict[str, Any]) -> str:
    return _page("rank.html", rank_layout(_readable(data)))


def datasheet_page(data: dict[str, Any]) -> str:
    return _page("datasheet.html", datasheet_layout(_readable(data)))


def chart_page(chart: dict[str, Any]) -> str:
    chart = _readable(chart)
    titles = dict.fromkeys(("title", "running_head"), chart["title"])
    return _page("chart.html", titles | {"charts": {chart["anchor"]: chart}})


def notebook_view(page: str, height: int = 800) -> str:
    """Wrap a page in a frame that can reach nothing of the notebook around it."""
    return (
        '<iframe title="tabletwin report" sandbox="allow-scripts allow-downloads" '
        f'style="width: 100%; height: {height}px; border: 0" srcdoc="{escape(page)}"></iframe>'
    )


def _page(template: str, layout: dict[str, Any]) -> str:
    scripts = _scripts() if "charts" in layout else []
    style = "\n".join(_asset(f"assets/{name}") for name in _STYLES)
    page = _environment().get_template(template)
    return page.render(layout, scripts=scripts, policy=_policy(scripts), style=style)


def _scripts() -> list[str]:
    libraries = [
        f"/*\n{_asset(f'vendor/{licence}')}*/\n{_asset(f'vendor/{library}')}"
        for library, licence in _LIBRARIES.items()
    ]
    return [*libraries, *(_asset(f"assets/{name}") for name in _SCRIPTS)]


def _policy(scripts: list[str]) -> str:
    """Allow these scripts and no other, and no request to anywhere."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()) for script in scripts)
    hashes = " ".join(f"'sha256-{digest.decode()}'" for digest in digests) or "'none'"
    return (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _asset(name: str) -> str:
    return files("tabletwin.report").joinpath(name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tabletwin.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        number=wording.number,
        counted=counted,
        rounded=_rounded,
        css_text=_css_text,
        commands=_commands,
    )
    environment.globals.update(
        version=__version__,
        questions=wording.QUESTIONS,
        verdict_words=wording.VERDICTS,
        status_words=wording.STATUSES,
        action_of=wording.action_of,
        fitness=wording.FITNESS,
    )
    return environment


def _commands(text: str) -> str:
    """Escape a sentence, and set commands and options as code. Other backticks may be a name's."""
    pattern = r"`(tabletwin [a-z -]+)`|(?<![^ (])(--[a-z][a-z-]+)"
    return re.sub(pattern, r'<code class="command">\1\2</code>', escape(text))


def _css_text(text: str) -> str:
    """Escape every character, so that no name can end its string or the style sheet."""
    return "".join(f"\\{ord(character):06x}" for character in text)


def _readable(data: Any) -> Any:
    return _with_leaves(data, str, wording.visible)


def _rounded(data: Any) -> Any:
    """Drop the digits that no chart can show: they would be most of the file."""
    return _with_leaves(
        data, float, lambda value: value if abs(value) >= 1e4 else float(f"{value:.5g}")
    )


def _with_leaves(data: Any, kind: type, change: Any) -> Any:
    if isinstance(data, kind):
        return change(data)
    if isinstance(data, dict):
        return {
            _with_leaves(key, kind, change): _with_leaves(value, kind, change)
            for key, value in data.items()
        }
    if isinstance(data, list | tuple):
        return [_with_leaves(item, kind, change) for item in data]
    return data
