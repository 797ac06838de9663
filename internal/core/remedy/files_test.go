package remedy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

func numbered(format string, n int) (files []evidence.Path) {
	for i := range n {
		files = append(files, evidence.Path(fmt.Sprintf(format, i)))
	}
	return files
}

func TestAboutNamesFolders(t *testing.T) {
	long := strings.Repeat("x", 250) + "/"
	for name, test := range map[string]struct {
		files []evidence.Path
		want  []string
	}{
		"a short list":   {numbered("app/a/%d", 2), []string{"app/a/0", "app/a/1"}},
		"an install":     {append(numbered("app/node_modules/.pnpm/%d/index.js", 2000), "app/README"), []string{"app/node_modules/", "app/README"}},
		"beside source":  {append(numbered("app/src/out/%d/a", 2000), "app/src/main.c"), []string{"app/src/out/", "app/src/main.c"}},
		"two folders":    {append(numbered("app/a/%d", 600), numbered("lib/b/%d", 700)...), []string{"lib/b/", "app/a/"}},
		"few long paths": {numbered("app/out/"+strings.Repeat(long, 15)+"%d", 10), []string{"app/out/"}},
	} {
		reason := About(schema.Because(schema.ScopeViolation, "", "stray"), test.files)
		if !slices.Equal(reason.Paths, test.want) {
			t.Errorf("%s: got %.40q", name, reason.Paths)
		}
		if counted := strings.Contains(reason.Message, fmt.Sprint(len(test.files))); counted != (len(test.files) > len(test.want)) {
			t.Errorf("%s: the message is %q", name, reason.Message)
		}
	}
}
