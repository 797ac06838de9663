package schema

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// yamlBreak is what the parser counts as the end of a line.
	yamlBreak = regexp.MustCompile(`[\n\x{85}\x{2028}\x{2029}]`)
	// tightComment has no space after its #, as "#12" and "#include" have none.
	tightComment = regexp.MustCompile(`^#[^\s#]`)
)

// yamlLines lays a text out so that a node's line and column lead to its first character.
func yamlLines(text string) (lines [][]rune) {
	for _, line := range yamlBreak.Split(text, -1) {
		lines = append(lines, []rune(line))
	}
	return lines
}

// dropped refuses a value of which YAML would silently drop a part. Without its "! ", a shell
// command tests the opposite; without its "#12 and on", a goal says something else.
func (c *converter) dropped(y *yaml.Node) error {
	if y.Style&yaml.TaggedStyle == 0 && c.startsWith(y, '!') {
		return problem{y.Line, `YAML drops a "!" at the start of a value; put the whole value in quotes`}
	}
	if y.Kind == yaml.ScalarNode && y.Style == 0 && y.ShortTag() == "!!str" && tightComment.MatchString(y.LineComment) &&
		(strings.Contains(y.Value, " ") || strings.ContainsAny(y.LineComment[1:2], "0123456789")) {
		return problem{y.Line, fmt.Sprintf("YAML drops %s as a comment; put the whole value in quotes, or for a comment put a space after the #", quote(y.LineComment))}
	}
	return nil
}

func (c *converter) startsWith(y *yaml.Node, first rune) bool {
	line, column := y.Line-1, y.Column-1
	return line >= 0 && line < len(c.lines) && column >= 0 && column < len(c.lines[line]) && c.lines[line][column] == first
}
