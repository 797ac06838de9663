package ports

import (
	"context"
	"fmt"
	"net"
	"testing"
)

func reserve(ctx context.Context, t *testing.T) (context.Context, int) {
	t.Helper()
	ctx, release, err := Reserve(ctx)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return ctx, ctx.Value(contextKey{}).(int)
}

// Of 100 blocks chosen at random from 600, some would be the same.
func TestBlocksAreDistinctAndFree(t *testing.T) {
	seen := map[int]bool{}
	for range 100 {
		ctx, first := reserve(t.Context(), t)
		if _, again := reserve(ctx, t); seen[first] || again != first {
			t.Fatalf("got %d, then %d, beside %v", first, again, seen)
		}
		seen[first] = true
	}
	_, first := reserve(t.Context(), t)
	server, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+size-1))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	if free(first) {
		t.Error("a block with a server in it counts as free")
	}
}
