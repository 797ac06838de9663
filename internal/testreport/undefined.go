package testreport

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	// missingName matches from the start of an error, so that an assertion that quotes one is not taken for it.
	missingName = lazy.Regexp(`^(?:` + strings.Join([]string{
		`(?:ImportError|ModuleNotFoundError|NameError): `,
		`AttributeError: .*(?:has no attribute|does not have the attribute) '`,
		`ReferenceError: .* is not defined`,
		`TypeError: .* is not a (?:function|constructor)`,
		`SyntaxError: .*(?:does not provide an export named|Named export .* not found)`,
		`Error: Cannot find (?:module|package) `,
		// The spies of Jest and Vitest
		`Error: (?:Property \S+ does not exist|The property \S+ is not defined on|\S+ does not exist$)`,
	}, "|") + `)`)
	// wrongValue matches an attribute that one of Python's own values lacks: the code returned the wrong thing.
	wrongValue = lazy.Regexp(`^AttributeError: '(?:NoneType|bool|int|float|str|bytes|list|tuple|dict|set)' object `)
	// nodeCause matches the error inside Node's wrapper, as `  cause: TypeError [Error]: MESSAGE`.
	nodeCause = lazy.Regexp(`(?m)^  cause: \[?(\w+)(?: \[\w+\])?(: .*)`)
)

// undefined reports whether the test failed only because it used a name that the code does not define.
func (c *junitCase) undefined() bool {
	return !slices.ContainsFunc(c.faults, func(f *junitFault) bool {
		headline := f.headline()
		return !missingName().MatchString(headline) || wrongValue().MatchString(headline)
	})
}

// headline returns the first line of the error, as `KIND: MESSAGE`.
func (f *junitFault) headline() string {
	text := strings.TrimSpace(f.text.String())
	switch {
	case f.kind == "testCodeFailure" || f.kind == "hookFailed": // Node
		if cause := nodeCause().FindStringSubmatch(text); cause != nil && !strings.Contains(text, "ERR_ASSERTION") {
			return cause[1] + cause[2]
		}
		return ""
	case f.kind != "" && f.message != "": // Vitest, mocha-junit-reporter, unittest
		text = f.kind + ": " + f.message
	case f.message != "": // pytest
		text = strings.TrimPrefix(f.message, `failed on setup with "`)
	}
	first, rest, _ := strings.Cut(text, "\n")
	// Mocha's own reporter gives the bare message, and then the stack, which starts with the kind.
	for line := range strings.SplitSeq(rest, "\n") {
		if f.message == "" && strings.HasSuffix(line, ": "+first) {
			return line
		}
	}
	return first
}
