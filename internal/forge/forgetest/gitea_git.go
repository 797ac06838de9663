package forgetest

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

var gitQuote = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// commit adds a commit to a branch of our own copy of a repository, on top of parent if there is one.
func (w *giteaWorld) commit(repo, login, branch, parent string, files map[string]string) string {
	w.t.Helper()
	var in bytes.Buffer
	// The number keeps two commits of the same files in the same second apart.
	message := fmt.Sprintf("Change %d\n", giteaSerial.Add(1))
	fmt.Fprintf(&in, "commit refs/heads/%s\nmark :1\ncommitter %s <%[2]s@example.invalid> %d +0000\ndata %d\n%s",
		branch, login, time.Now().Unix(), len(message), message)
	if parent != "" {
		fmt.Fprintf(&in, "from %s^0\n", parent)
	}
	// Deletions come first, so that a folder can take a file's place.
	for path, content := range files {
		if content == "" {
			fmt.Fprintf(&in, "D \"%s\"\n", gitQuote.Replace(path))
		}
	}
	for path, content := range files {
		if content != "" {
			fmt.Fprintf(&in, "M 100644 inline \"%s\"\ndata %d\n%s\n", gitQuote.Replace(path), len(content), content)
		}
	}
	in.WriteString("\nget-mark :1\n")
	return w.git(repo, in.Bytes(), "fast-import", "--quiet", "--force")
}

// push sends a branch of our copy of repo to target, which is repo itself or a fork of it.
func (w *giteaWorld) push(repo, login, branch, target string) {
	w.t.Helper()
	w.git(repo, nil, "-c", "http.extraHeader=Authorization: Bearer "+w.Token(login),
		"push", "--quiet", "--force", w.server.url+"/"+target+".git", "refs/heads/"+branch)
}

func (w *giteaWorld) git(repo string, in []byte, args ...string) string {
	w.t.Helper()
	cmd := exec.Command(w.server.git, args...)
	cmd.Env = []string{"HOME=" + w.dir, "PATH=/usr/bin:/bin", "GIT_DIR=" + w.dir + "/" + strings.ReplaceAll(repo, "/", "-"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	var problems bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = w.dir, bytes.NewReader(in), &problems
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("git in %s: %v\n%s", repo, err, &problems)
	}
	return strings.TrimSpace(string(out))
}
