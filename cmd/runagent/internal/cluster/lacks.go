package cluster

import (
	"cmp"
	"slices"
	"sync"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/schema"
)

// lacks remembers the machines that miss a program of a contract's checks, so that others get them.
type lacks struct {
	mu sync.Mutex
	// byContract has the latest for each contract.
	byContract map[string]lack
}

// lack is about the checks of one source under one contract. reasons are by machine.
type lack struct {
	binding, digest string
	reasons         map[string]schema.Reason
}

// of returns the reasons for a job, or nil. The caller holds mu.
func (l *lacks) of(job campaign.Job) map[string]schema.Reason {
	if known := l.byContract[job.State.ID]; job.Role == "" && known.binding == job.Source.Binding && known.digest == job.State.Digest {
		return known.reasons
	}
	return nil
}

func (l *lacks) has(job campaign.Job, machine string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, lacking := l.of(job)[machine]
	return lacking
}

// noteLack takes in how a seat's checks ended, and reports whether its machine lacks one of their programs.
func (co *coordinator) noteLack(s *seat, ending error) bool {
	if s.job.Role != "" {
		return false
	}
	l, id := &co.lacks, s.job.State.ID
	l.mu.Lock()
	defer l.mu.Unlock()
	if ending == nil || schema.Reasons(ending)[0].Code != schema.ClusterFailed {
		delete(l.byContract, id)
		return false
	}
	if l.byContract == nil {
		l.byContract = map[string]lack{}
	}
	if l.of(s.job) == nil {
		l.byContract[id] = lack{s.job.Source.Binding, s.job.State.Digest, map[string]schema.Reason{}}
	}
	reason := schema.Reasons(ending)[0]
	l.of(s.job)[s.Host().Machine] = reason
	co.note(id + ": " + reason.Message)
	return true
}

// lackedEverywhere ends the search for a machine.
type lackedEverywhere struct{ schema.Refusal }

// requireAble fails once every joined machine has lacked a program of the job's checks. It then
// forgets that, since a person will have been asked to install it before the next try.
func (co *coordinator) requireAble(job campaign.Job) error {
	view, l := co.view(), &co.lacks
	l.mu.Lock()
	defer l.mu.Unlock()
	var reasons schema.Refusal
	for _, m := range view.Machines {
		if reason, lacking := l.of(job)[m.Name]; lacking {
			reasons = append(reasons, reason)
		} else if m.State == machines.Joined {
			return nil
		}
	}
	if !view.Complete || reasons == nil {
		return nil
	}
	delete(l.byContract, job.State.ID)
	slices.SortFunc(reasons, func(a, b schema.Reason) int { return cmp.Compare(a.Message, b.Message) })
	return lackedEverywhere{reasons}
}
