// Package envelope reads the DSSE envelope in which bundles and statements are signed.
package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// PayloadType is that of an in-toto Statement.
const PayloadType = "application/vnd.in-toto+json"

// Each signature costs a pass over the payload, so their number is bounded.
const (
	maxSignatures     = 8
	maxSignatureBytes = 16 << 10
)

// Parse takes each key once and as it is spelt. json.Unmarshal would let a second
// "Payload" be verified here while another program reads the first.
func Parse(data []byte) (*dsse.Envelope, error) {
	var envelope dsse.Envelope
	var signatures json.RawMessage
	missing := map[json.Token]any{"payloadType": &envelope.PayloadType, "payload": &envelope.Payload, "signatures": &signatures}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if start, _ := decoder.Token(); start != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		if missing[key] == nil {
			return nil, fmt.Errorf("the key %.40q is unknown or repeated", key)
		}
		if err := decoder.Decode(missing[key]); err != nil {
			return nil, err
		}
		delete(missing, key)
	}
	if _, err := decoder.Token(); err != nil || len(missing) > 0 {
		return nil, errors.New("it is cut short, or lacks payloadType, payload or signatures")
	}
	if len(signatures) > maxSignatureBytes || json.Unmarshal(signatures, &envelope.Signatures) != nil || len(envelope.Signatures) > maxSignatures {
		return nil, fmt.Errorf("its signatures are not a list of at most %d, in %d KiB", maxSignatures, maxSignatureBytes>>10)
	}
	return &envelope, AtEnd(decoder)
}

// AtEnd fails if more follows the value that the decoder has read.
func AtEnd(decoder *json.Decoder) error {
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON object")
	}
	return nil
}
