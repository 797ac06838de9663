package forgetest

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

var gitQuote = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// commit adds a commit to our own copy of a repository, on top of parent if there is one.
func (w *giteaWorld) commit(repo, login, parent string, files map[string]string) string {
	w.t.Helper()
	var in bytes.Buffer
	// The number keeps two commits of the same files in the same second apart.
	serial := giteaSerial.Add(1)
	message := fmt.Sprintf("Change %d\n", serial)
	fmt.Fprintf(&in, "commit refs/made/%d\nmark :1\ncommitter %s <%[2]s@example.invalid> %d +0000\ndata %d\n%s",
		serial, login, time.Now().Unix(), len(message), message)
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

// fetch brings a branch or a commit of source, which is repo itself or a fork of it, into our copy. It returns its ref there.
func (w *giteaWorld) fetch(repo, source, name string) string {
	w.t.Helper()
	ref := fmt.Sprintf("refs/fetched/%d", giteaSerial.Add(1))
	w.git(repo, nil, "-c", "http.extraHeader=Authorization: Bearer "+w.Token(giteaAdmin),
		"fetch", "--quiet", "--no-tags", "--no-auto-gc", w.server.url+"/"+source+".git", name+":"+ref)
	return ref
}

// push sends a commit of our copy of repo to a branch of target, which is repo itself or a fork of it.
func (w *giteaWorld) push(repo, login, commit, branch, target string) {
	w.t.Helper()
	w.git(repo, nil, "-c", "http.extraHeader=Authorization: Bearer "+w.Token(login),
		"push", "--quiet", "--force", w.server.url+"/"+target+".git", commit+":refs/heads/"+branch)
}

func (w *giteaWorld) Clone(repo, dir string) {
	w.t.Helper()
	w.git(repo, nil, "-c", "http.extraHeader=Authorization: Bearer "+w.Token(giteaAdmin),
		"fetch", "--quiet", "--prune", "--no-auto-gc", w.server.url+"/"+repo+".git", "+refs/heads/*:refs/heads/*")
	clone(w.t, w, w.server.git, w.copyOf(repo), repo, dir)
}

func (w *giteaWorld) copyOf(repo string) string {
	return w.dir + "/" + strings.ReplaceAll(repo, "/", "-")
}

func (w *giteaWorld) git(repo string, in []byte, args ...string) string {
	w.t.Helper()
	cmd := exec.Command(w.server.git, args...)
	cmd.Env = []string{"HOME=" + w.dir, "PATH=/usr/bin:/bin", "GIT_DIR=" + w.copyOf(repo),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	var problems bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = w.dir, bytes.NewReader(in), &problems
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("git in %s: %v\n%s", repo, err, &problems)
	}
	return strings.TrimSpace(string(out))
}
