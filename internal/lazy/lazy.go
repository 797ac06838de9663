// Package lazy puts off work that every start of the binary would otherwise pay for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles an expression at its first use. Most starts use none.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
