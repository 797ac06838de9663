package config

import "github.com/runagent/runagent/schema"

// LandByPull is the value of `land` with which work reaches the forge's branches through pull requests.
const LandByPull = "pull-request"

// OnForge reports whether a repository's baselines come from the forge, and its work is offered there.
func OnForge(cfg Config, repo string) bool {
	return cfg.Land == LandByPull && cfg.ForgeRepo(repo) != ""
}

func (c *reader) checkLand() []schema.Reason {
	cfg, at := c.Config, []string{"land"}
	switch {
	case cfg.Land != LandByPull:
		return nil
	case cfg.Forge.Kind == "":
		return []schema.Reason{c.invalid(at, "`land: pull-request` needs `forge`: add it")}
	case cfg.Forge.Builder.Login == "":
		return []schema.Reason{c.invalid(at, "pull requests are opened by an account of their own: add `builder: {login: builder, token_env: BUILDER_TOKEN}` to forge")}
	}
	for _, name := range cfg.RepoNames() {
		if OnForge(cfg, name) {
			return nil
		}
	}
	return []schema.Reason{c.invalid(at, "none of the repositories is on the forge: add `OWNER/NAME: {repo: %s}` to forge.repos", cfg.RepoNames()[0])}
}
