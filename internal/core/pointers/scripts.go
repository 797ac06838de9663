package pointers

import (
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/lazy"
)

var (
	commandEnd  = lazy.Regexp("[;&|()\n`]|\":")
	interpreter = lazy.Regexp(`^((ba|da|z)?sh|source|\.|exec|env|time|timeout|then|do|if|!|python[\d.]*|node|npx|tsx|ts-node|deno|ruby|perl|php|go|uv|poetry|run)$`)
)

// recipes names the files from which a program takes its commands.
var recipes = map[string][]string{
	"make": {"Makefile", "GNUmakefile", "makefile"}, "just": {"justfile", "Justfile"}, "task": {"Taskfile.yml", "Taskfile.yaml"}, "rake": {"Rakefile"},
	"npm": {"package.json"}, "pnpm": {"package.json"}, "yarn": {"package.json"}, "bun": {"package.json"},
}

// started returns the files that the criteria's commands start, themselves or through other scripts.
func (src source) started() map[evidence.Path]bool {
	const mostFollowed = 1000
	found := map[evidence.Path]bool{}
	var follow func(repo, dir, commands string)
	follow = func(repo, dir, commands string) {
		for _, name := range programsIn(dir, commands) {
			file := evidence.Path(path.Join(repo, name)) // It may lie in a repository beside this one.
			if found[file] {
				continue
			}
			found[file] = true
			if language := languageOf(name, nil); len(found) <= mostFollowed && (language == notCode || language == shell) {
				text := strings.Join(src.read(file), "\n")
				follow(repo, dir, text)
				follow(repo, path.Dir(name), text)
			}
		}
	}
	for _, criterion := range src.criteria {
		follow(criterion.Repo, ".", criterion.Run)
	}
	return found
}

// programsIn guesses which files some shell commands would start from dir. A file that they only read is none.
func programsIn(dir, commands string) (names []string) {
	for _, command := range commandEnd().Split(commands, -1) {
		words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\"',@", r) })
		if len(words) == 2 && words[0] == "cd" {
			dir = path.Join(dir, words[1])
			continue
		}
		first := slices.IndexFunc(words, func(word string) bool {
			isOption := word[0] == '-' || strings.Contains(word, "=") || strings.Trim(word, "0123456789sm") == ""
			return !isOption && !interpreter().MatchString(path.Base(word))
		})
		if first < 0 || words[0][0] == '#' {
			continue
		}
		program := words[first]
		if program[0] == '$' { // A variable that holds a folder.
			_, program, _ = strings.Cut(program, "/")
		}
		for _, name := range append([]string{program}, recipes[program]...) {
			names = append(names, path.Join(dir, name))
		}
	}
	return names
}
