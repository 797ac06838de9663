package main

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/runagent/runagent/samples"
	"github.com/runagent/runagent/testrepos"
)

// manualPage is what the tests read in a Markdown file.
type manualPage struct {
	source         string
	anchors, links []string
	blocks         []manualBlock
}

type manualBlock struct{ language, text string }

// readManual reads a page by its path from the top of the repository.
func readManual(t *testing.T, name string) manualPage {
	t.Helper()
	source, err := os.ReadFile(filepath.Join("../..", name))
	if err != nil {
		t.Fatal(err)
	}
	page := manualPage{source: string(source)}
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	_ = ast.Walk(markdown.Parser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			id, _ := node.AttributeString("id")
			anchor := string(id.([]byte))
			for _, name := range regexp.MustCompile(`\w+_\w+`).FindAllString(string(node.Lines().Value(source)), -1) {
				anchor = strings.Replace(anchor, strings.ReplaceAll(name, "_", "-"), name, 1) // A forge keeps an underscore.
			}
			page.anchors = append(page.anchors, anchor)
		case *ast.Link:
			page.links = append(page.links, string(node.Destination))
		case *ast.Image:
			page.links = append(page.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			page.blocks = append(page.blocks, manualBlock{string(node.Language(source)), string(node.Lines().Value(source))})
		}
		return ast.WalkContinue, nil
	})
	return page
}

func TestManualLinks(t *testing.T) {
	t.Parallel()
	names, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]manualPage{"README.md": readManual(t, "README.md")}
	for _, name := range names {
		name = "docs/" + filepath.Base(name)
		if pages[name] = readManual(t, name); !slices.Contains(pages["README.md"].links, name) {
			t.Errorf("README.md does not link to %s", name)
		}
	}
	for name, page := range pages {
		for _, link := range page.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := os.Stat(filepath.Join("../..", target)); err != nil || anchor != "" && !slices.Contains(pages[target].anchors, anchor) {
				t.Errorf("%s: the link to %s leads nowhere", name, link)
			}
		}
	}
}

func TestManualHasEveryReason(t *testing.T) {
	t.Parallel()
	all := func(pattern, in string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(in, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		return found
	}
	source, err := os.ReadFile("../../schema/reason.go")
	if err != nil {
		t.Fatal(err)
	}
	want := all(`\bCode = "(.+)"`, string(source))
	got := all("(?m)^\\| `([a-z-]+)` \\| [^|]+ \\| [^|]+ \\|$", readManual(t, "docs/reasons.md").source)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("docs/reasons.md gives a cause and a way out for\n%v\nand the codes are\n%v", got, want)
	}
}

// TestManualGuides does what each guide says, in the demo's repositories and with its scripted agent:
//
//	sh       must succeed
//	console  its first line is a command, which must print the other lines; a line may end in " ..."
//	yaml     is saved in the file that its first line names
func TestManualGuides(t *testing.T) {
	t.Parallel()
	for guide, test := range map[string]struct{ before, states string }{
		"lead":     {`:`, `["promoted","promoted","promoted"]`},
		"steer":    {`mkdir campaign/contracts`, `["promoted","promoted"]`},
		"reviewer": {demoWorked, `["promoted"]`},
		"pilot":    {`mkdir campaign/contracts`, `["accepted","accepted"]`},
	} {
		t.Run(guide, func(t *testing.T) {
			t.Parallel()
			l := demoLead(t)
			l.Sh(test.before)
			for _, block := range readManual(t, "docs/"+guide+".md").blocks {
				l.follow(block)
			}
			if got := l.Run("status").Get("contracts.#.state").Raw; got != test.states {
				t.Errorf("the contracts end as %s, want %s", got, test.states)
			}
		})
	}
}

func TestManualFirstScreen(t *testing.T) {
	t.Parallel()
	demoLead(t).follow(readManual(t, "README.md").blocks[0])
}

func TestManualRefusedPromotion(t *testing.T) {
	t.Parallel()
	l := demoLead(t)
	l.Sh(demoWorked + "; runagent check fix-rounding; runagent launch --role reviewer --contract fix-rounding")
	worked := l.Run("status", "fix-rounding").Get("contract.worktrees.engine").String() + "/src/round.sh"
	l.Sh(`cp "$1" ../approved; echo >> "$1"`, worked)
	l.follow(readManual(t, "README.md").blocks[2])
	l.Sh(`cp ../approved "$1"; runagent promote fix-rounding; runagent key > ../lead.pem`, worked)
	l.follow(readManual(t, "README.md").blocks[3])
}

// demoWorked takes the demo's first contract as far as its worker does.
const demoWorked = `runagent contract submit campaign/agent/fix-rounding.yaml
	runagent contract accept fix-rounding
	runagent surprise raise --contract fix-rounding --summary 'The corpus wants 2.5 to give 3.'
	runagent surprise resolve fix-rounding.s1 --decision 'The corpus is out of date: correct that row.'
	runagent launch --role worker --contract fix-rounding`

// demoLead stands in the demo's repositories before anything has happened.
func demoLead(t *testing.T) *lead {
	work, err := filepath.EvalSymlinks(t.TempDir())
	l := leadIn(t, work)
	l.Check(err)
	l.Check(writeHome(work))
	for _, repo := range []string{"research", "engine"} {
		files, err := samples.Demo(repo)
		l.Check(err)
		l.Check(testrepos.Create(filepath.Join(work, repo), files))
	}
	return l
}

func (l *lead) follow(block manualBlock) {
	l.Helper()
	first, rest, _ := strings.Cut(block.text, "\n")
	switch {
	case block.language == "sh":
		l.Sh(block.text)
	case block.language == "console" && strings.HasPrefix(first, "$ ") && rest != "":
		l.mustShow(l.Sh(first[2:]+" || test $? = 1"), rest)
	case block.language == "yaml" && strings.HasPrefix(first, "# "):
		l.Write("research/"+first[2:], rest)
	default:
		l.Fatalf("this block cannot be tested:\n%s", block.text)
	}
}

// mustShow wants the quoted lines among those of the output, in order and however indented.
func (l *lead) mustShow(output, quoted string) {
	l.Helper()
	lines := strings.Split(output, "\n")
	for want := range strings.Lines(quoted) {
		want, cut := strings.CutSuffix(strings.TrimSpace(want), " ...")
		at := slices.IndexFunc(lines, func(line string) bool {
			line = strings.TrimSpace(line)
			return line == want || cut && strings.HasPrefix(line, want)
		})
		if at < 0 {
			l.Fatalf("the manual shows %q, and the output is:\n%s", want, output)
		}
		lines = lines[at+1:]
	}
}
