package message

import "github.com/runagent/runagent/internal/lazy"

// reference is how a forge's issue or pull request is named: #7, !7, GH-7, OWNER/REPO#7, or by its address.
const reference = `((?:[\w.-]+/[\w.-]+)?[#!]\d|GH-\d|https?://\S+/(?:issues|pulls?)/\d)`

// closing matches a reference after a word with which a commit closes or reopens it. At the start of a text,
// such a word may come from what is put before it, as the "fix:" of a template.
var closing = lazy.Regexp(`(?i)(^|(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|reopen(?:s|ed)?)\b[ :]*)` + reference)

// closeNothing makes "Fixes #7" into "Fixes issue #7", which a forge still links to, but does not act on.
func closeNothing(line string) string { return closing().ReplaceAllString(line, "${1}issue ${2}") }
