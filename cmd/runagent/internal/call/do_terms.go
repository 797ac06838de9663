package call

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/glob"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

var (
	asciiWord = lazy.Regexp(`[a-z0-9]+`)
	// inWord matches the accents and apostrophes that do not end a word.
	inWord = lazy.Regexp(`[\p{Mn}'’]`)
)

// slug joins the first words of a text into an id of at most limit bytes. It is "" if the text has no Latin letter or digit.
func slug(text string, limit int) (id string) {
	text = inWord().ReplaceAllString(norm.NFD.String(strings.ToLower(text)), "")
	for _, word := range asciiWord().FindAllString(text, 6) {
		if id == "" {
			id = word[:min(len(word), limit)]
		} else if len(id)+1+len(word) > limit {
			break
		} else {
			id += "-" + word
		}
	}
	return id
}

// ownCriterion names the nth criterion of its kind, so that it takes the place of no standing one.
func ownCriterion(cfg campaign.Config, kind string, n int) string {
	id := kind
	if n > 1 {
		id = fmt.Sprint(kind, "-", n)
	}
	for slices.ContainsFunc(cfg.Criteria, func(standing campaign.Criterion) bool { return standing.ID == id }) {
		id = "own-" + id
	}
	return id
}

// placeOf returns the innermost repository that holds dir, and the path of dir in that.
// Elsewhere it is the top of the first repository.
func placeOf(c *campaign.Campaign, dir string) (repo, folder string) {
	repo, folder = c.Config.RepoNames()[0], "."
	dir, _ = filepath.EvalSymlinks(dir)
	top := ""
	for name, known := range c.Config.Repos {
		if within, err := filepath.Rel(known.Dir(), dir); err == nil && filepath.IsLocal(within) && len(known.Dir()) > len(top) {
			repo, folder, top = name, within, known.Dir()
		}
	}
	return repo, folder
}

// scopeOf makes a contract's `write`. A glob starts in the folder of the repository here, as git's paths do,
// unless it begins with the name of a repository which is no name in that folder.
func scopeOf(cfg campaign.Config, here, folder string, globs []string) (map[string][]string, error) {
	write := map[string][]string{}
	if len(globs) == 0 {
		for name := range cfg.Repos {
			write[name] = []string{"**"}
		}
	}
	for _, given := range globs {
		repo, pattern, _ := strings.Cut(given, "/")
		if _, named := cfg.Repos[repo]; named && disk.Gone(filepath.Join(cfg.Repos[here].Dir(), folder, repo)) {
			pattern = cmp.Or(pattern, "**")
		} else if repo, pattern = here, given; folder != "." && !path.IsAbs(given) && !strings.HasPrefix(given, "!") {
			pattern = path.Join(glob.Literal(folder), given)
		}
		if err := glob.Check(pattern); err != nil {
			return nil, schema.Refuse(schema.Because(schema.InvalidInput, doHelp, "--write: %v", err))
		}
		write[repo] = append(write[repo], pattern)
	}
	return write, nil
}

// inFolder has a command run where the person gave it. A folder that is not committed is in no checkout that a check gets.
func inFolder(ctx context.Context, repo campaign.Repo, folder, command string) string {
	if folder == "." {
		return command
	}
	files, _ := git.Repo{Dir: repo.Dir()}.FilesAt(ctx, "HEAD") // With no commit, accepting the contract is refused.
	if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(file, folder+"/") }) {
		return command
	}
	return campaign.Command("cd", "./"+folder) + " || exit; " + command
}
