package roles

import "encoding/json"

// testRules says how a contract's checks treat tests.
type testRules struct {
	ByName, FailsBefore, MayEdit bool
}

// TestRules reads them from the contract that the run is shown. Without one, none applies.
func (v view) TestRules() (rules testRules) {
	var contract struct {
		EditsTests bool `json:"edits_tests"`
		Criteria   []struct {
			Report      string `json:"report"`
			FailsBefore bool   `json:"fails_before"`
		} `json:"criteria"`
	}
	if json.Unmarshal(v.Contract, &contract) != nil {
		return rules
	}
	rules.MayEdit = contract.EditsTests
	for _, criterion := range contract.Criteria {
		rules.ByName = rules.ByName || criterion.Report != ""
		rules.FailsBefore = rules.FailsBefore || criterion.FailsBefore
	}
	return rules
}
