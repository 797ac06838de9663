package testrepos_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/runagent/runagent/testrepos"
)

// Git finds the files committed on main, and the script executable.
func ExampleCreate() {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := testrepos.Create(dir, map[string]string{"README.md": "An engine.\n", "bin/test": "#!/bin/sh\n"}); err != nil {
		log.Panic(err)
	}

	git := exec.Command("git", "ls-tree", "-r", "--format=%(objectmode) %(path)", "main")
	git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	out, err := git.Output()
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s", out)
	// Output:
	// 100644 README.md
	// 100755 bin/test
}
