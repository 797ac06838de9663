package evidence

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var errPrivateKey = errors.New("it holds a private key")

var (
	secretFolders = []string{".ssh", ".gnupg", ".aws", ".azure", ".kube"}
	// secretFiles are matched against the end of a path, in lowercase.
	secretFiles = []string{
		".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".my.cnf", ".s3cfg", ".boto",
		".git-credentials", ".vault-token", ".dockercfg", ".docker/config.json", "gh/hosts.yml", "kubeconfig",
		".codex/auth.json", "opencode/auth.json", "credentials", ".credentials", "*credentials.json",
		"credentials.y*ml", "credentials.toml", "secrets.json", "secrets.y*ml", "secrets.toml",
		"client_secret*.json", "service[-_]account*.json",
		"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "ssh_host_*_key",
		"*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx",
	}
	templateEndings = []string{".example", ".sample", ".template", ".tmpl", ".dist", ".defaults"}
)

// offLimits returns why the clean path p may not be reached, or "". Case is ignored, as some
// file systems ignore it. Unless p is a file, a name such as "credentials" is an ordinary folder.
func offLimits(p string, file bool) string {
	p = strings.ToLower(p)
	if Path(p).within(controlRecords) {
		return "it leads to the control records in " + controlRecords
	}
	names := strings.Split(p, "/")
	switch {
	case slices.Contains(names, ".git"):
		return "it leads into .git"
	case slices.ContainsFunc(names, secretName), file && secretFile(names):
		return "it leads to a file that is named like a secret"
	}
	return ""
}

func secretName(name string) bool {
	dotenv := name == ".env" || strings.HasPrefix(name, ".env.") && !slices.Contains(templateEndings, path.Ext(name))
	return dotenv || slices.Contains(secretFolders, name)
}

func secretFile(names []string) bool {
	if path.Ext(names[len(names)-1]) == ".pub" {
		return false
	}
	return slices.ContainsFunc(secretFiles, func(pattern string) bool {
		ending := names[max(0, len(names)-1-strings.Count(pattern, "/")):]
		matches, _ := path.Match(pattern, strings.Join(ending, "/"))
		return matches
	})
}

var keyHeader = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(^\x{FEFF}?[ \t]*|"private_key": *")-----BEGIN [A-Z0-9 ]*PRIVATE KEY|\APuTTY-User-Key-File-|^AGE-SECRET-KEY-1`)
})

// startsLikeKey reports whether a private key begins in a file's first 8 KiB, which leaves room
// for a comment or a certificate before it.
func startsLikeKey(start []byte) bool {
	return keyHeader().Match(start[:min(len(start), 8<<10)])
}
