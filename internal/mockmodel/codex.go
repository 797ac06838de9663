package mockmodel

import (
	"encoding/json"
	"fmt"
)

// CodexSettings returns the settings by which a role reaches this server. The role must pass on
// MOCK_KEY, with any value. With model m1, Codex's shell tool is exec_command.
func (s *Server) CodexSettings() json.RawMessage {
	return fmt.Appendf(nil, `{"model_provider":"mock","model_providers":{"mock":{"name":"mock","base_url":"%s/v1",`+
		`"env_key":"MOCK_KEY","wire_api":"responses","request_max_retries":0,"stream_max_retries":1}}}`, s.URL)
}
