package review

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/slack"
	"github.com/runagent/runagent/schema"
)

// digestRef names the stream of the digest's messages.
var digestRef = forge.Ref{Repo: "digest"}

// Message is one post of the digest, or one that is held back.
type Message struct {
	Channel string   `json:"channel"`
	Pulls   []string `json:"pulls"`
	// State is posting, and then posted, failed or unknown. Only a failed one is tried again.
	// The ledger never has held, which is for a channel that is not enabled, or ready, for a dry run.
	State string `json:"state"`
	// Text is what is posted.
	Text string `json:"text,omitempty"`
}

// told is a message in the ledger. It is written before Slack is asked, so a crash may lose a
// message and never repeats one.
type told struct {
	Channel string   `json:"channel"`
	Pulls   []string `json:"pulls"`
	State   string   `json:"state"`
}

// digest is the state of that stream.
type digest struct {
	// tellings has the last word on each pull request, and posted the time of each channel's last message.
	tellings map[string]told
	posted   map[string]time.Time
}

func (e told) apply(s *state, at time.Time) {
	if s.tellings == nil {
		s.digest = digest{map[string]told{}, map[string]time.Time{}}
	}
	for _, pull := range e.Pulls {
		s.tellings[pull] = e
	}
	if e.State == "posted" || e.State == "unknown" {
		s.posted[e.Channel] = at
	}
}

func (d digest) isTold(pull string) bool {
	state := d.tellings[pull].State
	return state != "" && state != "failed"
}

// DigestOptions say what a digest may do.
type DigestOptions struct {
	DryRun bool
	// Scheduled leaves out a channel that has had a message within digest.every.
	Scheduled bool
}

// maxMerges keeps a message within what Slack shows whole.
const maxMerges = 10

// Digest tells each repository's channel of the merges that stood on our approval and are not told yet.
func (e *Engine) Digest(ctx context.Context, o DigestOptions) (messages []Message, err error) {
	c := e.assessor.Campaign
	client := slack.Client{URL: c.Config.Digest.URL}
	if !config.SlackToken(c.Config).Given() {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent digest --help", "the campaign has no digest: add `digest: {token_env: SLACK_TOKEN}` to campaign/campaign.yaml"))
	}
	if client.Token, err = account.Secret(config.SlackToken(c.Config)); err != nil && !o.DryRun {
		return nil, err
	}
	release, err := e.journal.hold("digest")
	if errors.Is(err, disk.ErrHeld) {
		return nil, errDigestBusy
	} else if err != nil {
		return nil, err
	}
	defer release()
	s, err := e.journal.read(digestRef)
	if err != nil {
		return nil, err
	}
	messages, err = e.compose(ctx, s.digest, o)
	errs := []error{err}
	for i, m := range messages {
		switch {
		case o.DryRun:
		case m.State == "unknown":
			errs = append(errs, e.tell(ctx, m))
		case m.State == "ready":
			messages[i].State, err = e.post(ctx, client, m)
			errs = append(errs, err)
		}
	}
	return messages, e.Failed(errors.Join(errs...))
}

var errDigestBusy = schema.Refuse(schema.Because(schema.RunActive, "runagent digest", "another digest is being posted: try again when it ends"))

// tell records a message's state. Under the lock, it refuses to begin one with a merge that is told already.
func (e *Engine) tell(ctx context.Context, m Message) (refused error) {
	_, err := e.journal.update(ctx, digestRef, func(s *state) entry {
		if m.State == "posting" && slices.ContainsFunc(m.Pulls, s.isTold) {
			refused = errDigestBusy
			return nil
		}
		return told{m.Channel, m.Pulls, m.State}
	})
	return errors.Join(err, refused)
}

func (e *Engine) post(ctx context.Context, client slack.Client, m Message) (state string, err error) {
	m.State = "posting"
	if err := e.tell(ctx, m); err != nil {
		return "failed", err
	}
	ctx = context.WithoutCancel(ctx)
	switch err = client.Post(ctx, m.Channel, m.Text); {
	case err == nil:
		m.State = "posted"
	case errors.Is(err, slack.ErrUnknown):
		m.State = "unknown"
	default:
		m.State = "failed"
	}
	if err != nil {
		err = schema.Refuse(schema.Because(schema.ReviewFailed, "runagent digest", "the digest for %s: %s", m.Channel, e.failure(err).Reason))
	}
	return m.State, errors.Join(err, e.tell(ctx, m))
}

