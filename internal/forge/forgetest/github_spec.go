package forgetest

import (
	"bytes"
	"compress/gzip"
	_ "embed" // For the description.
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

//go:embed testdata/github/openapi.json.gz
var gitHubSpecGzip []byte

// gitHubSpec is a cut of GitHub's OpenAPI description; testdata/github/cut.mjs makes it.
var gitHubSpec = sync.OnceValues(func() (*openapi3.T, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(gitHubSpecGzip))
	if err != nil {
		return nil, err
	}
	return openapi3.NewLoader().LoadFromIoReader(unzipped)
})

// checkRequest validates a request, and returns its body. It is stricter than the description,
// under which a misspelt optional field or parameter would pass.
func checkRequest(route *routers.Route, r *http.Request) ([]byte, error) {
	inPath := map[string]string{}
	for _, p := range route.Operation.Parameters {
		inPath[p.Value.Name] = r.PathValue(p.Value.Name)
	}
	options := &openapi3filter.Options{SkipSettingDefaults: true}
	if err := openapi3filter.ValidateRequest(r.Context(), &openapi3filter.RequestValidationInput{Request: r, PathParams: inPath, Route: route, Options: options}); err != nil {
		return nil, err
	}
	for name := range r.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return nil, fmt.Errorf("unknown parameter %q", name)
		}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	if route.Operation.RequestBody == nil {
		return nil, errors.New("it takes no body")
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, err
	}
	for name := range fields {
		if route.Operation.RequestBody.Value.Content.Get("application/json").Schema.Value.Properties[name] == nil {
			return nil, fmt.Errorf("unknown field %q", name)
		}
	}
	return body, nil
}

// answerSchema finds what an answer must look like. The description leaves out most of the
// refusals that any operation can give, and the body of some that it lists.
func answerSchema(route *routers.Route, status int) (*openapi3.Schema, error) {
	if answer := route.Operation.Responses.Status(status); answer != nil && answer.Value.Content.Get("application/json") != nil {
		return answer.Value.Content.Get("application/json").Schema.Value, nil
	}
	general := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}
	if route.Operation.OperationID == "repos/create-commit-status" { // Its prose tells of a validation error.
		general = append(general, http.StatusUnprocessableEntity)
	}
	if status >= 400 && route.Operation.Responses.Status(status) != nil || slices.Contains(general, status) {
		return route.Spec.Components.Schemas["basic-error"].Value, nil
	}
	return nil, fmt.Errorf("status %d is not described", status)
}

// render encodes a value, with the required fields that it leaves out filled in, and validates the result.
func render(schema *openapi3.Schema, value any) ([]byte, error) {
	sparse, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var tree any
	if err := json.Unmarshal(sparse, &tree); err != nil {
		return nil, err
	}
	tree = fill(schema, tree)
	if err := schema.VisitJSON(tree, openapi3.VisitAsResponse()); err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\nSchema:") // The rest is a whole schema and a whole answer.
		return nil, errors.New(reason)
	}
	return json.Marshal(tree)
}

// fill adds the hundreds of required fields that mean nothing to the gate: null where that is
// allowed, else a blank value. It changes nothing that is set.
func fill(s *openapi3.Schema, value any) any {
	if value == nil {
		if s.Nullable {
			return nil
		}
		value = blank(s)
	}
	for _, part := range s.AllOf {
		value = fill(part.Value, value)
	}
	for _, choice := range slices.Concat(s.OneOf, s.AnyOf) {
		trial := value
		if object, ok := value.(map[string]any); ok {
			trial = maps.Clone(object)
		}
		if trial = fill(choice.Value, trial); choice.Value.VisitJSON(trial) == nil {
			value = trial
			break
		}
	}
	switch v := value.(type) {
	case []any:
		for i := range v {
			if s.Items != nil {
				v[i] = fill(s.Items.Value, v[i])
			}
		}
	case map[string]any:
		for name, field := range v {
			if property := s.Properties[name]; property != nil && field != nil {
				v[name] = fill(property.Value, field)
			}
		}
		for _, name := range s.Required {
			if _, set := v[name]; set {
				continue
			}
			if v[name] = nil; s.Properties[name] != nil { // Some are required, yet not described.
				v[name] = fill(s.Properties[name].Value, nil)
			}
		}
	}
	return value
}

func blank(s *openapi3.Schema) any {
	switch {
	case slices.Contains(s.Enum, any("NONE")): // The author_association even of a member, if the membership is private.
		return "NONE"
	case len(s.Enum) > 0:
		return s.Enum[0]
	case s.Format == "date-time":
		return "2020-01-01T00:00:00Z"
	case strings.HasPrefix(s.Format, "uri"):
		return "https://unused.invalid/"
	case s.Type.Is("string"):
		return ""
	case s.Type.Is("integer"), s.Type.Is("number"):
		return 0.0
	case s.Type.Is("boolean"):
		return false
	case s.Type.Is("array"):
		return []any{}
	case s.Type.Is("object"):
		return map[string]any{}
	}
	return nil
}
