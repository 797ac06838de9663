package project

import (
	"net/url"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/forge/forgename"
	"github.com/runagent/runagent/internal/lazy"
)

// Forge is where a repository seems to be hosted, by the address of a remote alone.
type Forge struct {
	// Kind is "" if that is no forge that runagent knows. URL is "" for github.com.
	Kind, URL string
	// Repo is OWNER/NAME.
	Repo string
}

var (
	scpAddress = lazy.Regexp(`^([^/:]+):/?([^/].*)$`)
	plainHost  = lazy.Regexp(`^[\w.:\[\]-]+$`)
	plainPath  = lazy.Regexp(`^[\w./~-]*$`)
	// gitHubCom includes the names that people give it in their SSH configuration, such as github.com-work.
	gitHubCom  = lazy.Regexp(`^(?:(?:www\.|ssh\.)?github\.com|github)(?:[-_]\w+)*$`)
	gitHubHost = lazy.Regexp(`^github\.|\.ghe\.com$`)
	giteaHost  = lazy.Regexp(`gitea|forgejo|^codeberg\.org$`)
	otherHost  = lazy.Regexp(`gitlab|bitbucket|azure|visualstudio|amazonaws|googlesource|gitee|huggingface|heroku|sourceforge|sr\.ht$`)
)

// forgeAt reads the address of a remote. It keeps no user, password or query. A host of no known kind
// that serves OWNER/NAME over HTTP is taken for a Gitea.
func forgeAt(address string) Forge {
	if scp := scpAddress().FindStringSubmatch(address); scp != nil && !strings.Contains(address, "://") {
		address = "ssh://" + scp[1] + "/" + scp[2]
	}
	u, err := url.Parse(address)
	if err != nil || !plainHost().MatchString(u.Host) || !plainPath().MatchString(u.Path) {
		return Forge{}
	}
	parts := strings.Split(strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"), "/")
	prefix, repo := parts[:max(len(parts)-2, 0)], strings.Join(parts[max(len(parts)-2, 0):], "/")
	host, overHTTP := strings.ToLower(u.Hostname()), u.Scheme == "http" || u.Scheme == "https"
	site := "https://" + host // The port of SSH is not that of the pages.
	if overHTTP {
		site = strings.Join(append([]string{u.Scheme + "://" + u.Host}, prefix...), "/")
	}
	switch {
	case !forgename.ValidRepo(repo):
	case gitHubCom().MatchString(host):
		return Forge{Kind: forgename.GitHub, Repo: repo}
	case gitHubHost().MatchString(host):
		return Forge{Kind: forgename.GitHub, URL: site, Repo: repo}
	case giteaHost().MatchString(site), giteaHost().MatchString(host), overHTTP && len(prefix) == 0 && !otherHost().MatchString(host):
		return Forge{Kind: forgename.Gitea, URL: site, Repo: repo}
	}
	return Forge{}
}

// OnForge lists the repositories that seem to be on one forge, which is that of the first that has any.
func (c Config) OnForge() (repos []Repo) {
	for _, repo := range c.Repos {
		listed := slices.ContainsFunc(repos, func(r Repo) bool { return strings.EqualFold(r.Forge.Repo, repo.Forge.Repo) })
		if repo.Forge.Kind != "" && !listed && (repos == nil || repos[0].Forge.URL == repo.Forge.URL) {
			repos = append(repos, repo)
		}
	}
	return repos
}

// Report returns a sentence that suggests pull requests, if a repository seems to be on a forge.
func (c Config) Report() []string {
	repos := c.OnForge()
	if repos == nil {
		return nil
	}
	at, host := repos[0].Forge, "GitHub"
	if at.Kind == forgename.Gitea {
		host = at.URL + ", which looks like a Gitea"
	}
	return []string{repos[0].Name + " is " + at.Repo + " on " + host +
		". To have `drive` open pull requests there, uncomment `land: pull-request` and `forge` in campaign/campaign.yaml."}
}
