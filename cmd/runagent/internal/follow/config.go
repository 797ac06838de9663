package follow

import (
	"bytes"
	"os"
	"reflect"

	"github.com/runagent/runagent/campaign"
)

// Reopen follows the configuration, and reports whether it changed. After a change, the next
// [Follower.Scan] reads every contract again.
//
// Only an unchanged file that opened well spares opening the campaign. A missing file decides
// nothing: [campaign.Open] knows where else to look, and what is wrong if it finds none.
func (f *Follower) Reopen() (changed bool) {
	file, readErr := os.ReadFile(campaign.ConfigFile(f.Campaign.Home))
	sameFile := f.generation > 0 && bytes.Equal(file, f.configFile)
	if sameFile && readErr == nil && f.Broken == nil {
		return false
	}
	reopened, err := f.Campaign.Reopen()
	changed = !sameFile || !sameError(err, f.Broken)
	if err == nil {
		changed = changed || !reflect.DeepEqual(reopened.Config, f.Campaign.Config)
		f.Campaign = reopened
	}
	f.configFile = file
	f.Broken = err
	if changed {
		f.generation++
	}
	return changed
}

func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
