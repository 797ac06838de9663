// Package secretfile knows the files that usually hold secrets, by their names and by how they begin.
package secretfile

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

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

// Named reports whether the clean path p is named like a secret, or lies in a folder that is. Case is ignored.
// Unless p is a file, a name such as "credentials" is an ordinary folder.
func Named(p string, file bool) bool {
	names := strings.Split(strings.ToLower(p), "/")
	return slices.ContainsFunc(names, secretName) || file && secretFile(names)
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

// StartsLikeKey reports whether a private key begins in a file's first 8 KiB, which leaves room
// for a comment or a certificate before it.
func StartsLikeKey(start []byte) bool {
	return keyHeader().Match(start[:min(len(start), 8<<10)])
}
