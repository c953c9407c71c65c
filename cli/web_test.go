package cli

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["browse"] = browseCommand
	scriptCommands["post"] = postCommand
}

var inspectorURL = regexp.MustCompile(`(http://\S+/)(\?token=\S+)\n`)

// "browse FILE NAME [JSON]" waits for an inspector's URL in FILE, gets NAME
// beside it or posts JSON there, and prints the status and the reply.
func browseCommand(ts *testscript.TestScript, _ bool, args []string) {
	response, err := http.DefaultClient.Do(inspectorRequest(ts, args))
	ts.Check(err)
	defer response.Body.Close()
	fmt.Fprintln(ts.Stdout(), response.Status)
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
}

// "post FILE NAME JSON" is browse without the wait for a reply.
func postCommand(ts *testscript.TestScript, _ bool, args []string) {
	request := inspectorRequest(ts, args)
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}()
}

func inspectorRequest(ts *testscript.TestScript, args []string) *http.Request {
	awaitFileCommand(ts, false, []string{args[0], inspectorURL.String()})
	url := inspectorURL.FindStringSubmatch(ts.ReadFile(args[0]))
	method := http.MethodGet
	if len(args) > 2 {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, url[1]+args[1]+url[2], strings.NewReader(strings.Join(args[2:], "")))
	ts.Check(err)
	return request
}
