package project

import (
	"strings"

	"github.com/kballard/go-shellquote"
)

// Setup joins the projects' setup into one script that starts at the top and stops at the first failure.
func (s Survey) Setup() string {
	var lines []string
	for _, project := range s.Projects {
		switch {
		case len(project.Setup) == 0:
		case project.Dir == "." && (len(project.Setup) == 1 || len(s.Projects) == 1):
			lines = append(lines, project.Setup...)
		default:
			// The subshell keeps one project's folder and venv from the next. `set -e` would miss a failure before `&&`.
			lines = append(lines, "(cd "+shellquote.Join(project.Dir)+"; "+strings.Join(project.Setup, "\n  ")+")")
		}
	}
	if script := strings.Join(lines, "\n"); !strings.ContainsAny(script, ";\n") {
		return script
	}
	return "set -e\n" + strings.Join(lines, "\n")
}

// SetupInputs returns the globs of all that Setup reads, or none if any part of it has to run in each checkout.
func (s Survey) SetupInputs() (globs []string) {
	for _, project := range s.Projects {
		if len(project.Setup) > 0 && len(project.Inputs) == 0 {
			return nil
		}
		globs = append(globs, project.Inputs...)
	}
	return globs
}

// inFolder returns a command that runs command in dir.
func inFolder(dir, command string) string {
	if dir == "." {
		return command
	}
	return "cd " + shellquote.Join(dir) + " && " + command
}

// inEach returns a command that runs command in each of dirs, and exits at the first failure.
func inEach(dirs []string, command string) string {
	if len(dirs) == 1 && dirs[0] == "." {
		return command
	}
	if len(dirs) == 1 {
		return "(" + inFolder(dirs[0], command) + ")"
	}
	return "for d in " + shellquote.Join(dirs...) + `; do (cd "$d" && ` + command + ") || exit; done"
}
