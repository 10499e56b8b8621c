"""Lines of Hebrew mixed with numbers, English, code and punctuation that come back from a PDF exactly as typed.

The lines in `pdfs.txt` are model-written. It needs `chromium`, `soffice` and the font DejaVu Sans.
"""

import shutil
import subprocess
import unicodedata
from contextlib import closing
from html import escape
from pathlib import Path

from benchmarks.results import Result
from codekeeper.media import Decoder


def run(scratch):
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    paragraphs = "".join(f'<p dir="rtl" style="font-family: DejaVu Sans">{escape(line)}</p>' for line in lines)
    source = scratch / "lines.html"
    # LibreOffice leaves a web page's first paragraph out of its PDF.
    source.write_text(
        f'<!doctype html><meta charset="utf-8"><body dir="rtl"><p>Lines</p>{paragraphs}', encoding="utf-8"
    )

    for producer, print_page in (("Chromium", _print_with_chromium), ("LibreOffice", _print_with_libreoffice)):
        target = scratch / producer / "lines.pdf"
        target.parent.mkdir()
        print_page(source, target)
        with closing(Decoder()) as decoder:
            text = decoder.pdf_text(producer, target.read_bytes).text
        extracted = set(unicodedata.normalize("NFC", text).splitlines())
        is_right = [unicodedata.normalize("NFC", line) in extracted for line in lines]
        yield Result(f"{producer}: lines as typed", sum(is_right), "all", len(lines), "", at_least=0.95)


def _print_with_chromium(source, target):
    options = ["--headless", "--no-sandbox", "--no-pdf-header-footer", f"--user-data-dir={target.parent / 'profile'}"]
    _run("chromium", *options, f"--print-to-pdf={target}", source.as_uri())


def _print_with_libreoffice(source, target):
    options = ["--headless", f"-env:UserInstallation={(target.parent / 'profile').as_uri()}"]
    _run("soffice", *options, "--convert-to", "pdf:writer_web_pdf_Export", "--outdir", target.parent, source)


def _run(program, *arguments):
    if not shutil.which(program):
        raise SystemExit(f"This benchmark needs {program} on the PATH.")
    subprocess.run([program, *arguments], check=True, capture_output=True, timeout=120)
