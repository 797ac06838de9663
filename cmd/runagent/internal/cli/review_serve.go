package cli

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/cluster"
	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/cmd/runagent/internal/watch"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

func (a *app) reviewServeCommand() *cobra.Command {
	var address string
	var jobs int
	var every time.Duration
	cmd := &cobra.Command{
		Use: "serve", Short: "Review on signed webhooks, and sync from time to time", Args: cobra.NoArgs,
		Long: "Take signed webhooks at POST /webhook, and sync from time to time. GET /health answers while it is up,\n" +
			"GET /ready gives 503 while the forge, Temporal or the judge is failing, and GET /metrics is for Prometheus.\n" +
			"It also runs the watches and the digest. Its judges always run in the sealed sandbox.\n\n" +
			"It logs JSON lines on stderr. Ctrl-C ends it, and the next start takes up unfinished reviews.\n" +
			"It speaks plain HTTP: put it behind your own TLS proxy.",
		Example: "  runagent review serve --listen 127.0.0.1:7434",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if every < time.Second {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent review serve --help", "--sync takes a second or more"))
			}
			engine, o, err := a.openEngine(ctx, slog.New(slog.NewJSONHandler(os.Stderr, nil)))
			if err != nil {
				return err
			}
			m := monitor.New(version(), account.Scrubber(o.Campaign.Config))
			// Dismissals need no machine, and must not wait for Temporal.
			stop, err := cluster.Coordinate(ctx, o.Campaign, cluster.Options{
				Name: cluster.Serve, Patient: true, Monitor: m, Say: func(note string) { o.Log.Warn(note) },
			})
			if err != nil {
				return err
			}
			defer stop()
			server, err := review.NewServer(ctx, engine, m, chores(engine, o, m)...)
			if err != nil {
				return err
			}
			listener, err := listen(address, "runagent review serve --listen 127.0.0.1:0")
			if err != nil {
				return err
			}
			a.announce("Webhooks go to %s (Ctrl-C ends it)", "http://"+listener.Addr().String()+"/webhook")
			return server.Serve(ctx, listener, jobs, every)
		}),
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7434", "serve on `ADDR`, as HOST:PORT; the port 0 picks a free one")
	cmd.Flags().DurationVar(&every, "sync", 5*time.Minute, "sync at the start, and then after each `DURATION`")
	return jobsFlag(cmd, &jobs, 2, jobsHelp)
}

// chores read the configuration anew each time.
func chores(engine *review.Engine, o review.Options, m *monitor.Monitor) []review.Chore {
	watching := func(step func(context.Context, *watch.Watcher, call.Person) ([]string, error)) func(context.Context) error {
		return func(ctx context.Context) error {
			c, err := o.Campaign.Reopen()
			if err != nil {
				return err
			}
			w, err := watch.New(c, o.By)
			if err != nil {
				return err
			}
			note := func(text string) { o.Log.Warn("watched", "note", text) }
			changed, err := step(ctx, w, call.Person{Session: call.Session{Campaign: c, By: o.By, OnNote: note}})
			for _, id := range changed {
				o.Log.Info("watched", "contract", id)
			}
			return err
		}
	}
	look := func(ctx context.Context, w *watch.Watcher, _ call.Person) ([]string, error) { return w.Look(ctx) }
	startReviews := func(ctx context.Context, w *watch.Watcher, person call.Person) ([]string, error) {
		return w.Review(ctx, person.StartReview)
	}
	all := []review.Chore{
		{Name: "following the offers", Do: func(ctx context.Context) error {
			c, err := o.Campaign.Reopen()
			if m.Report(monitor.Configuration, err); err != nil {
				return err
			}
			promoted, err := offer.Follow(ctx, c)
			for _, id := range promoted {
				o.Log.Info("promoted", "contract", id)
			}
			return err
		}},
		{Name: "the watch", Do: watching(look), Then: watching(startReviews)},
		{Name: "the watch on issues", Do: watching(func(ctx context.Context, _ *watch.Watcher, person call.Person) ([]string, error) {
			return person.WatchIssues(ctx)
		})},
	}
	if !config.SlackToken(o.Campaign.Config).Given() {
		return all
	}
	return append(all, review.Chore{Name: "the digest", Do: func(ctx context.Context) error {
		messages, err := engine.Digest(ctx, review.DigestOptions{Scheduled: true})
		for _, m := range messages {
			o.Log.Info("digest", "channel", m.Channel, "state", m.State, "pulls", m.Pulls, "advice", m.Advice())
		}
		return err
	}})
}
