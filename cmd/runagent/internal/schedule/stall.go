package schedule

import "github.com/runagent/runagent/schema"

// stalled tells a person that a contract's job cannot get a machine. It is called from that job,
// which goes on waiting.
func (d *driver) stalled(id string, why schema.Reason) {
	d.events <- func() {
		if contract := d.Contract(id); contract.Step != nil {
			// No hold is recorded: `status` reads the coordinator's view, which does not go stale.
			d.tell(d.interrupt, standing{Contract: contract, reasons: []schema.Reason{why}, person: true, recorded: true})
		}
	}
}
