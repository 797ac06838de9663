package supervisor

import "os"

// Lifeline is the caller's side of the two pipes to a supervisor.
type Lifeline struct {
	Stop   *os.File // closed, by us or by our death, to end the command
	Report *os.File
}

// Close closes both.
func (l Lifeline) Close() {
	_ = l.Stop.Close()
	_ = l.Report.Close()
}

// NewLifeline returns the caller's side and the supervisor's.
func NewLifeline() (ours, theirs Lifeline, err error) {
	if theirs.Stop, ours.Stop, err = os.Pipe(); err == nil {
		ours.Report, theirs.Report, err = os.Pipe()
	}
	if err != nil {
		ours.Close()
		theirs.Close()
	}
	return ours, theirs, err
}
