package cluster

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Every request is a POST beneath this path, with the token. Its body and its answer are packs: one
// JSON value and any blobs. A refusal is a list of reasons, and 410 says that the job is over.
//
//	/hello             greeting -> whether the machine is drained
//	/jobs/JOB/alive    -> whether to stop
//	/jobs/JOB/order    -> order
//	/jobs/JOB/blobs    hashes -> blobs
//	/jobs/JOB/ready    ready -> campaign.Task, once the run is reserved
//	/jobs/JOB/report   report and blobs -> whether to stop
//	/jobs/JOB/call     call.Request -> call.Reply
//	/jobs/JOB/aside    aside and blobs
const api = "/v1"

// The headers that carry a [machines.Credential].
const (
	nameHeader      = "Runagent-Machine"
	keyHeader       = "Runagent-Key"
	admissionHeader = "Runagent-Admission"
)

// greeting is what a machine says of itself every greetEvery.
type greeting struct {
	Version string `json:"version"`
	Jobs    int    `json:"jobs"`
	Leaving bool   `json:"leaving,omitempty"`
}

const greetEvery = 2 * time.Second

// cutByShutdown is the Cut of a job whose machine was stopped cleanly. Every release sends these words.
const cutByShutdown = "it was shut down"

// order is a job as its machine gets it.
type order struct {
	Terms  campaign.Terms `json:"terms"`
	Role   string         `json:"role"`
	Scope  roles.Scope    `json:"scope"`
	Sealed bool           `json:"sealed"`
	// Tools are those of [campaign.Job].
	Tools string `json:"tools,omitempty"`
	// Source has Binding, and lists no changes: a parcel has each repository's manifest.
	Source  evidence.Source `json:"source"`
	Binding string          `json:"binding"`
	// Changed are the files, as REPO/PATH, that differ from the baseline.
	Changed []evidence.Path `json:"changed"`
	// Tags name the tag nearest to each repository's baseline, or are "".
	Tags    map[string]string `json:"tags"`
	Parcels []parcel          `json:"parcels"`
}

// bindingOf is the binding that the order's source has once its repositories hold these files.
func (o order) bindingOf(manifests map[string]evidence.Manifest) string {
	source := o.Source
	source.Repos = slices.Clone(source.Repos)
	for i, tree := range source.Repos {
		source.Repos[i].Digest = manifests[tree.Name].DigestWithPins(tree.Pins)
	}
	return source.Binding()
}

// parcel is a set of files for one place.
type parcel struct {
	Place place  `json:"place"`
	Name  string `json:"name"`
	// Manifest is the hash of the blob that lists them.
	Manifest string `json:"manifest"`
}

// place is a kind of folder on the machine.
type place string

const (
	// inSource is a repository's bound files, and besideSource its artifacts that git ignores.
	inSource     place = "source"
	besideSource place = "artifacts"
	// inBaseline has the baseline's version of the changed files.
	inBaseline place = "baseline"
	// inCheckout has what the canonical checkout gives: `copy`, the inputs and campaign/.
	inCheckout place = "checkout"
	// inChange has the files that a judge reads.
	inChange place = "change"
)

// ready says that a machine has verified the files and can begin, or why it cannot.
type ready struct {
	Host campaign.Host `json:"host"`
	// Folders are where the parcels went, by PLACE/NAME.
	Folders map[string]string `json:"folders"`
	Reasons []schema.Reason   `json:"reasons"`
}

// report is the next piece of what happened. One that is sent again has the same Seq, and does nothing.
type report struct {
	Seq    int     `json:"seq"`
	Heard  bool    `json:"heard,omitempty"`
	Frames []frame `json:"frames,omitempty"`
	Source *delta  `json:"source,omitempty"`
	End    *end    `json:"end,omitempty"`
}

// frame has one of its fields.
type frame struct {
	Log    []byte             `json:"log,omitempty"`
	Event  *campaign.Event    `json:"event,omitempty"`
	Tests  json.RawMessage    `json:"tests,omitempty"`
	Result *campaign.Evidence `json:"result,omitempty"`
}

// delta turns the source as last reported into the one with Binding. Both maps are by repository.
type delta struct {
	Binding string                       `json:"binding"`
	Changes map[string][]evidence.Change `json:"changes"`
	// Artifacts are files that git ignores, and that a checkpoint is about to cite.
	Artifacts map[string][]evidence.Change `json:"artifacts,omitempty"`
}

type end struct {
	Result  campaign.Report `json:"result"`
	Reasons []schema.Reason `json:"reasons"`
	// Cut says why the machine ended the work, if the agent did not itself.
	Cut string `json:"cut"`
	// Log is the hash of all that the frames held.
	Log string `json:"log"`
}

// aside is all that an attempt did, sent after it was fenced off.
type aside struct {
	Run     string `json:"run"`
	Machine string `json:"machine"`
	End     end    `json:"end"`
	Source  delta  `json:"source"`
}
