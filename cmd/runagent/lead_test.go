package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/clitest"
)

// lead works on the fixture campaign from Go, where a transcript is not enough.
type lead struct{ clitest.Lead }

// leadIn starts commands in work/research.
func leadIn(t testing.TB, work string) *lead {
	return &lead{clitest.Lead{TB: t, Bin: binDir, Work: work, Dir: filepath.Join(work, "research"), Env: cleanEnv(work)}}
}

func newLead(t testing.TB) *lead {
	t.Helper()
	work, err := filepath.EvalSymlinks(t.TempDir())
	l := leadIn(t, work)
	l.Check(err)
	l.Check(writeHome(work))
	l.Check(unpackCampaign(work))
	return l
}

// needPrograms skips a test unless each program is installed.
func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}

// accept submits a contract's text and accepts it.
func (l *lead) accept(contract string) {
	l.Helper()
	l.Write("contract.yaml", contract)
	id := l.Run("contract", "submit", filepath.Join(l.Work, "contract.yaml")).Get("contract.id").String()
	l.Run("contract", "accept", id)
}
