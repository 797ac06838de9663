// Manual describes runagent's commands. With no argument it prints docs/commands.md. With DIR and
// VERSION it writes man pages and shell completions beneath DIR. It is a program of its own so
// that runagent does not link the generators.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/runagent/runagent/cmd/runagent/internal/cli"
)

const regenerate = "go run ./cmd/runagent/internal/manual > docs/commands.md"

func main() {
	var err error
	switch args := os.Args[1:]; len(args) {
	case 0:
		var text string
		if text, err = reference(); err == nil {
			_, err = fmt.Print(text)
		}
	case 2:
		err = writeShared(args[0], args[1])
	default:
		err = errors.New("usage: manual [DIR VERSION]")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func commands() *cobra.Command {
	root := cli.Commands()
	root.DisableAutoGenTag = true
	return root
}

func writeShared(dir, version string) error {
	root, man, completions := commands(), filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	return errors.Join(
		os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755),
		root.GenBashCompletionFileV2(filepath.Join(completions, "runagent.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_runagent")),
		root.GenFishCompletionFile(filepath.Join(completions, "runagent.fish"), true),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "runagent " + version, Manual: "runagent manual"}, man),
	)
}

// reference is one page: a table of the commands, then the help of each.
func reference() (string, error) {
	var table, sections strings.Builder
	var add func(cmd *cobra.Command) error
	add = func(cmd *cobra.Command) error {
		text, err := section(cmd)
		if err != nil {
			return err
		}
		sections.WriteString("\n" + text + "\n")
		fmt.Fprintf(&table, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
		for _, child := range cmd.Commands() {
			if child.IsAvailableCommand() && child.Name() != "completion" {
				err = errors.Join(err, add(child))
			}
		}
		return err
	}
	err := add(commands())
	return "# Commands\n\n<!-- Generated: " + regenerate + " -->\n\n" +
		"Every command takes `--help` and `--json`. [Install](install.md#completion) covers `runagent completion`.\n\n" +
		"| Command | What it does |\n|---|---|\n" + table.String() + sections.String(), err
}

// section is cobra's page for one command, less what every page would repeat.
func section(cmd *cobra.Command) (string, error) {
	cmd.InitDefaultHelpFlag()
	cmd.Flags().Lookup("help").Hidden = true
	var page strings.Builder
	err := doc.GenMarkdown(cmd, &page)
	text, _, _ := strings.Cut(page.String(), "### SEE ALSO")
	text, _, _ = strings.Cut(text, "### Options inherited")
	if strings.HasPrefix(cmd.Long, cmd.Short) {
		text = strings.Replace(text, cmd.Short+"\n\n", "", 1)
	}
	return strings.TrimSpace(strings.NewReplacer("### Synopsis\n\n", "", "### Examples", "Examples:", "### Options", "Flags:").Replace(text)), err
}
