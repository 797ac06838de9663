package main

import (
	"testing"
)

func TestRequiredApprovals(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	runScripts(t, "testdata/approvals")
}
