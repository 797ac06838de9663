package gocache

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/cache"
)

func TestOnlyWholeBuildsOfTheUsersAreLent(t *testing.T) {
	usersDir := t.TempDir()
	users, err := cache.Open(usersDir)
	if err != nil {
		t.Fatal(err)
	}
	own, err := cache.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		content   string
		cut, lent bool
	}{
		{content: "a build", lent: true},
		{content: "", lent: true},
		{content: "half a build", cut: true},
		{content: "# test log\nopen a.txt\n"},
	} {
		action := cache.ActionID{byte(i)}
		stored := put(users, action, []byte(c.content))
		if c.cut {
			if err := os.Truncate(stored.DiskPath, 4); err != nil {
				t.Fatal(err)
			}
		}
		if got := get(own, usersDir, action); got.Miss == c.lent || c.lent && got.DiskPath != stored.DiskPath {
			t.Errorf("%q gives %+v", c.content, got)
		}
	}
}
