package project

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	// word matches what may be a path or a glob in a script.
	word = lazy.Regexp(`[\w.*@+/-]+`)
	// started matches a script that a shell command starts, by its path or through an interpreter.
	started = lazy.Regexp(`(?:(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*(?:(?:\.|source|exec)\s+)?|\b(?:sh|bash|python[\d.]*|node|tsx|ruby|perl)(?:\s+-[^cm\s]\S*)*\s+)["']?([\w./-]*[./][\w./-]+)`)
)

// recipes gives the files that a task runner reads without being told.
var recipes = map[string][]string{
	"make": {"Makefile", "GNUmakefile", "makefile"},
	"just": {"justfile", "Justfile"},
	"task": {"Taskfile.yml", "Taskfile.yaml"},
}

// IsRecipe reports whether a file is one that a task runner reads, such as Makefile.
func IsRecipe(file string) bool {
	return slices.Contains(slices.Concat(slices.Collect(maps.Values(recipes))...), file)
}

// InstallsFrom reports whether a setup command that runs in dir depends on any of the files, whose
// paths start there. It does on what package managers read, and on whatever it or its scripts name.
func InstallsFrom(setup, dir string, files []string) bool {
	return slices.ContainsFunc(files, DependsOn(setup, dir))
}

// DependsOn returns the test that [InstallsFrom] makes of each file.
func DependsOn(setup, dir string) func(file string) bool {
	scripts, texts := follow(setup, dir)
	words := append(word().FindAllString(strings.Join(texts, "\n"), -1), scripts...)
	slices.Sort(words)
	words = slices.Compact(words)
	return func(file string) bool {
		if isInstallFile(file) && !strings.HasPrefix(file, "../") {
			return true
		}
		return slices.ContainsFunc(words, func(w string) bool { return names(w, file) })
	}
}

// outside matches what suggests that a script starts a service, or fills a database.
var outside = lazy.Regexp(`RUNAGENT_(PORT|INPUTS)|` +
	`\b(docker|podman|kubectl|systemctl|systemd-run|psql|createdb|dropdb|mysql|mariadb|mongosh|redis-cli)\b`)

// ActsOutside reports whether a setup command that runs in dir, or a script that it starts, seems to
// deal with more than the files of its checkout.
func ActsOutside(setup, dir string) bool {
	_, texts := follow(setup, dir)
	return slices.ContainsFunc(texts, outside().MatchString)
}

// names reports whether a word of a script stands for a file, or a folder that holds it. The script
// may have changed folder, or put a variable in front.
func names(word, file string) bool {
	if word = strings.Trim(path.Clean(strings.TrimPrefix(word, "PWD/")), "/"); strings.Trim(word, "./*") == "" {
		return false
	}
	if matches, _ := doublestar.Match("**/"+word, file); matches {
		return true
	}
	return strings.HasPrefix(file, word+"/") || strings.HasSuffix(word, "/"+file)
}

// Scripts lists the files of dir that a shell command starts, and those that they start in turn.
func Scripts(command, dir string) []string {
	files, _ := follow(command, dir)
	return files
}

// follow returns the scripts that a command starts, and the text of the command and of each.
func follow(command, dir string) (files, texts []string) {
	const mostScripts, longestScript = 20, 256 << 10
	texts = []string{command}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, texts
	}
	defer func() { _ = root.Close() }()
	for i := 0; i < len(texts) && i < mostScripts; i++ {
		var found []string
		for _, match := range started().FindAllStringSubmatch(texts[i], -1) {
			found = append(found, path.Clean(match[1]))
		}
		for _, w := range word().FindAllString(texts[i], -1) {
			found = append(found, recipes[w]...)
		}
		for _, file := range found {
			info, err := root.Stat(file)
			if err != nil || !info.Mode().IsRegular() || info.Size() > longestScript || slices.Contains(files, file) {
				continue
			}
			if text, err := root.ReadFile(file); err == nil {
				files = append(files, file)
				texts = append(texts, string(text))
			}
		}
	}
	return files, texts
}
