package jobs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Content is the bytes of a source, an input or a file. Either Data holds them, or Blob is the digest of an
// uploaded blob that does. In JSON it is a string, {"base64": "…"} or {"blob": "sha256:…"}.
type Content struct {
	Data []byte
	Blob string
}

// Text returns a content that holds text.
func Text(text string) *Content { return &Content{Data: []byte(text)} }

// Digest returns the name that data has as a blob: "sha256:" and its hash in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// IsDigest says whether text has the form of a blob's name.
func IsDigest(text string) bool { return digestPattern.MatchString(text) }

// Digest returns the digest of the content's bytes, whether they are in Data or in a blob.
func (c Content) Digest() string {
	if c.Blob != "" {
		return c.Blob
	}
	return Digest(c.Data)
}

type contentObject struct {
	Base64 *[]byte `json:"base64,omitzero"`
	Blob   *string `json:"blob,omitzero"`
}

// MarshalJSON writes text as a string and other bytes as base64.
func (c Content) MarshalJSON() ([]byte, error) {
	switch {
	case c.Blob != "":
		return json.Marshal(contentObject{Blob: &c.Blob})
	case utf8.Valid(c.Data):
		return jsontext.AppendQuote(nil, c.Data)
	default:
		return json.Marshal(contentObject{Base64: &c.Data})
	}
}

var (
	errContentForm = errors.New(`must be a string, {"base64": "…"} or {"blob": "sha256:…"}`)
	errDigestForm  = errors.New(`a blob is named "sha256:" and 64 lower-case hex digits`)
)

// UnmarshalJSON reads any of the three forms. Null is no bytes.
func (c *Content) UnmarshalJSON(data []byte) (err error) {
	*c = Content{}
	switch jsontext.Value(data).Kind() {
	case 'n':
		return nil
	case '"':
		c.Data, err = jsontext.AppendUnquote([]byte{}, data)
		return err
	}
	var object contentObject
	err = json.Unmarshal(data, &object, json.RejectUnknownMembers(true))
	var semantic *json.SemanticError
	switch {
	case errors.As(err, &semantic) && semantic.JSONPointer == "/base64":
		return errors.New("is not valid base64: use the standard alphabet, with padding and no line breaks")
	case err != nil || (object.Base64 == nil) == (object.Blob == nil):
		return errContentForm
	case object.Base64 != nil:
		c.Data = *object.Base64
	case !IsDigest(*object.Blob):
		return errDigestForm
	default:
		c.Blob = *object.Blob
	}
	return nil
}
