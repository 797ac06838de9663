package board

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"html/template"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/schema"
)

// Actions carries out what a page asks for, as the person who started the board.
type Actions struct {
	c  *campaign.Campaign
	by campaign.Caller
	// secret is only ever in this process's memory, in the one URL that is printed, and in the person's browser.
	secret string

	// busy counts the actions and errands under way.
	busy sync.WaitGroup
	mu   sync.Mutex
	// tried has the outcome of each request, by its digest, so that one that is sent again is not done again.
	tried map[string]func() outcome
	// errands has the last errand of each contract.
	errands map[string]*errand
}

// NewActions makes a new secret.
func NewActions(c *campaign.Campaign, by campaign.Caller) *Actions {
	return &Actions{c: c, by: by, secret: rand.Text(), tried: map[string]func() outcome{}, errands: map[string]*errand{}}
}

// wait returns once all that was started has ended, as it does soon after the board's context has.
func (a *Actions) wait() { a.busy.Wait() }

// outcome is the answer to an action.
type outcome struct {
	call.Answer
	// Contract is the one that the action has made, if any.
	Contract string   `json:"contract,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// Done says in a few words what was done, if OK.
	Done string `json:"-"`
	// HTML says the same for the page.
	HTML template.HTML `json:"html"`
}

// done has the words for each action that went well. USD stands for the amount.
var done = map[string]string{
	"accept": "Accepted.", "cancel": "Cancelled.", "tell": "The direction is recorded.", "resolve": "Decided.",
	"budget": "Its budget is now USD.", "campaign-budget": "The campaign's budget is now USD.",
	"approve": "Approved.", "reject": "Rejected. The worker hears why in its next run.", "promote": "It has passed the gate.",
	"rebase": "Rebased.", "stop": "Stopped. Its work is kept.", "do": "Taken up.", "launch": "Taken up.", "revert": "Taken up.",
}

// mostRequestBytes has room for a reason and all the findings that a verdict takes. keptOutcomes bounds tried.
const mostRequestBytes, keptOutcomes = 1 << 20, 1000

// serve acts under ctx, which is the board's, so that a lost connection leaves nothing half done.
func (a *Actions) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	var result outcome
	status := http.StatusOK
	if req, body, refusal := a.admit(w, r); refusal != nil {
		status = refusal.status
		result.Set(schema.Refuse(refusal.reason))
	} else {
		a.busy.Add(1)
		defer a.busy.Done()
		result = a.once(ctx, req, digest(string(body)))
	}
	shown, err := render("outcome", result)
	if result.HTML = shown.HTML; err == nil {
		sendJSON(w, status, result)
	}
	return err
}

// turnedAway is why a request is not even tried.
type turnedAway struct {
	status int
	reason schema.Reason
}

func (a *Actions) admit(w http.ResponseWriter, r *http.Request) (req action, body []byte, refusal *turnedAway) {
	const start = "runagent board --actions"
	if new(http.CrossOriginProtection).Check(r) != nil {
		return req, nil, &turnedAway{http.StatusForbidden, schema.Because(schema.NotAuthorized, start, "only the board's own page may act")}
	}
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.secret)) != 1 {
		return req, nil, &turnedAway{http.StatusForbidden, schema.Because(schema.NotAuthorized, start,
			"this page lacks the board's secret, which is new at each start: open the whole URL that was printed last")}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, mostRequestBytes))
	if err == nil {
		err = json.Unmarshal(body, &req)
	}
	if err != nil {
		return req, nil, &turnedAway{http.StatusBadRequest, schema.Because(schema.InvalidInput, "runagent board --help",
			"the request is no JSON of at most 1 MiB: %v", err)}
	}
	return req, body, nil
}

// once gives a request that has an id, and comes again, the outcome of its first time.
func (a *Actions) once(ctx context.Context, req action, key string) outcome {
	try := sync.OnceValue(func() (result outcome) {
		result.Set(a.do(ctx, req, &result))
		result.Done = strings.Replace(done[req.Op], "USD", campaign.Spend{USD: req.BudgetUSD}.String(), 1)
		return result
	})
	if req.ID == "" {
		return try()
	}
	a.mu.Lock()
	earlier := a.tried[key]
	if earlier == nil {
		if len(a.tried) >= keptOutcomes {
			clear(a.tried)
		}
		a.tried[key] = try
	}
	a.mu.Unlock()
	if earlier == nil {
		return try()
	}
	result := earlier()
	result.Notes = append(slices.Clone(result.Notes), "This is the answer to an earlier press, which had not arrived. Nothing was done again.")
	return result
}
