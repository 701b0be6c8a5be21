"""What swacc says of a loop: its refusals, its warnings and its report."""

from pathlib import Path

import pytest

from waferlab.tools.sunway import swacc

FILE = """\
int rand(void); void use(double *); double a[99], b[99], m[9][9], *p; int k; struct {{ int x; }} s;
static int next(void) {{ return k++; }}
void f(int n, double t) {{
  int i, j;
#pragma acc {}
  {}
}}
"""
LOOP = "for (i = 0; i < n; i++) "
PLAIN = LOOP + "a[i] = 0;"
BOTH = LOOP + "for (j = 0; j < 9; j++) "


def compile_loop(directive, statement, capsys, *flags):
    Path("f.c").write_text(FILE.format(directive, statement))
    return swacc.main(["-c", *flags, "f.c"]), capsys.readouterr().err


@pytest.mark.parametrize(
    ("directive", "statement", "pointed", "cause"),
    [
        ("paralel loop", PLAIN, "paralel", "no directive 'paralel'; did you mean parallel?"),
        ("kernels", PLAIN, "kernels", "put `parallel loop` before each"),
        ("parallel loop copyinn(a)", PLAIN, "copyinn", "did you mean copyin?"),
        ("parallel loop annotate(whole(a))", PLAIN, "whole", "no annotation called 'whole'"),
        ("parallel loop copy(a, c)", PLAIN, "c)", "no variable 'c' here"),
        ("parallel loop copy(a", PLAIN, "copy", "no closing parenthesis"),
        ("parallel loop tile", PLAIN, "tile", "needs arguments"),
        ("parallel loop tile(2, 2)", PLAIN, "tile", "a loop for each size"),
        ("parallel loop collapse(2)", PLAIN, "collapse", "needs 2 loops"),
        ("parallel loop collapse(n)", PLAIN, "collapse", "a number of loops"),
        ("parallel loop reduction(/:t)", PLAIN, "reduction", "OPERATOR:NAME"),
        ("parallel loop reduction(+:a)", PLAIN, "a)", "'a' is not one"),
        ("loop", PLAIN, "#pragma", "outside any parallel region"),
        ("parallel loop", "while (n--) a[n] = 0;", "#pragma", "before a `for` loop"),
        ("parallel loop", "for (t = 0; t < 1; t++) a[0] = t;", "for", "one integer variable"),
        ("parallel loop", "for (i = 0; i * i < n; i++) a[i] = 0;", "i * i", "with a limit"),
        ("parallel loop", "for (i = 1; i < n; i *= 2) a[i] = 0;", "i *= 2", "a fixed step"),
        ("parallel loop", "for (i = 9; i < n; i--) a[i] = 0;", "i--", "towards its limit"),
        ("parallel loop", LOOP + "a[i++] = 0;", "for", "must not change 'i'"),
        ("parallel loop", LOOP + "n--;", "n; i++", "changes 'n'"),
        ("parallel loop", LOOP + "if (a[i]) break;", "break", "jumps out"),
        ("parallel loop", LOOP + "if (a[i]) return;", "return", "jumps out"),
        ("parallel", '{ _Pragma("acc loop") ' + LOOP + "break; }", "break", "leaves a parallel"),
        ("parallel loop", LOOP + "t = t / 2 + a[i];", "t / 2", "add reduction(OPERATOR:t)"),
        ("parallel loop", LOOP + "a[i] = j++;", "j++", "carries a value"),
        ("parallel loop", LOOP + "a[i] = a[i - 1] * 2;", "a[i - 1]", "another iteration"),
        ("parallel loop", BOTH + "m[i][j] += m[i + 1][j];", "m[i + 1]", "another iteration"),
        ("parallel loop", BOTH + "b[j] += m[i][j];", "b[j]", "same place in 'b'"),
        ("parallel loop collapse(2)", BOTH + "b[i] += m[i][j];", "b[i]", "over 'j' writes"),
        ("parallel loop", LOOP + "{ s.x = i; a[i] = s.x; }", "s.x = i", "private(s)"),
        ("parallel loop", LOOP + "a[i] = rand();", "rand", "cannot call rand"),
        ("parallel loop private(k)", LOOP + "a[i] = k + next();", "k +", "uses the global one"),
        ("parallel", '{ j = a[0]++; _Pragma("acc loop") ' + PLAIN + " }", "j =", "of its own"),
    ],
)
def test_a_refusal_points_at_its_cause(directive, statement, pointed, cause, capsys):
    status, said = compile_loop(
        directive, statement.replace('_Pragma("acc loop")', "\n#pragma acc loop\n"), capsys
    )
    headline, shown, caret = said.splitlines()[-3:]
    assert status == 1
    assert cause in headline
    assert shown[caret.index("^") :].startswith(pointed)
    file, line, column, _ = headline.split(":", 3)
    assert Path(file).read_text().splitlines()[int(line) - 1][int(column) - 1 :].startswith(pointed)
    assert not Path("f.o").exists()


