package main

import (
	"bytes"
	"image/png"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/kiln/cmd/kiln/kilntest"
	"example.com/kiln/jobs"
)

func TestAModelSeesItsPlot(t *testing.T) {
	stack := kilntest.Up(t)
	// This waits for the image, which may take longer to build than a tool's call may last.
	if _, err := stack.Client.Run(t.Context(), jobs.Job{Language: "ipython", Code: jobs.Text("1")}); err != nil {
		t.Fatal(err)
	}
	model := connectMCP(t, stack, t.TempDir())
	defer model.session.Close()

	id := model.call("sandbox_open", arguments{"language": "ipython"})
	model.call("sandbox_run_code", arguments{"sandbox": id, "code": "import matplotlib.pyplot as plt; 6 * 7"}, "--- results ---", "42")
	for tool, given := range map[string]arguments{
		"sandbox_run_code": {"sandbox": id, "code": "plt.plot([1, 2]);"},
		"run_code":         {"language": "ipython", "code": "import matplotlib.pyplot as plt; plt.plot([1, 2]);"},
	} {
		result, err := model.session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: given})
		if err != nil || len(result.Content) != 2 {
			t.Fatalf("%s: %v, %+v", tool, err, result.Content[0])
		}
		if _, err := png.Decode(bytes.NewReader(result.Content[1].(*sdk.ImageContent).Data)); err != nil {
			t.Errorf("%s: %v", tool, err)
		}
	}
}
