package testreport

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// junitSuite is a <testsuite>, or the <testsuites> around them.
type junitSuite struct {
	name string
	// path has the names of the <testsuite> elements down to this one.
	path string
	// The counts that it states, as written.
	tests, errors string
	cases         []*junitCase
	// passed says that a test of Node's in it did, and failed that some case in it did, at any depth.
	passed, failed bool
	// countsFailure says that Node's closing comments count one.
	countsFailure bool
}

// junitCase is a <testcase>.
type junitCase struct {
	name, class, file, time string
	named                   bool // It has a name, if only an empty one.
	skipped, todo           bool
	faults                  []*junitFault
}

// junitFault is a <failure> or an <error>.
type junitFault struct {
	kind, message string
	text          clip
}

// junitElement is an element that is open. At most one of its fields is set.
type junitElement struct {
	suite *junitSuite
	test  *junitCase
	fault *junitFault
}

type junitReader struct {
	found *tally
	jest  *jestOutput
	open  []junitElement
	// pending counts the cases of the open suites.
	pending int
	usable  bool
}

func readJUnit(source Source, found *tally) error {
	report := filepath.Clean(source.Path)
	files, err := xmlFiles(report)
	if err != nil {
		return err
	}
	r := junitReader{found: found}
	if r.jest, err = readJestOutput(source.Output, found); err != nil {
		return err
	}
	for _, file := range files {
		data, err := file.read()
		if err == nil {
			err = r.parse(data)
		}
		if err != nil {
			return fmt.Errorf("%s is not a usable JUnit report: %w", shown(report, file.path), err)
		}
	}
	if !r.usable {
		return fmt.Errorf("$%s has no <testsuites> or <testsuite>, so it is not a JUnit report", Variable)
	}
	r.jest.addUnloaded(found)
	return nil
}

// parse reads one file. XML of another kind, such as a report of coverage, is passed over.
func (r *junitReader) parse(data []byte) error {
	text, err := xmlText(data)
	if err != nil {
		return err
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for empty := true; ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && empty:
			return errors.New("it is empty, or not XML")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it is cut short, or not XML: %.200s", strings.ToValidUTF8(err.Error(), ""))
		}
		switch token := token.(type) {
		case xml.StartElement:
			empty = false
			if err := r.start(token); err != nil {
				return err
			}
		case xml.EndElement:
			r.end()
		case xml.CharData:
			if fault := r.innermost().fault; fault != nil {
				fault.text.add(string(token))
			}
		case xml.Comment:
			if root := r.innermost().suite; root != nil && len(r.open) == 1 && nodeFails().Match(token) {
				root.countsFailure = true
			}
		}
	}
}

func (r *junitReader) innermost() junitElement {
	if len(r.open) == 0 {
		return junitElement{}
	}
	return r.open[len(r.open)-1]
}

func (r *junitReader) start(start xml.StartElement) error {
	if len(r.open) == maxDepth {
		return fmt.Errorf("its elements are nested deeper than the limit of %d", maxDepth)
	}
	var element junitElement
	switch parent, tag := r.innermost(), start.Name.Local; {
	case (tag == "testsuites" || tag == "testsuite") && (parent.suite != nil || len(r.open) == 0):
		element.suite = r.newSuite(start, parent.suite)
		r.usable = true
	case tag == "testcase" && parent.suite != nil:
		element.test = newCase(start)
		parent.suite.cases = append(parent.suite.cases, element.test)
		r.pending++
	case tag == "testcase":
		return errors.New("it has a <testcase> that does not lie directly in a <testsuite>")
	case tag == "skipped" && parent.test != nil:
		parent.test.skipped = true
		parent.test.todo = parent.test.todo || attribute(start, "type") == "todo"
	case tag != "failure" && tag != "error":
	case parent.test != nil:
		element.fault = &junitFault{kind: attribute(start, "type"), message: attribute(start, "message")}
		if len(parent.test.faults) < maxExcerpts {
			parent.test.faults = append(parent.test.faults, element.fault)
		}
	case parent.suite != nil:
		r.found.addCrashed(describe("the suite "+parent.suite.name), attribute(start, "message"))
	}
	r.open = append(r.open, element)
	if r.found.count+len(r.found.parents)+r.pending > maxTests {
		return errTooManyTests
	}
	return nil
}

func (r *junitReader) end() {
	suite := r.innermost().suite
	r.open = r.open[:len(r.open)-1]
	if suite == nil {
		return
	}
	r.pending -= len(suite.cases)
	r.addSuite(suite)
	if parent := r.innermost().suite; parent != nil {
		parent.passed = parent.passed || suite.passed
		parent.failed = parent.failed || suite.failed
	}
}

func (r *junitReader) newSuite(start xml.StartElement, parent *junitSuite) *junitSuite {
	suite := &junitSuite{}
	if parent != nil {
		suite.path = parent.path
	}
	if start.Name.Local == "testsuite" {
		suite.name = r.found.name(attribute(start, "name"))
		suite.path = r.found.name(qualify(suite.path, suite.name))
		suite.tests = attribute(start, "tests")
		suite.errors = attribute(start, "errors")
	}
	return suite
}

func newCase(start xml.StartElement) *junitCase {
	test := &junitCase{}
	for _, attr := range start.Attr {
		switch attr.Name.Local {
		case "name":
			test.name = strings.TrimSpace(attr.Value)
			test.named = true
		case "classname":
			test.class = strings.TrimSpace(attr.Value)
		case "file":
			test.file = attr.Value
		case "time":
			test.time = attr.Value
		case "status", "result": // Some runners, such as GoogleTest, say it only here.
			switch strings.ToLower(attr.Value) {
			case "notrun", "skipped", "disabled", "suppressed", "ignored", "pending", "todo":
				test.skipped = true
			case "fail", "failed", "failure", "error":
				test.faults = append(test.faults, &junitFault{})
			}
		}
	}
	return test
}

func attribute(start xml.StartElement, name string) string {
	for _, attr := range start.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}