def test_an_error_in_the_c_itself_has_the_users_line(capsys):
    status, said = compile_loop("parallel loop", LOOP + "a[i] = missing;", capsys)
    assert status == 1
    assert said.startswith("f.c:6:34: error: use of undeclared identifier 'missing'")


def test_directives_in_cxx_and_in_headers_are_refused(capsys):
    Path("f.h").write_text(FILE.format("parallel loop", PLAIN))
    Path("f.cpp").write_text(FILE.format("parallel loop", PLAIN))
    Path("f.c").write_text('#include "f.h"\n')
    assert swacc.main(["-c", "f.cpp"]) == swacc.main(["-c", "f.c"]) == 1
    said = capsys.readouterr().err
    assert "f.cpp:5:1: error: swacc translates C, not C++" in said
    assert "f.h:5: error: swacc translates only the directives of the file" in said


REPORTED = """\
double a[99], b[99], m[40][40], t[40][40]; int at[99]; void use(double *);
void f(int n, double *p, double *q) {
#pragma acc parallel loop copyin(m, b, at) copyout(t) copy(p) tile(4, 4)
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++) t[j][i] = m[i-1][j+1] + m[i][j] + p[j*n+i] + b[at[i]] + a[j];
#pragma acc parallel loop copy(a) copyin(m) copyout(b) tile(4, 4)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) if (m[i][j]) a[i] += m[i][j];
#pragma acc parallel loop copy(a, q)
  for (int i = 0; i < n; i++) use(a + (int)q[at[i]]);
#pragma acc parallel
  for (int i = 0; i < n; i++) a[i] = 0;
}
"""


def test_the_report_and_the_warnings(capsys):
    Path("f.c").write_text(REPORTED)
    assert swacc.main(["-c", "-O0", "-Minfo", "f.c"]) == 0
    lines = capsys.readouterr().err.splitlines()
    assert lines[:14] == [
        "f.c:3: parallel region",
        "  line 4: the CPEs share i, j",
        "    m[i - 1 .. i][j .. j + 1]: DMA in",
        "    p[j][i]: DMA in",
        "    b[0 .. 98]: DMA in, once",
        "    at[i]: DMA in",
        "    t[j][i]: DMA out",
        "    a: in main memory, as no data clause names it",
        "  n: each CPE has a copy",
        "f.c:6: parallel region",
        "  line 7: the CPEs share i; each takes j in order",
        "    m[i][j]: DMA in",
        "    a[i]: DMA in, and what changed out",
        "  n: each CPE has a copy",
    ]
    assert [each.split(",")[0] for each in lines if ": warning: " in each] == [
        "f.c:9:32: warning: 'a' stays in main memory",
        "f.c:9:35: warning: 'q' stays in main memory",
        "f.c:11:1: warning: this region has no parallel loop",
    ]
