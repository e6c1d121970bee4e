package mcp

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/jobs"
)

// Models' providers refuse a whole conversation that has a larger image, so one is left out.
const maxImages, maxImageBytes = 8, 3 << 20

// answerWithDisplays is answer with the text of a kernel's rich results, and then their images.
func (s *server) answerWithDisplays(result jobs.Result, err error) ([]sdk.Content, error) {
	text, err := s.answer(result, err)
	var images []sdk.Content
	var lines []string
	for _, display := range result.Displays {
		line := cmp.Or(display.Text("text/markdown"), display.Text("text/plain"), display.Text("text/latex"), display.Text("text/html"))
		switch image := imageOf(display); {
		case image == nil:
		case len(images) < maxImages && len(image.Data) <= maxImageBytes:
			images = append(images, image)
			line += fmt.Sprintf(" [image %d]", len(images))
		default:
			line += fmt.Sprintf(" [left out: an answer has at most %d images of %d MiB]", maxImages, maxImageBytes>>20)
		}
		lines = append(lines, cmp.Or(strings.TrimSpace(line), "[a result that is neither text nor an image]"))
	}
	if len(lines) > 0 {
		text += "\n--- results ---\n" + s.outputs.excerpt(strings.Join(lines, "\n"), maxStreamBytes)
	}
	return append([]sdk.Content{&sdk.TextContent{Text: text}}, images...), err
}

// imageOf returns nil unless the display has an image of the type that it claims.
func imageOf(display jobs.Display) *sdk.ImageContent {
	for _, mimeType := range []string{"image/png", "image/jpeg"} {
		if data := display.Bytes(mimeType); http.DetectContentType(data) == mimeType {
			return &sdk.ImageContent{Data: data, MIMEType: mimeType}
		}
	}
	return nil
}
