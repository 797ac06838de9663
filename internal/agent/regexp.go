package agent

import (
	"regexp"
	"sync"
)

// lazyRegexp compiles an expression at its first use. Most starts of the binary use none.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
