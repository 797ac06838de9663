package gateway

import (
	"net/http"
	"strconv"
	"time"

	"github.com/runagent/runagent/internal/lazy"
)

// Trouble is why a provider turned a call away, where that is no fault of the call. It is empty for any other answer.
type Trouble string

// The kinds of trouble. The first two pass with time, and the last needs a person.
const (
	RateLimited Trouble = "rate limited"
	Unavailable Trouble = "unavailable"
	Exhausted   Trouble = "exhausted"
)

var (
	statusWords = lazy.Regexp(`(?i)\b(?:status(?: code)?|API Error|HTTP):? ([45]\d\d)\b`)
	spentWords  = lazy.Regexp(`(?i)credit balance is too low|insufficient[ _](?:quota|credits?|balance|funds)|out of credits|` +
		`exceeded your current quota|quota exceeded\. check your plan|spend(?:ing)?[ _](?:cap|limit)|` +
		`billing[ _](?:error|hard[ _]limit)|specified (?:\w+ )?API usage limits|budget has been exceeded`)
	// Gemini words a limit of a minute like a quota that is used up, and adds when to come back.
	briefWords   = lazy.Regexp(`(?i)retry in \d|"retryDelay"|per ?minute`)
	dailyWords   = lazy.Regexp(`(?i)per ?day`)
	crowdedWords = lazy.Regexp(`(?i)overloaded|at capacity|high demand`)
	limitWords   = lazy.Regexp(`(?i)rate[ _]limit|usage[ _]limit|too many requests|RESOURCE_EXHAUSTED`)
	faultWords   = lazy.Regexp(`(?i)server[ _]error|"api_error"|service unavailable|bad gateway`)
)

// Classify names the trouble in a provider's error, or in a CLI's account of one. The status is 0
// where it is not known. The words must never be those of a model or a tool.
func Classify(status int, words string) Trouble {
	if match := statusWords().FindStringSubmatch(words); status == 0 && match != nil {
		status, _ = strconv.Atoi(match[1]) // Three digits.
	}
	passes := briefWords().MatchString(words) && !dailyWords().MatchString(words)
	switch spent := spentWords().MatchString(words); {
	case status == http.StatusUnauthorized:
		return ""
	case status == http.StatusPaymentRequired, spent && !passes:
		return Exhausted
	case status == http.StatusNotImplemented: // Waiting will not mend that.
		return ""
	case status >= http.StatusInternalServerError:
		return Unavailable
	case status != 0 && status != http.StatusTooManyRequests:
		return ""
	case crowdedWords().MatchString(words):
		return Unavailable
	case status != 0, spent, limitWords().MatchString(words):
		return RateLimited
	case faultWords().MatchString(words):
		return Unavailable
	}
	return ""
}

var retryDelay = lazy.Regexp(`"retryDelay":\s*"([\d.]+)s"`)

// RetryAt reads when to call again from an error's headers, or from its body, where Gemini has it. It is nil if neither says.
func RetryAt(header http.Header, body string, received time.Time) *time.Time {
	after := func(number string, unit time.Duration) *time.Time {
		const longest = 10 * 365 * 24 * time.Hour
		if n, err := strconv.ParseFloat(number, 64); err == nil && n >= 0 && n <= float64(longest/unit) {
			return new(received.Add(time.Duration(n * float64(unit))).UTC())
		}
		return nil
	}
	if at := after(header.Get("Retry-After-Ms"), time.Millisecond); at != nil {
		return at
	}
	if at := after(header.Get("Retry-After"), time.Second); at != nil {
		return at
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return new(at.UTC())
	}
	if match := retryDelay().FindStringSubmatch(body); match != nil {
		return after(match[1], time.Second)
	}
	return nil
}
