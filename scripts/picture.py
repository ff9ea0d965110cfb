"""Draw a Markdown comment as a picture, roughly as a forge shows it.

The README's picture is the comment that the demo ends with:

  .venv/bin/python scripts/demo.py c.md && .venv/bin/python scripts/picture.py c.md docs/comment.png
  pngquant --force --ext .png 64 docs/comment.png

Needs the dev extra, chromium and chromedriver on PATH, and an emoji font.
"""

import argparse
import re
import sys
from pathlib import Path
from urllib.parse import quote

import cmarkgfm
from cmarkgfm.cmark import Options

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browser import chromium

STYLE = """
body { margin: 0; font: 14px/1.5 Inter, system-ui, sans-serif; color: #1f2328; }
main { width: 800px; padding: 2px 16px; border: 1px solid #d1d9e0; border-radius: 6px; }
h4 { margin: 20px 0 10px; }
li + li, details { margin: 6px 0; }
code { padding: 2px 5px; border-radius: 5px; background: #eff1f3; font: 12px monospace; }
pre { margin: 8px 0; padding: 10px; border-radius: 6px; background: #f6f8fa; overflow: auto; }
pre code { padding: 0; background: none; }
[data-sign="-"] { color: #82071e; background: #ffebe9; }
[data-sign="+"] { color: #116329; background: #dafbe1; }
[data-sign="!"] { color: #953800; background: #ffd8b5; }
blockquote { margin: 0; padding: 0 14px; border-left: 4px solid #d1d9e0; color: #59636e; }
table { border-collapse: collapse; }
th, td { padding: 5px 13px; border: 1px solid #d1d9e0; }
tr:nth-child(even) { background: #f6f8fa; }
"""


def draw(markdown: str) -> bytes:
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE)
    html = re.sub(r'(?s)(?<=<pre lang="diff"><code>).*?(?=</code>)', _colored, html)
    page = f"<!doctype html><style>{STYLE}</style><main>{html}</main>"
    with chromium() as driver:
        driver.get(f"data:text/html;charset=utf-8,{quote(page)}")
        comment = driver.find_element("tag name", "main")
        driver.set_window_size(900, comment.size["height"] + 200)
        return comment.screenshot_as_png


def _colored(diff: re.Match[str]) -> str:
    return re.sub(r"(?m)^([-+!]).*", r'<span data-sign="\1">\g<0></span>', diff[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("markdown", type=argparse.FileType(encoding="utf-8"), help="a file, or -")
    parser.add_argument("picture", type=Path, help="the PNG to write")
    arguments = parser.parse_args()
    arguments.picture.write_bytes(draw(arguments.markdown.read()))


if __name__ == "__main__":
    main()
