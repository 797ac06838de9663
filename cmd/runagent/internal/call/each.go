package call

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// Each carries out requests that each yield a contract, and goes on past those that are refused.
// Refused submissions are tried again while others go through, so that their order need not follow
// their dependencies.
func Each(ctx context.Context, send Sender, requests []Request) (*Reply, error) {
	for all := (&Reply{Contracts: []*campaign.Status{}}); ; {
		var found schema.Findings
		var refused []Request
		for _, req := range requests {
			reply, err := send(ctx, req)
			if err == nil {
				err = reply.Err()
			}
			if found.Take(err); err != nil {
				refused = append(refused, req)
			} else {
				all.Contracts, all.Notes = append(all.Contracts, reply.Contract), append(all.Notes, reply.Notes...)
			}
		}
		if len(refused) == 0 || len(refused) == len(requests) || refused[0].Op != Submit {
			return all, found.Err()
		}
		requests = refused
	}
}
