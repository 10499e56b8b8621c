"""Valid source that a grammar misreads, and source that is not valid."""

import pytest

from tests.outline.samples import unmark

MISREAD = [
    ("a.kt", '⟦Mailer¦@Managed\n@Stage("prod")\nclass Mailer⟧\n\n⟦main¦fun main() {}⟧\n'),
    ("a.kt", '@file:JvmName("a")\n⟦A¦@B("שלום)") // why\n@C\nclass A {\n⟦A.f¦  @D(1) fun f() = this@A⟧\n}⟧\n⟦b¦@E(2)\nval b = 1⟧\n'),
    ("a.kt", '⟦Keys¦object Keys { ⟦Keys.A¦const val A = "a"⟧ }⟧\n⟦Urls¦object Urls { ⟦Urls.B¦const val B = "b"⟧ }⟧\n'),
    ("a.kt", '⟦B¦class B{⟦B.c¦fun c() = "${d("}")} }"⟧}⟧\n⟦E¦class E { ⟦E.f¦fun f() {}⟧ }⟧\n'),
    ("a.c", "⟦f¦int f(int a) {\n#ifdef X\n  if (a) {\n#else\n  if (!a) {\n#endif\n    g();\n  }\n}⟧\n⟦h¦void h(void) {}⟧\n"),
    ("a.c", "⟦grade¦int grade(int n) {\n  if (n > 90) { a(); }\n#ifndef X\n  else if (n > 50) { b(); }\n#endif\n}⟧\n"),
    ("a.c", "⟦show¦#ifdef WIDE\nvoid show(long n) {\n#else\nvoid show(int n) {\n#endif\n  put(n);\n}⟧\n"),
    ("a.c", "#if A\n⟦f¦int f(void) { return 1; }⟧\n#else\n⟦f¦int f(void) { return 2; }⟧\n#endif\n"),
    ("a.c", '#if 0\nnot { code\n#endif\n⟦s¦char *s(void) { return "\\\n#endif"; }⟧\n/*\n#else\n*/\n'),
    ("a.c", "⟦f¦API int CALL f(void) NOTHROW;⟧\n⟦g¦API(int) g OF((int a));⟧\n⟦h¦local void h(int a UNUSED) {}⟧\n"),
    ("a.h", "BEGIN_DECLS\n⟦f¦LIST_OF(item) *f(void);⟧\nDECLARE(a)\nDECLARE(b)\n⟦t¦typedef int t;⟧\nEND_DECLS\n"),
    ("a.cpp", "⟦Shape¦class GEO_API Shape {\n public:\n⟦Shape.area¦  int area() { return 0; }⟧\n};⟧\n"),
    ("a.cpp", '⟦n¦namespace n VISIBLE(default) {\n⟦n.A¦struct API A : B {\n  Q_OBJECT\n public:\n⟦n.A.f¦  OLD("x")\n  int f() const NOEXCEPT {}⟧\n};⟧\n}⟧\n'),
    ("a.cpp", '⟦f¦extern "C" API void f();⟧\n'),
    ("a.cs", "⟦A¦class A {\n⟦A.Go¦#if DEBUG\n  [Trace]\n#endif\n  void Go() { }⟧\n}⟧\n"),
    ("a.cs", '⟦A¦class A {\n#region שלום\n⟦A.Go¦#if X\n  void Go(int a)\n#else\n  void Go()\n#endif\n  { F(@"\n#if"); }⟧\n#endregion\n}⟧\n'),
    ("a.sh", "⟦a¦a() {\n  cat <<EOF; echo done\nhi\nEOF\n}⟧\n⟦b¦b() { :; }⟧\n"),
    ("a.sh", "⟦a¦a() { cat <<-'A' <<B; }\n\tf() {\n\tA\nשלום\nB⟧\n⟦b¦b() { :; } >log 2>&1⟧\n"),
    ("a.rb", "⟦sql¦def sql = <<~SQL\n  select 1\nSQL⟧\n⟦b¦def b; x(<<A, <<B) end\na\nA\nb\nB⟧\n"),
    ("a.css", "⟦a¦a { top: 0 ! important; background: url(./a.svg) }⟧\n"),
    ("a.html", '<?xml version="1.0"?>\n⟦p#a¦<p id="a">a > b & c</p>⟧<script type="text/template"><b></script>\n'),
]  # fmt: skip


@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize(("name", "sample"), MISREAD)
def test_valid_source_has_its_whole_outline_and_no_error(outline, name, sample, bom, line_end):
    text, expected = unmark(bom + sample.replace("\n", line_end))
    symbols = outline(name, text)
    assert (list(symbols), symbols.unparsed_line) == (expected, 0)


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("a.c", "int f( { ]"),
        ("a.c", "#endif"),
        ("a.cpp", "#if A"),
        ("a.cs", "class A { void ( }"),
        ("a.css", "a { : ] }"),
        ("a.html", "<script>let = = ;</script>"),
        ("a.java", "class A { void ( }"),
        ("a.json", '{"שלום" 1}'),
        ("a.kt", "fun ( ] {"),
        ("a.php", "<?php function ( ] {"),
        ("a.rb", "def a( ] end"),
        ("a.rs", "fn a( ] {}"),
        ("a.sh", "a() { fi ) }"),
    ],
)
def test_an_error_has_its_line_in_every_language(outline, name, broken):
    assert outline(name, f"\n\n{broken}\n").unparsed_line == 3