// compose gathers what is to be told, by channel. It also reports a message that a crash cut off.
func (e *Engine) compose(ctx context.Context, d digest, o DigestOptions) (messages []Message, err error) {
	add := func(channel, state string, ref forge.Ref, line string) {
		i := slices.IndexFunc(messages, func(m Message) bool {
			return m.Channel == channel && m.State == state && (state != "ready" || len(m.Pulls) < maxMerges)
		})
		if i < 0 {
			i, messages = len(messages), append(messages, Message{Channel: channel, State: state, Text: "*Merged with runagent's approval*"})
		}
		messages[i].Pulls, messages[i].Text = append(messages[i].Pulls, ref.String()), messages[i].Text+"\n"+line
	}
	refs, err := e.journal.refs()
	errs, channels := []error{err}, map[string]channel{}
	for _, ref := range refs {
		last := d.tellings[ref.String()]
		if d.isTold(ref.String()) && last.State != "posting" {
			continue
		}
		s, err := e.merged(ctx, ref, !o.Scheduled)
		if errs = append(errs, err); s == nil {
			continue
		} else if last.State == "posting" {
			add(last.Channel, "unknown", ref, digestLine(ref, s.seen))
			continue
		}
		to, known := channels[ref.Repo]
		if !known {
			to, err = e.channelOf(ctx, ref.Repo)
			channels[ref.Repo], errs = to, append(errs, err)
		}
		switch early := e.now().Sub(d.posted[to.name]) < time.Duration(e.assessor.Campaign.Config.Digest.Every); {
		case o.Scheduled && early:
		case !to.enabled:
			add(to.name, "held", ref, digestLine(ref, s.seen))
		default:
			stood, err := e.stood(ctx, ref, s.valid().ID)
			if errs = append(errs, err); stood {
				add(to.name, "ready", ref, digestLine(ref, s.seen))
			}
		}
	}
	return messages, errors.Join(errs...)
}

// merged returns the state of a pull request that was merged under our approval, or nil.
// With ask, the forge is asked about one that was open when last seen.
func (e *Engine) merged(ctx context.Context, ref forge.Ref, ask bool) (*state, error) {
	s, err := e.journal.read(ref)
	if err == nil && ask && s.seen.Open && s.valid() != nil {
		if _, s, err = e.look(ctx, ref, false); err == nil && s.seen.Open {
			err = e.withdraw(ctx, ref)
		}
	}
	if err != nil || !s.seen.Merged || s.valid() == nil {
		return nil, err
	}
	return s, nil
}

// stood asks whether a person had dismissed the approval, which a sync need not have noticed.
func (e *Engine) stood(ctx context.Context, ref forge.Ref, id int64) (bool, error) {
	listed, err := e.forge.Reviews(ctx, ref)
	stands := slices.ContainsFunc(listed, func(r forge.Review) bool { return r.ID == id && r.State == forge.Approved })
	if err == nil && !stands {
		_, err = e.journal.update(ctx, ref, func(*state) entry { return dismissed{ID: id} })
	}
	return stands, err
}

var pageForm = lazy.Regexp(`^https?://[\w.:/~-]+$`)

func digestLine(ref forge.Ref, v sight) string {
	name := ref.String()
	if pageForm().MatchString(v.URL) {
		name = "<" + v.URL + "|" + name + ">"
	}
	return fmt.Sprintf("• %s at %.12s: %s", name, v.Head, slack.Escape(v.Title))
}

// Advice says why a message was not posted and what a person can do, or is "".
func (m Message) Advice() string {
	switch {
	case m.State == "held" && m.Channel == "":
		return "no channel is known: set digest_channel in .runagent/review.yaml on the default branch"
	case m.State == "held":
		return "the channel is only guessed from a team's name; if it is right, run: " + campaign.Command("runagent", "digest", "enable", strings.TrimPrefix(m.Channel, "#"))
	case m.State == "unknown":
		return "Slack may or may not have it, so it is not sent again"
	}
	return ""
}
