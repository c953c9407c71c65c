package cli

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/kin/kin/internal/plaintext"
)

func init() {
	scriptCommands["unescape"] = unescapeCommand
	scriptCommands["certificate"] = certificateCommand
	scriptCommands["capture"] = captureCommand
	scriptCommands["mute"] = muteCommand
}

// "unescape FILE" replaces a file that holds a Go string literal by the string.
func unescapeCommand(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// "capture VAR FILE REGEXP" sets a variable to the first match in a file.
func captureCommand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], regexp.MustCompile(args[2]).FindString(ts.ReadFile(args[1])))
}

// "certificate NAME" writes NAME.key and a self-signed NAME.pem for 127.0.0.1.
func certificateCommand(ts *testscript.TestScript, _ bool, args []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	template.Subject.CommonName = args[0]
	cert, err := x509.CreateCertificate(nil, template, template, public, private)
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

// "mute SOCKET [greet]" listens and says nothing, or nothing after negotiating.
func muteCommand(ts *testscript.TestScript, _ bool, args []string) {
	l, err := net.Listen("unix", ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Defer(func() { l.Close() })
	go func() {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		lines := bufio.NewScanner(conn)
		if len(args) > 1 {
			fmt.Fprintln(conn, `{"QMP":{"version":{"qemu":{"major":1,"minor":0,"micro":0},"package":""},"capabilities":[]}}`)
			lines.Scan()
			fmt.Fprintln(conn, `{"return":{},"id":"1"}`)
		}
		for lines.Scan() {
		}
	}()
}

func eachCommand(cmd *cobra.Command, f func(*cobra.Command)) {
	f(cmd)
	for _, sub := range cmd.Commands() {
		if cmd.Name() != "completion" { // cobra documents those at length
			eachCommand(sub, f)
		}
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	root := new(program).rootCommand()
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "kin ") {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		if cmd.Parent() == root && !strings.Contains(string(manual), "`"+cmd.Name()) {
			t.Errorf("docs/cli.md does not list %s", cmd.Name())
		}
	})
}

func TestInterruptedExit(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, []string{"tree", "--connect", "unix:" + t.TempDir() + "/s"}); exitCode(ctx, err) != exitInterrupted {
		t.Errorf("%v gives exit code %d", err, exitCode(ctx, err))
	}
}

func FuzzEscape(f *testing.F) {
	for _, s := range []string{"plain é", "\x1b]0;x\a", "\u009b\u202e\u2028", "\x9b\xff", "a\r\n\tb\x7f"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, out := range []string{escape(s), quoteJSON(s)} {
			if strings.ContainsFunc(out, plaintext.IsControl) || out != strings.ToValidUTF8(out, "") {
				t.Errorf("%q is printed as %q", s, out)
			}
		}
	})
}
