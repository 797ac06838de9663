package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
)

// Commands for the transcripts in testdata/next.txtar:
//
//	follow [N]    the last stdout has a reason with the code that the transcript is named after;
//	              run its next command through sh, which must exit with N, or else 0
//	hold NAME     listen on a loopback port until the transcript ends, and set $NAME to its address
func init() {
	scriptCommands["follow"] = func(ts *testscript.TestScript, _ bool, args []string) {
		capture(ts, "NEXT", `reasons.#(code=="`+ts.Name()+`").next`)
		ts.Logf("next: %s", ts.Getenv("NEXT"))
		scriptCommands["exits"](ts, false, []string{append(args, "0")[0], "sh", "-c", ts.Getenv("NEXT")})
	}
	scriptCommands["hold"] = func(ts *testscript.TestScript, _ bool, args []string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		ts.Check(err)
		ts.Defer(func() { _ = listener.Close() })
		ts.Setenv(args[0], listener.Addr().String())
	}
}

// TestNextLeadsOn provokes every reason code, runs its next command and checks what that achieved.
func TestNextLeadsOn(t *testing.T) {
	t.Parallel()
	cases, err := txtar.ParseFile("testdata/next.txtar")
	if err != nil {
		t.Fatal(err)
	}
	dir, missing := t.TempDir(), reasonCodes(t)
	for _, c := range cases.Files {
		if !slices.Contains(missing, c.Name) {
			t.Errorf("%s is no reason code, or has two transcripts", c.Name)
		}
		missing = slices.DeleteFunc(missing, func(code string) bool { return code == c.Name })
		if _, after, _ := strings.Cut(string(c.Data), "\nfollow"); !strings.Contains(strings.TrimRight(after, "\n"), "\n") {
			t.Errorf("%s must follow its next command, and then check something", c.Name)
		}
		if err := os.WriteFile(filepath.Join(dir, c.Name+".txtar"), append([]byte("campaign\n"), c.Data...), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if len(missing) > 0 {
		t.Errorf("testdata/next.txtar has no transcript for %v", missing)
	}
	runScripts(t, dir)
}

// reasonCodes reads the source, since Go cannot list a type's constants. Every string constant there is a code.
func reasonCodes(t *testing.T) (codes []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "../../schema/reason.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, decl := range file.Decls {
		if group, ok := decl.(*ast.GenDecl); ok && group.Tok == token.CONST {
			for n := range ast.Preorder(group) {
				if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					code, _ := strconv.Unquote(literal.Value)
					codes = append(codes, code)
				}
			}
		}
	}
	return codes
}
