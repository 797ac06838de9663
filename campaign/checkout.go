package campaign

import (
	"context"
)

// Checkout is where a canonical checkout lies.
type Checkout struct {
	// Dir is its top, and CommonDir its .git folder, which its worktrees share.
	Dir, CommonDir string
}

// Checkout finds the canonical checkout of a repository, or refuses if it is none.
func (c *Campaign) Checkout(ctx context.Context, name string) (Checkout, error) {
	found, err := c.site.Checkout(ctx, name)
	return Checkout{Dir: found.Dir, CommonDir: found.CommonDir}, err
}
